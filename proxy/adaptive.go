package proxy

import (
	"net/http"

	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

// adaptRate holds requests for the delays that the cloud names, and to the rate that its throttling has shown.
func (l *limits) adaptRate(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		attempt, err := l.adaptive.Wait(req.Context(), d)
		if err != nil {
			return nil, transport.Unsent(err)
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if throttled := l.adaptive.Record(d, attempt, resp); throttled {
			l.metrics.Throttled.WithLabelValues(d.Service()).Inc()
		}
		return resp, nil
	})
}
