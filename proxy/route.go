package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// identify finds the token's user. Without one the request still goes: services decide.
func (x *exchange) identify(token string) {
	if token == "" {
		return
	}
	if identity, known := x.tokens.Known(token); known {
		x.Identity = identity
	} else if identity, err := x.lookUp(token); err == nil {
		x.Identity = identity
	}
}

// lookUp asks Keystone for a token's user and catalog, at the address's expense.
func (x *exchange) lookUp(token string) (*keystone.Identity, error) {
	ctx := x.r.Context()
	return x.tokens.LookUp(ctx, token, func(ctx context.Context, request keystone.Request) (*keystone.Answer, error) {
		ticket, allowed := x.limiter.ReserveLookup(x.Address)
		if !allowed {
			return nil, auth.ErrNoLookup
		}
		request.Header[forwardedFor] = x.r.Header[forwardedFor]
		answer, err := readAnswer(x.transport.RoundTrip(x.keystoneTrip(ctx, request).request))
		if err == nil && answer.Status == http.StatusOK {
			x.limiter.Refund(ticket)
		}
		return answer, err
	}, x.learnCatalog)
}

func (x *exchange) learnCatalog(grant keystone.Grant) {
	if x.directory.Learn(grant.Catalog) {
		x.syncCatalog(x.r.Context())
	}
	x.table = x.directory.Table()
}

// route finds the request's upstream. For an origin that this process has not
// met, it asks the store and then the caller's own catalog. It never answers
// 404, which tells Terraform and Kubernetes that a resource is gone.
func (x *exchange) route(token string) error {
	found := func() (ok bool) {
		x.table = x.directory.Table()
		x.Route, ok = x.table.Route(x.path)
		return ok
	}
	if found() {
		return nil
	}
	if x.catalogSyncs.Do(func() { x.syncCatalog(x.r.Context()) }); found() {
		return nil
	}
	err := auth.ErrInvalidToken
	if token != "" {
		_, err = x.lookUp(token)
	}
	switch call := keystone.Recognise(x.Method, x.path); {
	case found():
		return nil
	case token == "" && (call.Kind == keystone.LoginV3 || call.Kind == keystone.LoginV2):
		x.Route = x.table.Keystone(call.Path)
		return nil
	case errors.Is(err, auth.ErrInvalidToken):
		return apierror.New(http.StatusUnauthorized, metrics.ReasonRoute,
			"Unauthorized: this URL's host is not in any catalog seen so far. Log in again.")
	case err != nil:
		return apierror.New(http.StatusServiceUnavailable, metrics.ReasonRoute,
			"this URL's host is not in any catalog seen so far, and Keystone could not be asked. Try again.").After(5 * time.Second)
	}
	return apierror.New(http.StatusServiceUnavailable, metrics.ReasonRoute,
		"this URL's host is not in your catalog, on an interface that the proxy routes. "+
			"Its operator can add it to upstream.interfaces or upstream.allow_hosts.")
}
