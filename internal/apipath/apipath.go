// Package apipath tells the words of an API's path from the ids and names in it.
package apipath

import (
	"regexp"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/catalog"
)

// Target is what a request's path points at.
type Target struct {
	// Route is the path without ids and names, any of which could be a secret: /v2.0/ports/{id}.
	Route string
	// Kind is the last collection in the path: ports. It is empty if there is none.
	Kind string
	// ID is the last segment, if the route has a placeholder there.
	ID string
	// IsCollection is set if the path ends with Kind.
	IsCollection bool
	// IsPrivate is set if ids and names must not be shown anywhere.
	IsPrivate bool
	// IsUnlisted is set if no catalog lists the service. Route may then have the names of objects.
	IsUnlisted bool
}

const maxSegments = 12

var (
	// apiWord allows two digits, as in l7policies and OS-EC2. An id has more.
	apiWord      = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,39}([0-9][A-Za-z_-]{0,20}){0,2}$`)
	swiftAccount = regexp.MustCompile(`^AUTH_|[0-9a-f]{32}$`)
	// privateKind matches the collections whose ids give access, or half of it.
	privateKind = regexp.MustCompile(`(?i)token|credential|ec2|consumer|webhook|secret`)

	// namespaces look like collections, but a collection follows them.
	namespaces = []string{"lbaas", "fwaas", "vpnaas", "taas", "qos", "metadefs", "schemas"}
	// fixedMembers stand where an id could.
	fixedMembers = []string{"detail", "default", "defaults", "statistics", "preview", "tasks", "OS-EC2"}
)

// Of reads the path of a request. Route has a bounded length.
func Of(route catalog.Route) Target {
	if route.Endpoint == nil {
		return Target{Route: "/...", IsPrivate: true}
	}
	segments := strings.FieldsFunc(route.Local(), func(c rune) bool { return c == '/' })
	switch {
	case route.Endpoint.IsObjectStore():
		return objectTarget(segments)
	case slices.ContainsFunc(segments, func(s string) bool { return strings.HasPrefix(s, "AUTH_") }):
		return Target{Route: "/...", IsPrivate: true}
	}
	t := apiTarget(segments)
	if len(segments) > 0 && !isListed(route.Endpoint.Type, segments[0]) {
		t.IsUnlisted, t.IsPrivate = true, true
	}
	return t
}

// isListed knows that a service which no catalog lists passes for a Keystone at the root of the same host.
func isListed(service, first string) bool {
	if service == catalog.Identity {
		return first == "v3" || first == "v2.0"
	}
	return service != catalog.Unknown
}

// apiTarget relies on the form that OpenStack's APIs share: /collection/member/collection/member.
// A member may be a name, which looks like any other word.
func apiTarget(segments []string) Target {
	var t Target
	var route []string
	for i, segment := range segments {
		if i == maxSegments || t.ID != "" && strings.EqualFold(t.Kind, "tokens") {
			return Target{Route: "/" + strings.Join(route, "/") + "/...", IsPrivate: true}
		}
		word := strings.TrimSuffix(segment, ".json")
		afterCollection := t.IsCollection
		t.ID, t.IsCollection = "", false
		switch {
		case i < 2 && len(word) < 10 && catalog.IsVersion(word):
		case afterCollection && slices.Contains(fixedMembers, word):
			t.IsCollection = word == "OS-EC2"
		case afterCollection || !apiWord.MatchString(word):
			t.ID, word = word, "{id}"
		case namesCollection(word):
			t.Kind, t.IsCollection = word, true
			t.IsPrivate = t.IsPrivate || privateKind.MatchString(word)
		}
		route = append(route, word)
	}
	t.Route = "/" + strings.Join(route, "/")
	return t
}

func namesCollection(word string) bool {
	word = strings.ToLower(word)
	return word == "metadata" || word == "os-interface" || strings.HasSuffix(word, "s") && !slices.Contains(namespaces, word)
}

// objectTarget reads the paths of Swift and S3, which are the user's own data.
func objectTarget(segments []string) Target {
	if slices.Equal(segments, []string{"info"}) {
		return Target{Route: "/info"}
	}
	t := Target{IsPrivate: true}
	if version := slices.Index(segments, "v1"); version == 0 || version == 1 && len(segments) > 2 && swiftAccount.MatchString(segments[2]) {
		t.Route, segments = "/v1", segments[version+1:]
		if len(segments) > 0 && swiftAccount.MatchString(segments[0]) { // Ceph may leave it out
			t.Route, segments = "/v1/{account}", segments[1:]
		}
	}
	switch {
	case len(segments) > 1:
		t.Route, t.Kind = t.Route+"/{container}/{object}", "objects"
	case len(segments) == 1:
		t.Route, t.Kind = t.Route+"/{container}", "containers"
	case t.Route == "":
		t.Route = "/"
	}
	return t
}
