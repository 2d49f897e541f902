package report

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const (
	maxKinds = 200
	// maxResources are named in a report. The rest are only counted.
	maxResources = 10_000
)

// Change is all the resources of one kind that a run created, or deleted.
type Change struct {
	Place
	// Kind is the collection, as the API spells it: ports.
	Kind  string `json:"kind"`
	Count int    `json:"count"`
	// Resources are those whose id or name is known, and may be shown.
	Resources []Resource `json:"resources"`
}

// Resource is one thing in a cloud.
type Resource struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

func (r Resource) String() string { return cmp.Or(r.Name, r.ID) }

type changeKey struct {
	deleted bool
	place   Place
	kind    string
}

// changes collects what a run created and deleted.
type changes struct {
	byKind map[changeKey]*Change
	listed int
	// names are by id. They come from reads too, since a delete has no name in it, nor has a new server.
	names map[string]string
}

// mayDescribe reports whether a successful answer is worth reading.
func mayDescribe(method string, t target) bool {
	if t.isPrivate {
		return false
	}
	return method == http.MethodPost && t.isCollection || method == http.MethodGet && t.id != ""
}

// add takes note of a request that succeeded. described is what its answer held.
func (c *changes) add(key routeKey, t target, status int, described []Resource) {
	for _, resource := range described {
		if resource.ID != "" && resource.Name != "" && len(c.names) < maxResources {
			c.names[resource.ID] = resource.Name
		}
	}
	if t.kind == "" || strings.HasSuffix(strings.ToLower(t.kind), "tokens") {
		return
	}
	inPath := []Resource{{}}
	if !t.isPrivate {
		inPath[0].ID = label(t.id)
	}
	switch {
	case key.method == http.MethodDelete:
		c.record(changeKey{true, key.place, t.kind}, inPath)
	case key.method == http.MethodPost && described != nil:
		c.record(changeKey{false, key.place, t.kind}, described)
	case status == http.StatusCreated && (key.method == http.MethodPut || t.isCollection):
		c.record(changeKey{false, key.place, t.kind}, inPath)
	}
}

func (c *changes) record(key changeKey, resources []Resource) {
	if c.byKind[key] == nil && len(c.byKind) >= maxKinds {
		key = changeKey{deleted: key.deleted, place: Place{Service: other}, kind: other}
	}
	change := c.byKind[key]
	if change == nil {
		key.kind = label(key.kind)
		change = &Change{Place: key.place, Kind: key.kind}
		c.byKind[key] = change
	}
	change.Count += len(resources)
	for _, resource := range resources {
		if resource != (Resource{}) && c.listed < maxResources {
			change.Resources = append(change.Resources, resource)
			c.listed++
		}
	}
}

func (c *changes) list(deleted bool) []Change {
	var list []Change
	for key, change := range c.byKind {
		if key.deleted != deleted {
			continue
		}
		named := *change
		named.Resources = nil
		for _, resource := range change.Resources {
			named.Resources = append(named.Resources, Resource{resource.ID, cmp.Or(resource.Name, c.names[resource.ID])})
		}
		list = append(list, named)
	}
	slices.SortFunc(list, func(a, b Change) int { return cmp.Or(comparePlaces(a.Place, b.Place), cmp.Compare(a.Kind, b.Kind)) })
	return list
}
