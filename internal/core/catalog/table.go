package catalog

import (
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/core/config"
)

// Site is an origin that may be dialled.
type Site struct {
	Origin
	ID        string
	Authority string // the Host header
	// endpoints are grouped by the first segment of their root.
	endpoints map[string][]*Endpoint
}

func newSite(origin Origin) *Site {
	return &Site{Origin: origin, ID: origin.ID(), Authority: origin.authority(), endpoints: map[string][]*Endpoint{}}
}

func (s *Site) add(endpoint *Endpoint) {
	first := firstSegment(endpoint.Root)
	s.endpoints[first] = append(s.endpoints[first], endpoint)
}

func firstSegment(path string) string {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' || path[i] == '?' {
			return path[:i]
		}
	}
	return path
}

// Route is where a request goes.
type Route struct {
	Site *Site
	// Path is the whole upstream path, escaped as the client escaped it.
	Path string
	// Clean is Path as a server would understand it: decoded, without dot or empty segments.
	Clean    string
	Endpoint *Endpoint
}

// Local is the clean path below the service's root: "/v3/users" for "/identity/v3/users".
func (r Route) Local() string {
	local, _ := cutSegments(r.Clean, r.Endpoint.Root)
	return local
}

// Table maps URLs in both directions. It never changes.
type Table struct {
	upstream config.Upstream
	keystone *Endpoint
	unknown  *Endpoint
	// longestRoot is as much of a path as can decide its endpoint.
	longestRoot int
	byID        map[string]*Site
	byURL       map[string]*Site // by each usual spelling of scheme://host:port
}

func newTable(upstream config.Upstream, keystone Endpoint, endpoints []Endpoint) *Table {
	t := &Table{upstream, &keystone, &Endpoint{Type: Unknown}, len(keystone.Root+keystone.Version) + 1, map[string]*Site{}, map[string]*Site{}}
	t.open(keystone.Origin)
	for _, endpoint := range endpoints {
		if slices.Contains(upstream.Interfaces, endpoint.Interface) && !t.bypassed(&endpoint) {
			t.open(endpoint.Origin)
		}
	}
	t.byID[keystone.Origin].add(t.keystone)
	for _, endpoint := range endpoints {
		if site := t.byID[endpoint.Origin]; site != nil {
			site.add(&endpoint)
			t.longestRoot = max(t.longestRoot, len(endpoint.Root+endpoint.Version)+1)
		}
	}
	for _, site := range t.byID {
		for _, authority := range []string{site.Authority, net.JoinHostPort(site.Host, site.Port)} {
			t.byURL[site.Scheme+"://"+authority] = site
			// A service behind a TLS terminator often calls itself http.
			if t.byURL["http://"+authority] == nil {
				t.byURL["http://"+authority] = site
			}
		}
	}
	return t
}

func (t *Table) open(id string) {
	if origin, ok := parseID(id); ok {
		t.byID[id] = newSite(origin)
	}
}

func (t *Table) bypassed(endpoint *Endpoint) bool {
	return slices.ContainsFunc(t.upstream.Bypass, func(service string) bool {
		return strings.EqualFold(service, endpoint.Type) || strings.EqualFold(service, endpoint.Name)
	})
}

// site finds an origin that the catalog or allow_hosts lists.
func (t *Table) site(origin Origin) *Site {
	if site := t.byID[origin.ID()]; site != nil || !origin.allowedBy(t.upstream.AllowHosts) {
		return site
	}
	return newSite(origin)
}

func (t *Table) endpoint(site *Site, path string) *Endpoint {
	best, bestFit := t.unknown, 0
	for _, first := range [...]string{firstSegment(path), ""} {
		for _, endpoint := range site.endpoints[first] {
			if fit := endpoint.fit(path); fit > bestFit {
				best, bestFit = endpoint, fit
			}
		}
	}
	return best
}

// Keystone routes a path below the configured Keystone's root.
func (t *Table) Keystone(path string) Route {
	return t.route(t.byID[t.keystone.Origin], t.keystone.Root+path)
}

// Route resolves the escaped path of a request to the proxy. It fails for an origin that is not listed.
func (t *Table) Route(path string) (Route, bool) {
	id, _, _ := strings.Cut(path[1:], "/")
	if !looksLikeID(id) {
		path, _ = cutSegments(path, t.keystone.Root)
		return t.Keystone(path), true
	}
	path = path[1+len(id):]
	if site := t.byID[id]; site != nil {
		return t.route(site, path), true
	}
	if origin, ok := parseID(unescape(id)); ok {
		if site := t.site(origin); site != nil {
			return t.route(site, path), true
		}
	}
	return Route{}, false
}

func (t *Table) route(site *Site, escaped string) Route {
	if escaped == "" {
		escaped = "/"
	}
	clean := path.Clean(unescape(escaped))
	return Route{site, escaped, clean, t.endpoint(site, clean)}
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// AppendLink appends to dst the proxy's URL for an upstream one, if there is one.
func (t *Table) AppendLink(dst []byte, base string, link []byte) ([]byte, bool) {
	end := originLength(link)
	site, rest := t.byURL[string(link[:end])], link[end:]
	if site == nil {
		if origin, _, ok := splitURL(string(link[:end])); ok {
			site = t.site(origin)
		}
	}
	if site == nil {
		return dst, false
	}
	// Most links need no look at their path.
	if site.ID == t.keystone.Origin || len(t.upstream.Bypass) > 0 {
		switch endpoint := t.endpoint(site, string(rest[:min(len(rest), t.longestRoot)])); {
		case endpoint.Type == Identity && site.ID == t.keystone.Origin && endpoint.Root == t.keystone.Root:
			return append(append(dst, base...), rest[len(endpoint.Root):]...), true
		case endpoint.Type != Identity && t.bypassed(endpoint):
			return dst, false
		}
	}
	dst = append(append(dst, base...), '/')
	return append(append(dst, site.ID...), rest...), true
}
