// Package clouds reads the settings that OpenStack clients share: OS_*
// variables, clouds.yaml and secure.yaml.
package clouds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/urls"
)

// Cloud is where a client would log in, and as whom.
type Cloud struct {
	// Name is the entry in clouds.yaml. It is empty for OS_* variables.
	Name    string
	AuthURL string
	CACert  string
	// Cert and Key are the files of a client certificate.
	Cert, Key string
	// Implied marks the lone entry of clouds.yaml, when no setting chose it.
	Implied bool

	// These are closures, so that printing a Cloud shows no secret.
	setting func(key string) string
	entry   func() tree
}

// Current returns the cloud of a client that names none itself: that of OS_CLOUD, else that
// of the OS_* variables, else a lone entry of clouds.yaml. The variables also fill in what an
// entry leaves out. Any field may be empty.
func Current(getenv func(string) string) (Cloud, error) {
	if chosenName(getenv) == "" && variablesNameALogin(getenv) {
		return (&Files{getenv: getenv}).Variables(), nil
	}
	files, err := Load(getenv, "")
	if err != nil {
		return Cloud{}, err
	}
	return files.Current()
}

// Current is the function of that name, on these files.
func (f *Files) Current() (Cloud, error) {
	name := chosenName(f.getenv)
	switch {
	case name == "" && len(f.Names()) == 1 && !variablesNameALogin(f.getenv):
		lone := f.Cloud(f.Names()[0])
		lone.Implied = true
		return lone, nil
	case name == "":
		return f.Variables(), nil
	case slices.Contains(f.Names(), name):
		return f.Cloud(name), nil
	case f.path == "" && len(f.Names()) == 0:
		return Cloud{}, fmt.Errorf("OS_CLOUD is %q, but there is no clouds.yaml in this folder, ~/.config/openstack or %s: set OS_CLIENT_CONFIG_FILE", name, siteFolder)
	}
	return Cloud{}, fmt.Errorf("OS_CLOUD is %q, but the clouds in %s are %q", name, cmp.Or(f.path, "secure.yaml"), f.Names())
}

func chosenName(getenv func(string) string) string { return strings.TrimSpace(getenv("OS_CLOUD")) }

func variablesNameALogin(getenv func(string) string) bool {
	names := []string{"OS_AUTH_URL", "OS_USERNAME", "OS_USER_ID", "OS_PASSWORD", "OS_TOKEN", "OS_APPLICATION_CREDENTIAL_SECRET"}
	return slices.ContainsFunc(names, func(name string) bool { return getenv(name) != "" })
}

// Version returns "/v2.0" or "/v3", whichever an auth URL asks its clients to use, or nothing.
func Version(authURL string) string {
	_, ending := SplitAuthURL(authURL)
	switch ending = strings.ToLower(strings.TrimLeft(ending, "/")); {
	case strings.HasPrefix(ending, "v2"):
		return "/v2.0"
	case strings.HasPrefix(ending, "v3"):
		return "/v3"
	}
	return ""
}

// SplitAuthURL parts Keystone's root from the ending, such as "/v2.0/". Both are empty for what is no URL.
func SplitAuthURL(authURL string) (root, ending string) {
	root, err := urls.KeystoneRoot(authURL)
	if err != nil {
		return "", ""
	}
	whole, _ := urls.Parse(authURL) // KeystoneRoot has parsed it
	return root, strings.TrimPrefix(whole.String(), root)
}

// Names lists the entries.
func (f *Files) Names() []string {
	return slices.Sorted(maps.Keys(f.merged.child("clouds")))
}

// Variables returns the cloud of the OS_* variables alone.
func (f *Files) Variables() Cloud { return f.newCloud("", nil) }

// Cloud returns an entry, in the region that a client would choose.
func (f *Files) Cloud(name string) Cloud {
	entry := f.onProfile(name)
	return f.newCloud(name, entry.inRegion(f.chosenRegion(entry)))
}

func (f *Files) newCloud(name string, entry tree) Cloud {
	setting := func(key string) string {
		return cmp.Or(entry.setting(key), f.getenv("OS_"+strings.ToUpper(key)))
	}
	return Cloud{
		Name:    name,
		AuthURL: strings.ReplaceAll(strings.TrimSpace(setting("auth_url")), "{region_name}", setting("region_name")),
		CACert:  f.Locate(setting("cacert")),
		Cert:    f.Locate(setting("cert")),
		Key:     f.Locate(setting("key")),
		setting: setting,
		entry:   func() tree { return entry },
	}
}

// YAML returns the cloud's entry, secrets included, on top of its profile and
// under its region's values. It is empty for OS_* variables.
func (c Cloud) YAML() ([]byte, error) { return yaml.Marshal(c.entry()) }

// Sets reports whether the cloud's entry itself, and no variable, has a setting.
func (c Cloud) Sets(key string) bool { return c.entry().setting(key) != "" }

// VariesByRegion reports whether the cloud has an auth URL for any region that a client may name.
func (c Cloud) VariesByRegion() bool { return strings.Contains(c.setting("auth_url"), "{region_name}") }

// onProfile returns an entry on top of its profile.
func (f *Files) onProfile(name string) tree {
	entry := f.merged.child("clouds").child(name)
	return f.profiles.child(cmp.Or(entry.text("profile"), entry.text("cloud"))).with(entry)
}

func (f *Files) chosenRegion(entry tree) string {
	chosen := cmp.Or(f.getenv("OS_REGION_NAME"), entry.text("region_name"))
	if regions := entry.regions(); chosen == "" && len(regions) > 0 {
		return regions[0].text("name")
	}
	return chosen
}

// inRegion returns an entry under the values of one of its regions.
func (t tree) inRegion(name string) tree {
	entry := t
	for _, region := range t.regions() {
		if region.text("name") == name {
			entry = entry.with(region.child("values"))
		}
	}
	return entry.named(name)
}

// named returns an entry with that region_name, unless it is empty.
func (t tree) named(region string) tree {
	if region == "" {
		return t
	}
	return t.with(tree{"region_name": scalar(region)})
}

// regions lists a cloud's regions, each as a mapping with a name.
func (t tree) regions() []tree {
	list, _ := t["regions"].([]any)
	regions := make([]tree, len(list))
	for i, item := range list {
		regions[i], _ = item.(tree)
		if regions[i] == nil {
			regions[i] = tree{"name": item}
		}
	}
	return regions
}

// setting finds key inside or beside a cloud's auth mapping, as clients accept both.
func (t tree) setting(key string) string {
	return cmp.Or(t.child("auth").text(key), t.text(key))
}

// Warnings lists the settings that would take a client past a proxy that rewrites URLs.
func (c Cloud) Warnings(environ []string) []string {
	var warnings []string
	names := slices.Sorted(maps.Keys(c.entry().with(c.entry().child("auth"))))
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OS_") && value != "" {
			names = append(names, name)
		}
	}
	for _, name := range names {
		key := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(name), "-", "_"), "os_")
		if strings.HasSuffix(key, "endpoint_override") || slices.Contains([]string{"endpoint", "url", "storage_url", "image_url"}, key) {
			warnings = append(warnings, fmt.Sprintf("%q names an endpoint, so requests to it bypass the proxy", name))
		}
	}
	return warnings
}
