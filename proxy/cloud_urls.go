package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// cloudURLs is the addressing of clients that use the proxy as their HTTPS_PROXY.
// The cloud gets their headers as they wrote them.
type cloudURLs struct{ catalogs *catalogs }

func (cloudURLs) locate(d *request.Description, r *http.Request) error {
	d.Address = network(peerOf(r))
	target, _, _ := strings.Cut(r.RequestURI, "?")
	if r.URL.IsAbs() && !isPath(target) {
		_, afterScheme, _ := strings.Cut(target, "://")
		_, path, _ := strings.Cut(afterScheme, "/")
		target = "/" + path
	}
	if !isPath(target) || strings.Contains(r.RequestURI, " ") {
		return badRequest("the request's target must be a path or a URL.")
	}
	d.Path = target
	return nil
}

func (c cloudURLs) route(d *request.Description, r *http.Request) (catalog.Route, error) {
	to := destination(r)
	route, ok := c.catalogs.Table().RouteAt(to.Scheme, to.Host, d.Path)
	if !ok {
		return route, badRequest("the request needs a valid Host header.")
	}
	return route, nil
}

// destination is the origin in the request's URL, if it has one: Host may name a bucket or another port.
func destination(r *http.Request) *url.URL {
	if r.URL.IsAbs() {
		return r.URL
	}
	return &url.URL{Scheme: schemeOf(r), Host: r.Host}
}
