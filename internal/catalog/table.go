package catalog

import (
	"iter"
	"maps"
	"slices"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/urls"
)

// Site is an origin that may be dialled.
type Site struct {
	urls.Origin
	// ID and Authority are those of the first place that had the origin.
	ID, Authority string
	// endpoints are grouped by the first segment of their root.
	endpoints map[string][]*Endpoint
	byPath    map[string]*Endpoint
	// hasBypass is set if upstream.bypass names any of them.
	hasBypass bool
}

func newSite(at place) *Site {
	return &Site{Origin: at.Origin, ID: at.ID, Authority: at.Authority, endpoints: map[string][]*Endpoint{}, byPath: map[string]*Endpoint{}}
}

// add files an endpoint behind the first one that has its URL, if any.
func (s *Site) add(endpoint *Endpoint) {
	path := endpoint.Root + endpoint.Version
	if first := s.byPath[path]; first != nil {
		endpoint.sameURL = first.sameURL
		first.sameURL = endpoint
		return
	}
	s.byPath[path] = endpoint
	group := firstSegment(endpoint.Root)
	s.endpoints[group] = append(s.endpoints[group], endpoint)
}

var unknownEndpoint = &Endpoint{Type: Unknown}

// endpoint finds the one that explains a path best.
func (s *Site) endpoint(path string) *Endpoint {
	best, bestFit := unknownEndpoint, 0
	for _, group := range [...]string{firstSegment(path), ""} {
		for _, endpoint := range s.endpoints[group] {
			if fit := endpoint.fit(path); fit > bestFit {
				best, bestFit = endpoint, fit
			}
		}
	}
	return best
}

// Table maps URLs in both directions: see route.go and link.go. It never changes.
type Table struct {
	upstream config.Upstream
	// listed has every origin of the catalogs, with those that are not routed.
	listed   map[urls.Origin][]*Endpoint
	byOrigin map[urls.Origin]*Site
	byID     map[string]*Site
	byURL    map[string]*Site // by each usual spelling of scheme://host:port

	keystone     *Endpoint
	keystoneSite *Site
	// objectSite, if set, is served without its id, for the paths below objectPath.
	objectSite *Site
	objectRoot string
	objectPath string
}

func newTable(upstream config.Upstream, keystone Endpoint, objectStore *Endpoint, endpoints []Endpoint) *Table {
	t := &Table{
		upstream: upstream, keystone: &keystone, listed: map[urls.Origin][]*Endpoint{},
		byOrigin: map[urls.Origin]*Site{}, byID: map[string]*Site{}, byURL: map[string]*Site{},
	}
	t.open(keystone.Origin)
	for _, endpoint := range endpoints {
		if slices.Contains(upstream.Interfaces, endpoint.Interface) && !t.isBypassed(&endpoint) {
			t.open(endpoint.Origin)
		}
	}
	t.keystoneSite = t.byID[keystone.Origin]
	t.add(t.keystone)
	for _, endpoint := range endpoints {
		t.add(&endpoint)
	}
	if objectStore != nil {
		t.serveAtOwnPath(objectStore)
	}
	return t
}

func (t *Table) open(id string) {
	if t.byID[id] != nil {
		return
	}
	at, ok := parseID(id)
	if !ok {
		return
	}
	if t.byOrigin[at.Origin] == nil {
		t.byOrigin[at.Origin] = newSite(at)
	}
	site := t.byOrigin[at.Origin]
	t.byID[id] = site
	for _, authority := range []string{at.Authority, site.Address()} {
		t.byURL[site.Scheme+"://"+authority] = site
		// A service behind a TLS terminator often calls itself http.
		if t.byURL["http://"+authority] == nil {
			t.byURL["http://"+authority] = site
		}
	}
}

func (t *Table) add(endpoint *Endpoint) {
	at, ok := parseID(endpoint.Origin)
	if !ok {
		return
	}
	t.listed[at.Origin] = append(t.listed[at.Origin], endpoint)
	if site := t.byOrigin[at.Origin]; site != nil {
		site.hasBypass = site.hasBypass || t.isBypassed(endpoint)
		site.add(endpoint)
	}
}

// serveAtOwnPath keeps the object store's path as it is, since a temporary URL's signature covers it.
func (t *Table) serveAtOwnPath(objectStore *Endpoint) {
	path := objectStore.Root + objectStore.Version
	isTaken := isKeystonePath(path) || t.hasKeystoneRoot(path) || looksLikeID(firstSegment(path))
	if !isTaken {
		t.objectSite, t.objectRoot, t.objectPath = t.byID[objectStore.Origin], objectStore.Root, path
	}
}

func (t *Table) hasKeystoneRoot(path string) bool {
	return t.keystone.Root != "" && hasSegments(path, t.keystone.Root)
}

// isBypassed is never true of Keystone: passwords must pass the guard.
func (t *Table) isBypassed(endpoint *Endpoint) bool {
	return endpoint.Type != Identity && slices.ContainsFunc(t.upstream.Bypass, endpoint.Is)
}

// site finds an origin that the catalog or allow_hosts lists.
func (t *Table) site(at place) *Site {
	if site := t.byOrigin[at.Origin]; site != nil {
		return site
	}
	if isAllowed(at.Origin, t.upstream.AllowHosts) {
		return newSite(at)
	}
	return nil
}

// Routes reports whether an origin is Keystone's, or one that a catalog or allow_hosts has given and no setting excludes.
func (t *Table) Routes(origin urls.Origin) bool {
	return t.byOrigin[origin] != nil || isAllowed(origin, t.upstream.AllowHosts)
}

// EndpointsAt returns what the catalogs list on an origin, routed or not. Keystone is always listed.
func (t *Table) EndpointsAt(origin urls.Origin) []*Endpoint { return t.listed[origin] }

// Origins yields those of Keystone and the catalogs that are routed.
func (t *Table) Origins() iter.Seq[urls.Origin] { return maps.Keys(t.byOrigin) }
