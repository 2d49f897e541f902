package proxy

import (
	"errors"
	"net/http"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/merge"
	"github.com/osproxy/osproxy/proxy/request"
)

// pace sends a request once the limiter lets it go, merged with others where it can be, and again if it must be.
func (l *limits) pace(cfg config.Limits) stage {
	checks := merge.NewChecks()
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			r := l.newPacedRequest(req, next)
			if cfg.Merge && !isUserData(r.Route) {
				r.read = merge.NewRead(req, checks)
			}
			resp, err := r.retry()
			if r.Unchecked && err == nil && resp.StatusCode == http.StatusUnauthorized {
				l.lookups.Of(r.Address).RejectedByService()
			}
			return resp, err
		})
	}
}

// paceLogins takes a login's one turn before the guard works on it, or refuses it and tells onRefusal.
func (l *limits) paceLogins(onRefusal func(*request.Description)) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			pass, err := l.limiter.WaitForTurn(req.Context(), forLimiter(d))
			if err != nil {
				if req.Context().Err() == nil {
					onRefusal(d)
				}
				return nil, transport.Unsent(err)
			}
			resp, err := next.RoundTrip(req)
			// A login costs work even if the guard answers it. An update of a user does not.
			if d.Login == nil && errors.Is(err, transport.ErrUnsent) {
				pass.Refund()
			}
			return resp, err
		})
	}
}

// paceGuard is pace for the requests that the guard makes on a login's turn.
func (l *limits) paceGuard(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		r := l.newPacedRequest(req, next)
		r.HasTurn = true
		return r.retry()
	})
}

// observe reports what the rate rules would have done, and lets the request go.
func (l *limits) observe(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		wait, err := l.limiter.Observe(forLimiter(d))
		if refusal, ok := errors.AsType[*apierror.Error](err); ok {
			d.Trace.WouldRefuse.Store(true)
			l.metrics.WouldRefuse.WithLabelValues(refusal.Reason).Inc()
			l.logObserved(d, "would_refuse")
		} else if wait > 0 {
			d.Trace.WouldWait.Store(true)
			l.logObserved(d, "would_hold")
		}
		return next.RoundTrip(req)
	})
}

func (l *limits) logObserved(d *request.Description, outcome string) {
	l.observedLogs.Do(func() {
		l.log.Warn("observe mode let a request past a limit",
			"outcome", outcome, "rule", d.Trace.RuleName(), "user", d.Identity.User.String(), "address", d.Address, "service", d.Service())
	})
}
