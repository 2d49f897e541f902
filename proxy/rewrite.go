package proxy

import (
	"bytes"
	"net/http"
	"path"
	"strings"

	"github.com/osproxy/osproxy/internal/core/catalog"
)

// holdsData reports whether the answer is the user's own bytes, even if they look like JSON with links.
func (x *exchange) holdsData() bool {
	switch last := path.Base(x.Route.Clean); x.Route.Endpoint.Type {
	case "image":
		return last == "file"
	case "key-manager":
		return last == "payload"
	case "orchestration":
		return last == "template" || last == "environment" || last == "files" || last == "export" || last == "abandon"
	}
	return x.Route.Endpoint.HoldsObjects()
}

// holdsLinks reports whether an answer is one of the API's own JSON documents.
func (x *exchange) holdsLinks(resp *http.Response) bool {
	// A host that no catalog describes may be an object store.
	maybeObject := x.Route.Endpoint.Type == catalog.Unknown && resp.Header["Etag"] != nil
	return isJSON(resp.Header) && resp.Body != http.NoBody && resp.StatusCode != http.StatusPartialContent && !maybeObject && !x.holdsData() &&
		(resp.Header["Content-Encoding"] == nil || isGzipped(resp.Header))
}

func isJSON(header http.Header) bool {
	types := header["Content-Type"]
	if len(types) == 0 {
		return false
	}
	media, _, _ := strings.Cut(types[0], ";")
	return strings.HasSuffix(strings.ToLower(strings.TrimSpace(media)), "json")
}

// AppendLink implements links.Mapper.
func (x *exchange) AppendLink(dst, link []byte) ([]byte, bool) {
	// Clients post their password to the link in Keystone's version document,
	// so it must lead here whatever Keystone believes its name to be.
	if x.Discovery && x.Route.Endpoint.Type == catalog.Identity {
		bare := bytes.TrimSuffix(link, []byte("/"))
		if cut := bytes.LastIndexByte(bare, '/'); cut > len("https://") && catalog.IsVersion(string(bare[cut+1:])) {
			return append(append(dst, x.base...), link[cut:]...), true
		}
	}
	return x.table.AppendLink(dst, x.base, link)
}

func (x *exchange) rewriteHeaders(header http.Header) {
	for _, name := range [...]string{"Location", "Content-Location"} {
		for i, link := range header[name] {
			// A client would resolve a bare path against the proxy's root.
			if name == "Location" && strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//") {
				link = x.Route.Site.Scheme + "://" + x.Route.Site.Authority + link
			}
			if mapped, ok := x.AppendLink(nil, []byte(link)); ok {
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
		mapped, ok := x.table.AppendLink(nil, x.base, []byte(link))
		if !ok {
			mapped = []byte(x.base) // a name of Keystone's that only the service knows
		}
		if quote == `"` || quote == "'" {
			header["Www-Authenticate"][i] = scheme + quote + string(mapped) + quote + rest
		}
	}
}
