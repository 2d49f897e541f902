package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/catalog"
)

// target is what a request's path points at.
type target struct {
	// route is the path without ids and names, any of which could be a secret: /v2.0/ports/{id}.
	route string
	// kind is the last collection in the path: ports. It is empty if there is none.
	kind string
	// id is the last segment, if the route has a placeholder there.
	id string
	// isCollection is set if the path ends with kind.
	isCollection bool
	// isPrivate is set if ids and names must not be shown anywhere.
	isPrivate bool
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

func targetOf(route catalog.Route) target {
	if route.Endpoint == nil {
		return target{route: "/...", isPrivate: true}
	}
	segments := strings.FieldsFunc(route.Local(), func(c rune) bool { return c == '/' })
	switch {
	case route.Endpoint.HoldsObjects():
		return objectTarget(segments)
	case len(segments) > 0 && !isKnownAPI(route.Endpoint.Type, segments):
		return target{route: "/...", isPrivate: true}
	}
	return apiTarget(segments)
}

// isKnownAPI is false where the path could be an object's. A service that no
// catalog has listed yet passes for any other at the root of the same host.
func isKnownAPI(service string, segments []string) bool {
	if service == catalog.Identity {
		return segments[0] == "v3" || segments[0] == "v2.0"
	}
	return service != catalog.Unknown && !slices.ContainsFunc(segments, func(s string) bool { return strings.HasPrefix(s, "AUTH_") })
}

// apiTarget relies on the form that OpenStack's APIs share: /collection/member/collection/member.
// A member may be a name, which looks like any other word.
func apiTarget(segments []string) target {
	var t target
	var route []string
	for i, segment := range segments {
		if i == maxSegments || t.id != "" && strings.EqualFold(t.kind, "tokens") {
			return target{route: "/" + strings.Join(route, "/") + "/...", isPrivate: true}
		}
		word := strings.TrimSuffix(segment, ".json")
		afterCollection := t.isCollection
		t.id, t.isCollection = "", false
		switch {
		case i < 2 && len(word) < 10 && catalog.IsVersion(word) && !afterCollection:
		case afterCollection && slices.Contains(fixedMembers, word):
			t.isCollection = word == "OS-EC2"
		case afterCollection || !apiWord.MatchString(word):
			t.id, word = word, "{id}"
		case namesCollection(word):
			t.kind, t.isCollection = word, true
			t.isPrivate = t.isPrivate || privateKind.MatchString(word)
		}
		route = append(route, word)
	}
	t.route = "/" + strings.Join(route, "/")
	return t
}

func namesCollection(word string) bool {
	word = strings.ToLower(word)
	return word == "metadata" || word == "os-interface" || strings.HasSuffix(word, "s") && !slices.Contains(namespaces, word)
}

// objectTarget reads the paths of Swift and S3, which are the user's own data.
func objectTarget(segments []string) target {
	if slices.Equal(segments, []string{"info"}) {
		return target{route: "/info"}
	}
	t := target{isPrivate: true}
	if version := slices.Index(segments, "v1"); version == 0 || version == 1 && len(segments) > 2 && swiftAccount.MatchString(segments[2]) {
		t.route, segments = "/v1", segments[version+1:]
		if len(segments) > 0 && swiftAccount.MatchString(segments[0]) { // Ceph may leave it out
			t.route, segments = "/v1/{account}", segments[1:]
		}
	}
	switch {
	case len(segments) > 1:
		t.route, t.kind = t.route+"/{container}/{object}", "objects"
	case len(segments) == 1:
		t.route, t.kind = t.route+"/{container}", "containers"
	case t.route == "":
		t.route = "/"
	}
	return t
}
