package proxy

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// outbound is the client's request, addressed to the cloud.
func outbound(d *request.Description, r *http.Request, body *requestBody) *http.Request {
	req := newRequest(request.NewContext(r.Context(), d), d.Method, d.Route, r.URL.RawQuery, r.Header, body.bytes())
	req.URL.ForceQuery = r.URL.ForceQuery
	if d.ProxyURL == "" && d.Login == nil {
		req.Host = r.Host // a signature may cover its very spelling
	}
	if body.streamed() {
		req.Body, req.ContentLength = io.NopCloser(body), r.ContentLength
	}
	return req
}

func newRequest(ctx context.Context, method string, route catalog.Route, query string, header http.Header, body []byte) *http.Request {
	target := &url.URL{Scheme: route.Site.Scheme, Host: route.Site.Authority, RawPath: route.Path, RawQuery: query}
	target.Path, _ = url.PathUnescape(route.Path) // net/http has checked the escapes
	// Opaque keeps the path byte for byte, but would read a leading // as a host.
	if !strings.HasPrefix(route.Path, "//") {
		target.Opaque = route.Path
	}
	if header["User-Agent"] == nil {
		header["User-Agent"] = nil // or net/http would send its own
	}
	req := (&http.Request{Method: method, URL: target, Header: header, ContentLength: int64(len(body))}).WithContext(ctx)
	if len(body) > 0 {
		req.Body = buffer.Of(body)
		req.GetBody = func() (io.ReadCloser, error) { return buffer.Of(body), nil }
	}
	return req
}

// keptBody returns the body of a request that newRequest made with one.
func keptBody(req *http.Request) []byte {
	if kept, ok := req.Body.(*buffer.Body); ok {
		return kept.Data
	}
	return nil
}
