package proxy

import (
	"net/http"
	"slices"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/fix"
	"github.com/osproxy/osproxy/proxy/request"
)

// newChain puts the stages in order. A request goes through them from left to
// right, and its answer comes back the other way.
func (p *Proxy) newChain(cfg *config.Config, transport http.RoundTripper) http.RoundTripper {
	var (
		limits = p.limits
		guard  = &guardStages{guard: p.guard, login: p.options.Follower.Above(p.guard, cfg), catalogs: p.catalogs, metrics: p.options.Metrics}
		fixes  = fix.New(cfg, p.options.Store, p.options.Metrics, p.options.Log)
		learn  = learnGrants(p.catalogs, p.tokens)
		cloud  = send(transport)

		logins, others http.RoundTripper
	)
	if cfg.Mode == config.Observe {
		logins = chain(cloud, limits.observe, guard.observe)
		others = chain(cloud, limits.observe)
	} else {
		logins = chain(cloud, ensureRetryAfter, guard.refuseUnreadable, limits.paceLogins(guard.noteRefused), guard.answer, limits.paceGuard)
		others = chain(cloud, ensureRetryAfter, refuseHeatPasswords, fixes.Stage(limits.sleep), limits.pace(cfg.Limits))
	}
	all := chain(split(logins, others), learn)
	if p.options.KeepURLs {
		return all
	}
	return chain(all, rewriteLinks(p.catalogs))
}

// A stage does one job on the way to next. It finds the request's description in
// the context. It may edit the request's headers, and may send a request again if
// request.CanResend allows. An *apierror.Error that it returns is the client's answer.
// A waiting request keeps each stage's frame on its stack, for the collector to scan,
// so work on large values belongs in a function of its own.
type stage = func(next http.RoundTripper) http.RoundTripper

// chain returns the stages, in order, in front of last.
func chain(last http.RoundTripper, stages ...stage) http.RoundTripper {
	for _, wrap := range slices.Backward(stages) {
		last = wrap(last)
	}
	return last
}

// split parts the requests that check or reset a password from the others.
func split(logins, others http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		if request.From(req.Context()).Call.Kind != keystone.NotGuarded {
			return logins.RoundTrip(req)
		}
		return others.RoundTrip(req)
	})
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
