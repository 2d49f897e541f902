package proxy

import (
	"net/http"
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
	if r.URL.IsAbs() {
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
	scheme := schemeOf(r)
	if r.URL.IsAbs() {
		scheme = r.URL.Scheme
	}
	route, ok := c.catalogs.Table().RouteAt(scheme, r.Host, d.Path)
	if !ok {
		return route, badRequest("the request needs a valid Host header.")
	}
	return route, nil
}
