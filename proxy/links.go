package proxy

import (
	"bytes"
	"net/http"
	"path"
	"strings"

	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/links"
	"github.com/osproxy/osproxy/internal/core/request"
)

// rewriteLinks makes the cloud's URLs in an answer lead to the proxy.
func rewriteLinks(catalogs *catalogs) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			isData := holdsData(d.Route)
			if !isData {
				acceptOnlyGzip(req.Header)
			}
			resp, err := next.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			mapper := &linkMapper{d, catalogs.Table()}
			mapper.rewriteHeaders(resp.Header)
			if isData || !holdsLinks(d.Route, resp) {
				return resp, nil
			}
			kind := links.Kind{Catalog: grantsTokens(d.Route), FlatProperties: d.Service() == "image"}
			return rewriteBody(resp, links.New(kind, mapper))
		})
	}
}

// holdsData reports whether the answer is the user's own bytes, even if they look like JSON with links.
func holdsData(route catalog.Route) bool {
	switch last := path.Base(route.Clean); route.Endpoint.Type {
	case "image":
		return last == "file"
	case "key-manager":
		return last == "payload"
	case "orchestration":
		return last == "template" || last == "environment" || last == "files" || last == "export" || last == "abandon"
	}
	return route.Endpoint.HoldsObjects()
}

// holdsLinks reports whether an answer is one of the API's own JSON documents.
func holdsLinks(route catalog.Route, resp *http.Response) bool {
	// A host that no catalog describes may be an object store.
	maybeObject := route.Endpoint.Type == catalog.Unknown && resp.Header["Etag"] != nil
	whole := resp.Body != http.NoBody && resp.StatusCode != http.StatusPartialContent
	readable := resp.Header["Content-Encoding"] == nil || isGzipped(resp.Header)
	return isJSON(resp.Header) && whole && readable && !maybeObject
}

// linkMapper turns the cloud's URLs into the proxy's, for one request.
type linkMapper struct {
	*request.Description
	table *catalog.Table
}

// AppendLink implements links.Mapper.
func (m *linkMapper) AppendLink(dst, link []byte) ([]byte, bool) {
	// Clients post their password to the link in Keystone's version document,
	// so it must lead here whatever Keystone believes its name to be.
	if m.Discovery && m.Route.Endpoint.Type == catalog.Identity {
		bare := bytes.TrimSuffix(link, []byte("/"))
		if cut := bytes.LastIndexByte(bare, '/'); cut > len("https://") && catalog.IsVersion(string(bare[cut+1:])) {
			return append(append(dst, m.ProxyURL...), link[cut:]...), true
		}
	}
	return m.table.AppendLink(dst, m.ProxyURL, link)
}

func (m *linkMapper) rewriteHeaders(header http.Header) {
	for _, name := range [...]string{"Location", "Content-Location"} {
		for i, link := range header[name] {
			// A client would resolve a bare path against the proxy's root.
			if name == "Location" && strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//") {
				link = m.Route.Site.Scheme + "://" + m.Route.Site.Authority + link
			}
			if mapped, ok := m.AppendLink(nil, []byte(link)); ok {
				header[name][i] = string(mapped)
			}
		}
	}
	for i, challenge := range header["Www-Authenticate"] {
		const scheme = "Keystone uri="
		if !strings.HasPrefix(challenge, scheme) || len(challenge) == len(scheme) {
			continue
		}
		quote := challenge[len(scheme):][:1]
		link, rest, _ := strings.Cut(challenge[len(scheme)+1:], quote)
		mapped, ok := m.table.AppendLink(nil, m.ProxyURL, []byte(link))
		if !ok {
			mapped = []byte(m.ProxyURL) // a name of Keystone's that only the service knows
		}
		if quote == `"` || quote == "'" {
			header["Www-Authenticate"][i] = scheme + quote + string(mapped) + quote + rest
		}
	}
}
