package proxy

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/osproxy/osproxy/internal/catalog"
)

var (
	linkTarget        = regexp.MustCompile(`<[^<>]*>`)
	keystoneChallenge = regexp.MustCompile(`^(Keystone uri=["'])([^"']*)(.*)$`)
)

func (m linkMapper) rewriteHeaders(header http.Header) {
	rewriteEach(header["Location"], m.location)
	rewriteEach(header["Content-Location"], m.link)
	rewriteEach(header["Www-Authenticate"], m.challenge)
	// An object's Link header is whatever its owner stored.
	if !m.request.Route.Endpoint.IsObjectStore() {
		rewriteEach(header["Link"], m.linkList)
	}
}

func rewriteEach(values []string, rewrite func(string) string) {
	for i, value := range values {
		values[i] = rewrite(value)
	}
}

// link returns the proxy's URL for one of the cloud's, and any other text as it is.
func (m linkMapper) link(link string) string {
	if mapped, ok := m.table.AppendLink(nil, m.request.ProxyURL, []byte(link)); ok {
		return string(mapped)
	}
	return link
}

// location also completes a bare path, which a client would resolve against the proxy's root.
func (m linkMapper) location(link string) string {
	if site := m.request.Route.Site; strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//") {
		link = site.Scheme + "://" + site.Authority + link
	}
	if m.request.VersionDocument {
		// A redirect is repaired as a version document's link is, unless it would then lead to
		// itself: the service has moved. Keystone's always is, since a password may follow it.
		repaired, ok := m.AppendLink(nil, []byte(link))
		isLoop := string(repaired) == m.request.ProxyURL+m.request.Path
		if ok && (!isLoop || m.request.Service() == catalog.Identity) {
			return string(repaired)
		}
	}
	return m.link(link)
}

// linkList rewrites `<URL>; rel="next", <URL>; rel="first"`.
func (m linkMapper) linkList(list string) string {
	return linkTarget.ReplaceAllStringFunc(list, func(target string) string {
		return "<" + m.link(strings.Trim(target, "<>")) + ">"
	})
}

// challenge rewrites `Keystone uri="URL"`. Clients log in there, so it leads
// to the proxy even if it has a name of Keystone's that only the service knows.
func (m linkMapper) challenge(challenge string) string {
	parts := keystoneChallenge.FindStringSubmatch(challenge)
	if parts == nil {
		return challenge
	}
	before, link, after := parts[1], parts[2], parts[3]
	if mapped, ok := m.table.AppendLink(nil, m.request.ProxyURL, []byte(link)); ok {
		return before + string(mapped) + after
	}
	return before + m.request.ProxyURL + after
}
