package catalog

import (
	"cmp"
	"net/url"
	"strings"
)

// AppendLink appends to dst the proxy's URL for an upstream one, if there is one. base is the proxy's own URL.
func (t *Table) AppendLink(dst []byte, base string, link []byte) ([]byte, bool) {
	end := originLength(link)
	site := t.linkedSite(link[:end])
	if site == nil {
		return dst, false
	}
	return t.appendURL(dst, base, site, link[end:])
}

// linkedSite finds the site of a scheme://host:port. Behind a load balancer, a service often has the scheme wrong.
func (t *Table) linkedSite(spelling []byte) *Site {
	if site := t.byURL[string(spelling)]; site != nil {
		return site
	}
	origin, _, ok := splitURL(string(spelling))
	if !ok {
		return nil
	}
	if site := t.site(origin); site != nil {
		return site
	}
	return t.site(origin.withOtherScheme())
}

// appendURL runs for every link of a list, so it makes a string of the path only when it must.
func (t *Table) appendURL(dst []byte, base string, site *Site, path []byte) ([]byte, bool) {
	if site.hasBypass && t.isBypassed(site.endpoint(string(path))) {
		return dst, false
	}
	dst = append(dst, base...)
	switch {
	case site == t.keystoneSite && hasPrefix(path, t.keystone.Root) && t.isKeystoneLink(string(path)):
		path = path[len(t.keystone.Root):]
	case site == t.objectSite && hasPrefix(path, t.objectPath) && hasSegments(string(path), t.objectPath):
	default:
		dst = append(dst, '/')
		dst = append(dst, site.ID...)
	}
	return append(dst, path...), true
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func (t *Table) isKeystoneLink(path string) bool {
	local, isBelowRoot := cutSegments(path, t.keystone.Root)
	return isBelowRoot && isKeystonePath(local) && t.keystoneSite.endpoint(path).Type == Identity
}

// AppendVersionLink is AppendLink for the version document at asked. Services often
// give a name or a path there that the client cannot use, and keystoneauth repairs
// the link if it names another host. Behind the proxy all links have one host, so
// the repair is made here: the client stays on the endpoint that it asked.
func (t *Table) AppendVersionLink(dst []byte, base string, asked Route, link []byte) ([]byte, bool) {
	parsed, err := url.Parse(string(link))
	if err != nil || parsed.Host == "" && !strings.HasPrefix(parsed.Path, "/") {
		return dst, false // a relative link stays on the endpoint
	}
	site := asked.Site
	if parsed.Host != "" {
		site = t.linkedSite([]byte(cmp.Or(parsed.Scheme, site.Scheme) + "://" + parsed.Host))
	}
	path, root := parsed.EscapedPath(), asked.Endpoint.Root
	isAskedSite := site != nil && site.ID == asked.Site.ID
	version := versionSuffix(path)
	switch {
	// Clients post their password to Keystone's link, so that one is never taken at its word.
	case isAskedSite && hasSegments(path, root) && (version == "" || asked.Endpoint.Type != Identity):
	case version != "":
		path = root + version
	case site != nil && (!isAskedSite || strings.Trim(path, "/") == ""):
		path = root + "/" // the list of versions
	case !isAskedSite:
		return dst, false // documentation
	}
	if parsed.RawQuery != "" {
		path += "?" + parsed.RawQuery
	}
	return t.appendURL(dst, base, asked.Site, []byte(path))
}

// versionSuffix is "/v2/" for "/compute/v2/". A project may follow the version. It is empty for other paths.
func versionSuffix(path string) string {
	rest := strings.TrimRight(path, "/")
	if cut := strings.LastIndexByte(rest, '/'); cut >= 0 && isProject(rest[cut+1:]) {
		rest = rest[:cut]
	}
	if cut := strings.LastIndexByte(rest, '/'); cut >= 0 && IsVersion(rest[cut+1:]) {
		return path[cut:]
	}
	return ""
}
