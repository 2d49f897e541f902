package clouds

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/textfile"
)

// Edit is a change to a cloud. An empty field keeps its setting.
type Edit struct {
	AuthURL, CACert string
}

// Edited returns clouds.yaml and secure.yaml as one file, secrets included, or nil
// if nothing changes. It calls edit for each entry, and for each of its regions.
func (f *Files) Edited(edit func(Cloud) Edit) ([]byte, error) {
	merged := f.merged.with(nil)
	changed := false
	for _, name := range f.Names() {
		entry := merged.child("clouds").child(name)
		if entry == nil {
			continue
		}
		whole := f.onProfile(name)
		base := edit(f.newCloud(name, whole.named(f.chosenRegion(whole))))
		base.apply(entry)
		regions := f.editRegions(name, whole, base, edit)
		if regions != nil {
			entry["regions"] = regions
		}
		changed = changed || base != Edit{} || regions != nil
	}
	if !changed {
		return nil, nil
	}
	return yaml.Marshal(merged)
}

// editRegions returns an entry's regions, or nil if none changes. A region may have
// a URL or a CA of its own, so none may inherit the edit of its entry.
func (f *Files) editRegions(name string, entry tree, inherited Edit, edit func(Cloud) Edit) []any {
	var regions []any
	changed := false
	for _, region := range entry.regions() {
		cloud := f.newCloud(name, entry.inRegion(region.text("name")))
		own := edit(cloud)
		if inherited.AuthURL != "" {
			own.AuthURL = cmp.Or(own.AuthURL, cloud.AuthURL)
		}
		if own != (Edit{}) {
			region = region.with(tree{"values": tree{}})
			own.apply(region.child("values"))
			changed = true
		}
		regions = append(regions, region)
	}
	if !changed {
		return nil
	}
	return regions
}

func (e Edit) apply(entry tree) {
	if e.AuthURL != "" {
		entry.remove("auth_url")
		auth := entry.child("auth").with(nil)
		auth.remove("auth_url")
		auth["auth_url"] = scalar(e.AuthURL)
		entry["auth"] = auth
	}
	if e.CACert != "" {
		entry.child("auth").remove("cacert")
		entry["cacert"] = scalar(e.CACert)
	}
}

// TerraformWarnings lists the entries whose new auth URL Terraform will not see:
// it takes secure.yaml from fixed places, whatever the variables say.
func (f *Files) TerraformWarnings(redirected []string) []string {
	var paths []string
	for _, name := range []string{"secure.yaml", "secure.yml"} {
		paths = append(paths, name, filepath.Join(textfile.Home(f.getenv), ".config", "openstack", name), filepath.Join(siteFolder, name))
	}
	path, secure, _ := f.readFirst(paths) // Terraform reports a bad file itself
	var warnings []string
	for _, name := range f.Names() {
		if slices.Contains(redirected, name) && secure.child("clouds").child(name).setting("auth_url") != "" {
			warnings = append(warnings, fmt.Sprintf("%s sets auth_url for %q, so Terraform bypasses the proxy: move that line to clouds.yaml", path, name))
		}
	}
	return warnings
}
