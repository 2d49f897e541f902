package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/proxy/fix"
)

// trip is one request to the cloud: the client's own, or one that its login calls for.
type trip struct {
	x       *exchange
	route   catalog.Route
	request *http.Request
	upload  *upload
}

func (x *exchange) forward() error {
	header := x.r.Header
	grants, fixing := grantsTokens(x.Route), len(x.Fixes) > 0 && !x.observing() && !x.holdsData()
	switch accepted := header["Accept-Encoding"]; {
	case accepted == nil || x.holdsData():
	case grants || fixing || !acceptsGzip(header):
		delete(header, "Accept-Encoding")
	default:
		header["Accept-Encoding"] = append(accepted[:0], "gzip") // the one coding that links can be read in
	}
	t := x.newTrip(x.r.Context(), x.Method, x.Route, x.r.URL.RawQuery, header, x.body)
	t.request.URL.ForceQuery = x.r.URL.ForceQuery
	if t.upload = x.upload; t.upload != nil {
		t.request.Body, t.request.ContentLength = io.NopCloser(t.upload), x.r.ContentLength
	}
	send := t.send
	if fixing {
		send = func() (*http.Response, error) {
			return x.fixes.Do(fix.Call{
				Request: t.request, Body: x.body, Replayable: t.upload == nil, Service: x.service(),
				UserID: x.Identity.User.ID, ProjectID: x.Identity.Project.ID, Deadline: x.deadline,
			}, t.send)
		}
	}
	resp, err := send()
	if grants && x.Method != http.MethodHead {
		return x.relayAnswer(readAnswer(resp, err))
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.relay(resp, false)
}

func (x *exchange) newTrip(ctx context.Context, method string, route catalog.Route, query string, header http.Header, body []byte) *trip {
	// Opaque keeps the path byte for byte, but would read a leading // as a host.
	target := &url.URL{Scheme: route.Site.Scheme, Host: route.Site.Authority, RawPath: route.Path, RawQuery: query}
	target.Path, _ = url.PathUnescape(route.Path) // net/http has checked the escapes
	if !strings.HasPrefix(route.Path, "//") {
		target.Opaque = route.Path
	}
	if header["User-Agent"] == nil {
		header["User-Agent"] = nil // or net/http would send its own
	}
	request := (&http.Request{Method: method, URL: target, Header: header, ContentLength: int64(len(body))}).WithContext(ctx)
	if len(body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	return &trip{x: x, route: route, request: request}
}

// Wait implements limit.Waiter.
func (t *trip) Wait(ready <-chan struct{}, until time.Time) (bool, error) {
	return t.x.hold(t.request.Context(), ready, until)
}
