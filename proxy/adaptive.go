package proxy

import (
	"fmt"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/internal/core/transport"
)

// maxMaintenanceHold is how long a bare 503 is believed: maintenance often ends early.
const maxMaintenanceHold = 30 * time.Second

// adaptRate holds requests to the rate that the cloud's own throttling has shown.
func (l *limits) adaptRate(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		owner, _ := d.Owner()
		lane := limit.Lane{Owner: owner, Upstream: d.Route.Site.ID, Service: d.Service()}
		if err := l.adaptive.Await(lane, waiter{l, req.Context()}, d.Deadline); err != nil {
			return nil, unsent(err)
		}
		sent := time.Now()
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		delay, throttled := limit.Pushback(resp)
		if !throttled {
			l.adaptive.Ease(lane, sent)
			return resp, nil
		}
		l.metrics.Throttled.WithLabelValues(lane.Service).Inc()
		hold := delay
		if !limit.Unprocessed(resp) {
			hold = min(hold, maxMaintenanceHold)
		}
		pause := max(delay, l.adaptive.Slow(lane, sent, hold))
		resp.Header.Set("Retry-After", apierror.Seconds(pause)) // gophercloud spins on any other spelling
		return resp, nil
	})
}

// unsent marks why a stage kept a request from the cloud, so that the guard knows that it did not count.
func unsent(err error) error { return fmt.Errorf("%w: %w", transport.ErrUnsent, err) }
