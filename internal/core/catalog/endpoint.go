package catalog

import (
	"regexp"
	"strings"

	"github.com/osproxy/osproxy/internal/core/servicetype"
)

// Service types that the proxy treats apart.
const (
	Identity    = "identity"
	ObjectStore = "object-store"
	Unknown     = "unknown"
)

// Service is an entry of a Keystone catalog, v3 or v2.0.
type Service struct {
	Type      string `json:"type"`
	Name      string `json:"name"`
	Endpoints []struct {
		Interface   string `json:"interface"`
		URL         string `json:"url"`
		PublicURL   string `json:"publicURL"`
		InternalURL string `json:"internalURL"`
		AdminURL    string `json:"adminURL"`
	} `json:"endpoints"`
}

// Endpoint is a catalog URL without the part that varies by project. It is stored.
type Endpoint struct {
	Type      string `json:"type"`
	Name      string `json:"name"`
	Interface string `json:"interface"`
	Origin    string `json:"origin"`  // its id
	Root      string `json:"root"`    // the path before the version: "/volume"
	Version   string `json:"version"` // "/v3", or empty
}

// HoldsObjects reports whether every body and path of the service is the user's own data.
func (e *Endpoint) HoldsObjects() bool {
	return e.Type == ObjectStore || e.Type == "s3" || e.Type == "object"
}

// Is reports whether a name from the settings means this endpoint's service:
// by its type, an alias of that type, or its name in the catalog.
func (e *Endpoint) Is(service string) bool {
	if strings.EqualFold(service, e.Type) || strings.EqualFold(service, e.Name) {
		return true
	}
	official := servicetype.Official(service)
	return official != "" && official == servicetype.Official(e.Type)
}

var (
	versionSegment = regexp.MustCompile(`^v[0-9]+(\.[0-9]+)*$`)
	projectSegment = regexp.MustCompile(`[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}|^AUTH_`)
)

// IsVersion reports whether a path segment is an API version, such as v2.1.
func IsVersion(segment string) bool { return versionSegment.MatchString(segment) }

func endpointsOf(services []Service) (endpoints []Endpoint) {
	for _, service := range services {
		for _, e := range service.Endpoints {
			for _, listed := range [][2]string{{e.Interface, e.URL}, {"public", e.PublicURL}, {"internal", e.InternalURL}, {"admin", e.AdminURL}} {
				if endpoint, ok := newEndpoint(service.Type, service.Name, listed[0], listed[1]); ok {
					endpoints = append(endpoints, endpoint)
				}
			}
		}
	}
	return endpoints
}

func newEndpoint(serviceType, name, face, link string) (Endpoint, bool) {
	if link == "" {
		return Endpoint{}, false
	}
	origin, path, ok := splitURL(link)
	endpoint := Endpoint{Type: serviceType, Name: name, Interface: face, Origin: origin.ID()}
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' }) {
		if IsVersion(segment) {
			endpoint.Version = "/" + segment
		}
		if endpoint.Version != "" || projectSegment.MatchString(segment) {
			break
		}
		endpoint.Root += "/" + segment
	}
	return endpoint, ok
}

// fit says how well the endpoint explains a path: 0 for not at all.
func (e *Endpoint) fit(path string) int {
	rest, ok := cutSegments(path, e.Root)
	if !ok {
		return 0
	}
	if _, ok := cutSegments(rest, e.Version); ok && e.Version != "" {
		return 2*len(e.Root) + 2
	}
	return 2*len(e.Root) + 1
}

// cutSegments is strings.CutPrefix for whole path segments.
func cutSegments(path, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(path, prefix)
	if !ok || rest != "" && rest[0] != '/' && rest[0] != '?' {
		return path, false
	}
	return rest, true
}
