package catalog

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	versionSegment = regexp.MustCompile(`^v[0-9]+(\.[0-9]+)*$`)
	projectSegment = regexp.MustCompile(`[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}`)
)

// IsVersion reports whether a path segment is an API version, such as v2.1.
func IsVersion(segment string) bool { return versionSegment.MatchString(segment) }

// isProject reports whether a path segment names a project.
func isProject(segment string) bool {
	const shortestID = 23 // spares most segments the search
	return strings.HasPrefix(segment, "AUTH_") || len(segment) >= shortestID && projectSegment.MatchString(segment)
}

// firstSegment is "v3" for "/v3/users" and for "/v3?a=b".
func firstSegment(path string) string {
	path = strings.TrimPrefix(path, "/")
	for i := range len(path) {
		if path[i] == '/' || path[i] == '?' {
			return path[:i]
		}
	}
	return path
}

// cutSegments is strings.CutPrefix for whole path segments.
func cutSegments(path, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(path, prefix)
	if !ok || rest != "" && rest[0] != '/' && rest[0] != '?' {
		return path, false
	}
	return rest, true
}

func hasSegments(path, prefix string) bool {
	_, ok := cutSegments(path, prefix)
	return ok
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// Keystone's v2.0 API is frozen, and Neutron's has the same number. Extensions are spelled like OS-KSADM.
var keystoneV2 = regexp.MustCompile(`^(|tokens|tenants|users|endpoints|extensions|certificates|ec2tokens|s3tokens|[A-Z]+-.*)$`)

// isKeystonePath reports whether a path below Keystone's root can be meant for Keystone.
func isKeystonePath(path string) bool {
	first := firstSegment(path)
	rest, _ := cutSegments(path, "/"+first)
	switch first {
	case "", "healthcheck":
		return true
	case "v2.0":
		return keystoneV2.MatchString(firstSegment(rest))
	}
	// Vendors add v3.0 and v3-ext. /v3/{project} is Cinder's.
	return strings.HasPrefix(first, "v3") && !isProject(firstSegment(rest))
}
