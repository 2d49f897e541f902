package report

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/apipath"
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
func mayDescribe(method string, t apipath.Target) bool {
	return method == http.MethodPost && t.IsCollection || method == http.MethodGet && t.ID != ""
}

// add takes note of a request that succeeded. described is what its answer contained.
func (c *changes) add(key routeKey, t apipath.Target, status int, described []Resource) {
	for _, resource := range described {
		if resource.ID != "" && resource.Name != "" && len(c.names) < maxResources {
			c.names[resource.ID] = resource.Name
		}
	}
	if t.Kind == "" || strings.HasSuffix(strings.ToLower(t.Kind), "tokens") {
		return
	}
	inPath := []Resource{{}}
	if !t.IsPrivate {
		inPath[0].ID = label(t.ID)
	}
	switch {
	case key.method == http.MethodDelete:
		c.record(changeKey{true, key.place, t.Kind}, inPath)
	case key.method == http.MethodPost && described != nil:
		c.record(changeKey{false, key.place, t.Kind}, described)
	case status == http.StatusCreated && (key.method == http.MethodPut || t.IsCollection):
		c.record(changeKey{false, key.place, t.Kind}, inPath)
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
