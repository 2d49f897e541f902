package clouds

import (
	"fmt"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"
)

// Redirect sends the clouds whose auth URL is matched to a proxy.
type Redirect struct {
	Matches         func(authURL string) bool
	AuthURL, CACert string
}

// Redirected returns clouds.yaml and secure.yaml as one file, secrets included,
// in which matching clouds use the proxy. It is nil if no cloud matches.
func (f *Files) Redirected(to Redirect) ([]byte, error) {
	merged := tree{}.with(f.merged)
	redirected := false
	for _, name := range f.names() {
		entry := merged.child("clouds").child(name)
		if entry == nil {
			continue
		}
		base := f.profile(entry).with(entry)
		if base.text("region_name") == "" || f.getenv("OS_REGION_NAME") != "" {
			base["region_name"] = f.settings(name)["region_name"]
		}
		// A chosen cloud with no URL of its own takes the variable's, or the flag's.
		if to.Matches(base.authURL()) || base.authURL() == "" && name == chosenName(f.getenv) {
			to.apply(entry)
			redirected = true
		}
		if regions, changed := to.applyToRegions(base); changed {
			entry["regions"], redirected = regions, true
		}
	}
	if !redirected {
		return nil, nil
	}
	return yaml.Marshal(merged)
}

// applyToRegions returns the cloud's regions, as each may override the URL and the CA.
func (to Redirect) applyToRegions(cloud tree) (regions []any, changed bool) {
	for _, region := range cloud.regions() {
		values := region.child("values")
		effective := cloud.with(values).with(tree{"region_name": region["name"]})
		if values != nil && to.Matches(effective.authURL()) {
			region, changed = region.with(nil), true
			to.apply(region.child("values"))
		}
		regions = append(regions, region)
	}
	return regions, changed
}

func (to Redirect) apply(entry tree) {
	auth := entry.child("auth").with(nil)
	for _, mapping := range []tree{entry, auth} {
		mapping.remove("auth_url")
		mapping.remove("cacert")
	}
	auth["auth_url"] = scalar(to.AuthURL)
	entry["auth"], entry["cacert"] = auth, scalar(to.CACert)
}

// CACerts returns the CA files that the clouds name.
func (f *Files) CACerts() []string {
	var paths []string
	for _, name := range f.names() {
		if path := expandHome(f.settings(name).setting("cacert"), f.getenv); path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// TerraformWarnings lists matching clouds that Terraform cannot be redirected
// for: it takes secure.yaml from fixed places, whatever the variables say.
func (f *Files) TerraformWarnings(matches func(authURL string) bool) []string {
	var paths []string
	for _, name := range []string{"secure.yaml", "secure.yml"} {
		paths = append(paths, name, filepath.Join(home(f.getenv), ".config", "openstack", name), filepath.Join(siteFolder, name))
	}
	path, secure, _ := readFirst(paths) // Terraform reports a bad file itself
	var warnings []string
	for _, name := range f.names() {
		if matches(secure.child("clouds").child(name).authURL()) {
			warnings = append(warnings, fmt.Sprintf("%s sets auth_url for %q, so Terraform bypasses the proxy: move that line to clouds.yaml", path, name))
		}
	}
	return warnings
}
