package catalog

import (
	"strings"

	"github.com/osproxy/osproxy/internal/config"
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

	// sameURL is the next catalog entry that has this one's URL. Only a Table sets it.
	sameURL *Endpoint
}

func (e *Endpoint) hasURLOf(other *Endpoint) bool {
	return e.Origin == other.Origin && e.Root == other.Root && e.Version == other.Version
}

func (e *Endpoint) isOfficial() bool { return config.OfficialType(e.Type) != "" }

// IsObjectStore reports whether every body and path of the service is the user's own data.
func (e *Endpoint) IsObjectStore() bool {
	return e.Type == ObjectStore || e.Type == "s3" || e.Type == "object"
}

// Is reports whether a name from the settings means this endpoint's service: by the
// type, an alias of the type, or the name, of any catalog entry that has its URL.
func (e *Endpoint) Is(service string) bool {
	official := config.OfficialType(service)
	for entry := e; entry != nil; entry = entry.sameURL {
		if strings.EqualFold(service, entry.Type) || strings.EqualFold(service, entry.Name) {
			return true
		}
		if official != "" && official == config.OfficialType(entry.Type) {
			return true
		}
	}
	return false
}

func endpointsOf(services []Service) (endpoints []Endpoint) {
	for _, service := range services {
		for _, e := range service.Endpoints {
			add := func(interfaceName, link string) {
				if endpoint, ok := newEndpoint(service, interfaceName, link); ok {
					endpoints = append(endpoints, endpoint)
				}
			}
			add(e.Interface, e.URL)
			add("public", e.PublicURL) // v2.0 has all three in one entry
			add("internal", e.InternalURL)
			add("admin", e.AdminURL)
		}
	}
	return endpoints
}

func newEndpoint(service Service, interfaceName, link string) (Endpoint, bool) {
	if link == "" {
		return Endpoint{}, false
	}
	origin, path, ok := splitURL(link)
	endpoint := Endpoint{Type: service.Type, Name: service.Name, Interface: interfaceName, Origin: origin.ID}
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' }) {
		if IsVersion(segment) {
			endpoint.Version = "/" + segment
			break
		}
		if isProject(segment) {
			break
		}
		endpoint.Root += "/" + segment
	}
	return endpoint, ok
}

// How well an endpoint explains a path below its root, from worst to best. Vendors
// list their extensions beside the official service: Open Telekom Cloud has "network"
// at the root and "vpc2.0" at /v2.0/{project}, and /v2.0/ports is Neutron's.
const (
	otherVersion = iota + 1
	vendorsRoot
	vendorsVersion
	officialRoot
	officialVersionOrProject
	fitLevels
)

// fit says how well the endpoint explains a path: 0 for not at all. A longer root always fits better.
func (e *Endpoint) fit(path string) int {
	local, isBelowRoot := cutSegments(path, e.Root)
	if !isBelowRoot {
		return 0
	}
	rest, hasVersion := cutSegments(local, e.Version)
	var level int
	switch {
	case !hasVersion:
		level = otherVersion
	case e.Version == "" && e.isOfficial():
		level = officialRoot
	case e.Version == "":
		level = vendorsRoot
	case e.isOfficial() || isProject(firstSegment(rest)):
		level = officialVersionOrProject
	default:
		level = vendorsVersion
	}
	return len(e.Root)*fitLevels + level
}
