package proxy

import (
	"net/http"
	"path"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/links"
	"github.com/osproxy/osproxy/proxy/request"
)

// rewriteLinks makes the cloud's URLs in an answer lead to the proxy.
func rewriteLinks(catalogs *catalogs) stage {
	rewrittenCatalogs := newRewrittenCatalogs(catalogs)
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			isData := isUserData(d.Route)
			if !isData {
				acceptOnlyGzip(req.Header)
			}
			resp, err := next.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			mapper := linkMapper{request: d, table: catalogs.Table()}
			mapper.rewriteHeaders(resp.Header)
			if isData || !mayHaveLinks(d, resp) {
				return resp, nil
			}
			return rewriteBody(resp, mapper, rewrittenCatalogs)
		})
	}
}

func rewriteBody(resp *http.Response, mapper linkMapper, catalogs *rewrittenCatalogs) (*http.Response, error) {
	d := mapper.request
	kind := links.Kind{Catalog: grantsTokens(d.Route), FlatProperties: d.Service() == "image", Versions: d.VersionDocument}
	rewriter := links.New(kind, mapper)
	whole, inMemory := resp.Body.(*buffer.Body)
	if !inMemory {
		return rewriteStream(resp, rewriter)
	}
	defer whole.Close()
	rewritten := buffer.Get()
	if kind.Catalog {
		rewritten.Data = catalogs.appendToken(rewritten.Data, whole.Data, &rewriter, mapper)
	} else {
		rewritten.Data, _ = rewriter.Append(rewritten.Data, whole.Data, true)
	}
	rewritten.SetIn(resp)
	return resp, nil
}

// isUserData reports whether the answer is the user's own bytes, even if they look like JSON with links.
func isUserData(route catalog.Route) bool {
	switch last := path.Base(route.Clean); route.Endpoint.Type {
	case "image":
		return last == "file"
	case "key-manager":
		return last == "payload"
	case "orchestration":
		return last == "template" || last == "environment" || last == "files" || last == "export" || last == "abandon"
	case "message", "messaging": // Zaqar's own links are relative
		return !route.IsVersionDocument()
	}
	return route.Endpoint.IsObjectStore()
}

// mayHaveLinks reports whether an answer is one of the API's own JSON documents, and may have a link to rewrite.
func mayHaveLinks(d *request.Description, resp *http.Response) bool {
	if whole, inMemory := resp.Body.(*buffer.Body); inMemory && !d.VersionDocument && !links.MayContainURL(whole.Data) {
		return false
	}
	// A host that no catalog describes may be an object store.
	maybeObject := d.Service() == catalog.Unknown && resp.Header["Etag"] != nil
	isComplete := resp.Body != http.NoBody && resp.StatusCode != http.StatusPartialContent
	isReadable := resp.Header["Content-Encoding"] == nil || buffer.IsGzipped(resp.Header)
	return request.IsJSON(resp.Header) && isComplete && isReadable && !maybeObject
}

// linkMapper turns the cloud's URLs into the proxy's, for one request.
type linkMapper struct {
	request *request.Description
	table   *catalog.Table
}

// AppendLink implements links.Mapper.
func (m linkMapper) AppendLink(dst, link []byte) ([]byte, bool) {
	if m.request.VersionDocument {
		return m.table.AppendVersionLink(dst, m.request.ProxyURL, m.request.Route, link)
	}
	return m.table.AppendLink(dst, m.request.ProxyURL, link)
}
