package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// guardStages put the lockout guard in the way of logins.
type guardStages struct {
	guard    *auth.Guard
	catalogs *catalogs
	metrics  *metrics.Metrics
	// login is the guard's Login, below the following of secrets.
	login loginFunc
}

// refuseUnreadable stops a login that Keystone might read otherwise than the guard.
func (g *guardStages) refuseUnreadable(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		if errors.Is(d.LoginError, auth.ErrHello) {
			return responseOf(&keystone.Answer{Status: http.StatusOK, Header: http.Header{auth.ReleaseHeader: {auth.ReleaseHello}}}), nil
		}
		if d.LoginError != nil {
			g.guard.Reject(d.Login, metrics.LoginInvalid)
			return nil, badRequest("this login was not sent, because %s.", d.LoginError)
		}
		return next.RoundTrip(req)
	})
}

// noteRefused counts a login that a rate limit kept from the guard.
func (g *guardStages) noteRefused(d *request.Description) {
	if d.Login != nil {
		g.guard.Reject(d.Login, metrics.LoginHeld)
		g.traceAccount(d)
	}
}

// traceAccount gives the access log a name for a login that may get no token.
func (g *guardStages) traceAccount(d *request.Description) {
	if d.Login.HasPassword {
		d.Trace.Account.Store(new(g.guard.Account(d.Login)))
	}
}

// answer lets the guard answer, with as many requests to Keystone as it needs.
func (g *guardStages) answer(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		return g.serve(req, next, g.login)
	})
}

// observe forwards every login, and reports what the other stages would have done.
func (g *guardStages) observe(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		if request.From(req.Context()).LoginError != nil {
			g.metrics.WouldRefuse.WithLabelValues(apierror.ReasonInvalid).Inc()
			return next.RoundTrip(req)
		}
		return g.serve(req, next, g.guard.Observe)
	})
}

type loginFunc func(context.Context, *auth.Login, keystone.Send) (*keystone.Answer, error)

func (g *guardStages) serve(req *http.Request, next http.RoundTripper, login loginFunc) (*http.Response, error) {
	d := request.From(req.Context())
	var answer *keystone.Answer
	var err error
	if d.Login != nil {
		answer, err = login(req.Context(), d.Login, g.sender(d, next))
		g.traceAccount(d)
	} else {
		update := keystone.Request{Method: d.Method, Path: d.Call.Path, Query: req.URL.RawQuery, Header: req.Header, Body: keptBody(req)}
		answer, err = g.guard.Update(req.Context(), update, g.sender(d, next))
	}
	if err != nil {
		return nil, err
	}
	return responseOf(answer), nil
}

// sender gives each of the guard's requests the whole time to wait for its turn:
// a login that has waited for its proof must not then be refused its token.
func (g *guardStages) sender(d *request.Description, next http.RoundTripper) keystone.Send {
	return func(ctx context.Context, ask keystone.Request) (*keystone.Answer, error) {
		own := *d
		own.Deadline = time.Now().Add(d.Deadline.Sub(d.Arrived))
		if ask.Once {
			ctx = request.SendOnce(ctx)
		}
		return askKeystone(request.NewContext(ctx, &own), next, g.catalogs, ask)
	}
}

// refuseHeatPasswords stops what Heat's standalone pipeline would log in with, out of the guard's sight.
func refuseHeatPasswords(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		if d.Service() == "orchestration" && d.Identity.User.ID == "" && req.Header["X-Auth-Key"] != nil {
			return nil, badRequest("a password in X-Auth-Key could lock the account. Log in to Keystone, and send a token.")
		}
		return next.RoundTrip(req)
	})
}
