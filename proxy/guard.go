package proxy

import (
	"context"
	"net/http"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/metrics"
)

// guardStages put the lockout guard in the way of logins.
type guardStages struct {
	guard    *auth.Guard
	catalogs *catalogs
	metrics  *metrics.Metrics
}

// refuseUnreadable stops a login that Keystone might read otherwise than the guard.
func (g *guardStages) refuseUnreadable(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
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
	}
}

// answer lets the guard answer, with as many requests to Keystone as it needs.
func (g *guardStages) answer(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		if d.LoginError != nil { // only observe mode lets it get here
			g.metrics.WouldRefuse.WithLabelValues(metrics.ReasonInvalid).Inc()
			return next.RoundTrip(req)
		}
		send := func(ctx context.Context, ask keystone.Request) (*keystone.Answer, error) {
			return askKeystone(request.NewContext(ctx, d), next, g.catalogs, ask)
		}
		var answer *keystone.Answer
		var err error
		if d.Login != nil {
			answer, err = g.guard.Login(req.Context(), d.Login, send)
		} else {
			update := keystone.Request{Method: d.Method, Path: d.Call.Path, Query: req.URL.RawQuery, Header: req.Header, Body: keptBody(req)}
			answer, err = g.guard.Update(req.Context(), update, send)
		}
		if err != nil {
			return nil, err
		}
		return responseOf(answer), nil
	})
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
