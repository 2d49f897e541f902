package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/metrics"
)

// route finds the request's upstream. For an origin that this process has not
// met, it asks the store and then the caller's own catalog. It never answers
// 404, which tells Terraform and Kubernetes that a resource is gone.
func (u *proxyURLs) route(d *request.Description, r *http.Request) (catalog.Route, error) {
	if route, found := u.catalogs.Table().Route(d.Path); found {
		return route, nil
	}
	u.catalogs.syncUnlessRecent(r.Context())
	if route, found := u.catalogs.Table().Route(d.Path); found {
		return route, nil
	}
	if d.Token == "" {
		if call := keystone.Recognise(d.Method, d.Path); call.Kind == keystone.LoginV3 || call.Kind == keystone.LoginV2 {
			return u.catalogs.Table().Keystone(call.Path), nil
		}
		return catalog.Route{}, unknownRoute(auth.ErrInvalidToken)
	}
	_, lookupErr := u.identifier.lookUp(d, r)
	if route, found := u.catalogs.Table().Route(d.Path); found {
		return route, nil
	}
	return catalog.Route{}, unknownRoute(lookupErr)
}

func unknownRoute(lookupErr error) error {
	switch {
	case errors.Is(lookupErr, auth.ErrInvalidToken):
		return apierror.New(http.StatusUnauthorized, metrics.ReasonRoute,
			"Unauthorized: this URL's host is not in any catalog seen so far. Log in again.")
	case lookupErr != nil:
		return apierror.New(http.StatusServiceUnavailable, metrics.ReasonRoute,
			"this URL's host is not in any catalog seen so far, and Keystone could not be asked. Try again.").After(5 * time.Second)
	}
	return apierror.New(http.StatusServiceUnavailable, metrics.ReasonRoute,
		"this URL's host is not in your catalog, on an interface that the proxy routes. "+
			"Its operator can add it to upstream.interfaces or upstream.allow_hosts.")
}
