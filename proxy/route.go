package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

// route finds the request's upstream. For a URL that this process has not met,
// it asks the store and then the caller's own catalog. It never answers 404,
// which tells Terraform and Kubernetes that a resource is gone.
func (u *proxyURLs) route(d *request.Description, r *http.Request) (catalog.Route, error) {
	if route, found := u.catalogs.Table().Route(d.Path); found {
		return route, nil
	}
	u.catalogs.syncUnlessRecent(r.Context())
	if route, found := u.catalogs.Table().Route(d.Path); found {
		return route, nil
	}
	var lookupErr error
	if d.Token != "" {
		_, lookupErr = u.identifier.lookUp(d, r)
	}
	table := u.catalogs.Table()
	if route, found := table.Route(d.Path); found {
		return route, nil
	}
	if call := keystone.Recognise(d.Method, d.Path); call.Kind == keystone.LoginV3 || call.Kind == keystone.LoginV2 {
		return table.Keystone(call.Path), nil
	}
	return catalog.Route{}, unknownRoute(d, lookupErr)
}

func unknownRoute(d *request.Description, lookupErr error) error {
	namesOrigin := catalog.NamesOrigin(d.Path)
	switch {
	case errors.Is(lookupErr, auth.ErrInvalidToken), namesOrigin && d.Token == "":
		return apierror.New(http.StatusUnauthorized, apierror.ReasonRoute,
			"Unauthorized: this URL is not in any catalog seen so far. Log in again.")
	case lookupErr != nil:
		return apierror.New(http.StatusServiceUnavailable, apierror.ReasonRoute,
			"this URL is not in any catalog seen so far, and Keystone could not be asked. Try again.").After(5 * time.Second)
	case namesOrigin:
		return apierror.New(http.StatusServiceUnavailable, apierror.ReasonRoute,
			"this URL's host is not in your catalog, on an interface that the proxy routes. "+
				"Its operator can add it to upstream.interfaces or upstream.allow_hosts.")
	case d.Path == "/info":
		// openstacksdk goes on with default limits after this status, and gives up after most others.
		return apierror.New(http.StatusPreconditionFailed, apierror.ReasonRoute,
			"/info does not say which object store is meant. Ask for it beside the version in the catalog's URL.")
	}
	return apierror.New(http.StatusBadRequest, apierror.ReasonRoute,
		"this path belongs to no service. Use the whole URL that the catalog gives, with its path.")
}
