package proxy

import (
	"net/http"

	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// limitConcurrency caps the requests that await an answer from one upstream.
func (l *limits) limitConcurrency(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		owner, _ := d.Owner()
		slot, err := l.concurrency.Take(d.Route.Site.ID, owner, transport.IsRead(req.Method), waiter{l, req.Context()}, d.Deadline)
		if err != nil {
			return nil, unsent(err)
		}
		if request.IsStreamed(req) {
			l.concurrency.Leave(slot) // an upload may take hours
		} else {
			defer l.concurrency.Leave(slot)
		}
		return next.RoundTrip(req)
	})
}
