// Package clouds reads the settings that OpenStack clients share: OS_*
// variables, clouds.yaml and secure.yaml.
package clouds

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Cloud is where a client would log in, and as whom.
type Cloud struct {
	// Name is the entry in clouds.yaml. It is empty for OS_* variables.
	Name    string
	AuthURL string
	CACert  string
	// Cert and Key are the files of a client certificate.
	Cert, Key string
	Region    string

	// setting is a closure, so that printing a Cloud shows no secret.
	setting func(key string) string
	keys    []string // of its entry
}

// Current returns the cloud named by OS_CLOUD, else that of the OS_* variables,
// which also fill in what a named cloud leaves out. Any field may be empty.
func Current(getenv func(string) string) (Cloud, error) {
	name := chosenName(getenv)
	if name == "" {
		return newCloud("", nil, getenv), nil
	}
	files, err := Load(getenv)
	if err != nil {
		return Cloud{}, err
	}
	if files.path == "" && len(files.names()) == 0 {
		return Cloud{}, fmt.Errorf("OS_CLOUD is %q, but there is no clouds.yaml in this folder, ~/.config/openstack or %s: set OS_CLIENT_CONFIG_FILE", name, siteFolder)
	}
	if !slices.Contains(files.names(), name) {
		return Cloud{}, fmt.Errorf("OS_CLOUD is %q, but the clouds in %s are %q", name, cmp.Or(files.path, "secure.yaml"), files.names())
	}
	return newCloud(name, files.settings(name), getenv), nil
}

func chosenName(getenv func(string) string) string { return strings.TrimSpace(getenv("OS_CLOUD")) }

func newCloud(name string, entry tree, getenv func(string) string) Cloud {
	setting := func(key string) string {
		return cmp.Or(entry.setting(key), getenv("OS_"+strings.ToUpper(key)))
	}
	return Cloud{
		Name:    name,
		AuthURL: strings.TrimSpace(cmp.Or(entry.authURL(), getenv("OS_AUTH_URL"))),
		CACert:  expandHome(setting("cacert"), getenv),
		Cert:    expandHome(setting("cert"), getenv),
		Key:     expandHome(setting("key"), getenv),
		Region:  setting("region_name"),
		setting: setting,
		keys:    slices.Sorted(maps.Keys(entry.with(entry.child("auth")))),
	}
}

func (f *Files) names() []string {
	return slices.Sorted(maps.Keys(f.merged.child("clouds")))
}

// settings returns a cloud's entry on top of its profile, and under its region's values.
func (f *Files) settings(name string) tree {
	entry := f.merged.child("clouds").child(name)
	entry = f.profile(entry).with(entry)
	chosen := cmp.Or(f.getenv("OS_REGION_NAME"), entry.text("region_name"))
	for _, region := range entry.regions() {
		if chosen = cmp.Or(chosen, region.text("name")); chosen == region.text("name") {
			entry = entry.with(region.child("values"))
		}
	}
	entry["region_name"] = scalar(chosen)
	return entry
}

func (f *Files) profile(entry tree) tree {
	return f.profiles.child(cmp.Or(entry.text("profile"), entry.text("cloud")))
}

// regions lists a cloud's regions, each as a mapping with a name.
func (t tree) regions() []tree {
	list, _ := t["regions"].([]any)
	regions := make([]tree, len(list))
	for i, item := range list {
		if regions[i], _ = item.(tree); regions[i] == nil {
			regions[i] = tree{"name": item}
		}
	}
	return regions
}

// setting finds key inside or beside a cloud's auth mapping, as clients accept both.
func (t tree) setting(key string) string {
	return cmp.Or(t.child("auth").text(key), t.text(key))
}

func (t tree) authURL() string {
	return strings.ReplaceAll(t.setting("auth_url"), "{region_name}", t.text("region_name"))
}

func expandHome(path string, getenv func(string) string) string {
	path = strings.TrimSpace(path)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home(getenv), rest)
	}
	return path
}

// Warnings lists the settings that would take a client past the proxy, whatever its auth URL.
func (c Cloud) Warnings(environ []string) []string {
	var warnings []string
	names := slices.Clone(c.keys)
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
