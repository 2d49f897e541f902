package proxy

import (
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/proxy/fix"
)

// applyFixes passes a request through the named fix that concerns it, if any.
func applyFixes(fixes *fix.Set, limits *limits) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		if fixes.None() {
			return next
		}
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			call := fix.Call{
				Request: req, Body: keptBody(req), Replayable: request.CanResend(req), Service: d.Service(),
				UserID: d.Identity.User.ID, ProjectID: d.Identity.Project.ID, Deadline: d.Deadline,
				Hold: func(pause time.Duration) error { return limits.sleep(req.Context(), pause) },
			}
			if holdsData(d.Route) || !fixes.Concerns(call) {
				return next.RoundTrip(req)
			}
			delete(req.Header, "Accept-Encoding")
			return fixes.Do(call, func() (*http.Response, error) { return next.RoundTrip(req) })
		})
	}
}
