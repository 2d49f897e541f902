package catalog

import (
	"path"
	"strings"
)

// Route is where a request goes.
type Route struct {
	Site *Site
	// Path is the whole upstream path, escaped as the client escaped it.
	Path string
	// Clean is Path as a server would understand it: decoded, without dot or empty segments.
	Clean    string
	Endpoint *Endpoint
}

func (s *Site) route(escaped string) Route {
	if escaped == "" {
		escaped = "/"
	}
	clean := path.Clean(unescape(escaped))
	return Route{Site: s, Path: escaped, Clean: clean, Endpoint: s.endpoint(clean)}
}

// Local is the clean path below the service's root: "/v3/users" for "/identity/v3/users".
func (r Route) Local() string {
	local, _ := cutSegments(r.Clean, r.Endpoint.Root)
	return local
}

// IsVersionDocument reports whether the path is a service's root, or that of one of its versions.
func (r Route) IsVersionDocument() bool {
	segment := strings.TrimPrefix(r.Local(), "/")
	return !r.Endpoint.IsObjectStore() && (segment == "" || !strings.Contains(segment, "/") && IsVersion(segment))
}

// Keystone routes a path below the configured Keystone's root.
func (t *Table) Keystone(path string) Route {
	route := t.keystoneSite.route(t.keystone.Root + path)
	if route.Endpoint.Root == t.keystone.Root {
		route.Endpoint = t.keystone // even if another service shares that root
	}
	return route
}

// NamesOrigin reports whether the path of a request to the proxy begins with an origin's id.
func NamesOrigin(path string) bool { return looksLikeID(firstSegment(path)) }

// Route resolves the escaped path of a request to the proxy. It fails
// for an origin that is not listed, and for a path that is no service's.
func (t *Table) Route(path string) (Route, bool) {
	id := firstSegment(path)
	if !looksLikeID(id) {
		return t.routeWithoutID(path)
	}
	site := t.byID[id]
	if site == nil {
		if origin, ok := parseID(unescape(id)); ok {
			site = t.site(origin)
		}
	}
	if site == nil {
		return Route{}, false
	}
	prefix, rest := path[:1+len(id)], path[1+len(id):]
	// magnumclient appends the path of a "next" link to its endpoint, and so has the id twice.
	if endpoint, link, twice := strings.Cut(rest, prefix); twice && strings.HasPrefix(link, "/") {
		if site.route(endpoint).IsVersionDocument() && !site.route(rest).Endpoint.IsObjectStore() {
			rest = link
		}
	}
	return site.route(rest), true
}

// routeWithoutID serves the object store and Keystone. Any other path would
// get Keystone's 404, which a client takes for its own service's word.
func (t *Table) routeWithoutID(path string) (Route, bool) {
	// Clients look for Swift's capabilities beside its version, or at the root.
	if t.objectSite != nil && (hasSegments(path, t.objectPath) || path == t.objectRoot+"/info" || path == "/info") {
		return t.objectSite.route(path), true
	}
	if t.hasKeystoneRoot(path) {
		return t.keystoneSite.route(path), true
	}
	route := t.Keystone(path)
	hasOwnRoot := len(route.Endpoint.Root) > len(t.keystone.Root)
	return route, hasOwnRoot || isKeystonePath(route.Local())
}

// RouteAt resolves a request that names the cloud's own URL. The caller has
// decided that the origin may be dialled, so it need not be listed.
func (t *Table) RouteAt(scheme, authority, path string) (Route, bool) {
	if site := t.byURL[scheme+"://"+authority]; site != nil && site.Scheme == scheme {
		return site.route(path), true
	}
	origin, _, ok := splitURL(scheme + "://" + authority)
	if !ok {
		return Route{}, false
	}
	site := t.byOrigin[origin.Origin]
	if site == nil {
		site = newSite(origin)
	}
	return site.route(path), true
}
