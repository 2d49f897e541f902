package clouds

import (
	"cmp"

	"gopkg.in/yaml.v3"
)

// Edit is a change to a cloud. An empty field keeps its setting.
type Edit struct {
	AuthURL, CACert string
}

// Edited returns clouds.yaml with its secrets, or nil if nothing changes. It calls edit for each entry,
// and for each of its regions. Nothing comes from secure.yaml, since a client may find another.
func (f *Files) Edited(edit func(Cloud) Edit) ([]byte, error) {
	edited := f.plain.with(nil)
	changed := false
	for _, name := range f.Names() {
		whole := f.onProfile(name)
		base := edit(f.newCloud(name, whole.named(f.chosenRegion(whole))))
		regions := f.editRegions(name, whole, base, edit)
		entry := edited.child("clouds").child(name)
		if entry == nil {
			continue
		}
		base.apply(entry)
		if regions != nil {
			entry["regions"] = regions
		}
		changed = changed || base != Edit{} || regions != nil
	}
	if !changed {
		return nil, nil
	}
	return yaml.Marshal(edited)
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
