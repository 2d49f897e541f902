package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	maxRetries = 4
	// A service gets one retry for every ten requests that succeed, and a reserve.
	retryReserve     = 20
	requestsPerRetry = 10
)

var retryPauses = backoff.Exponential{First: 400 * time.Millisecond, Max: 4 * time.Second}

// retry outlasts the cloud's throttling and its brief failures, until the deadline.
func (r *pacedRequest) retry() (*http.Response, error) {
	trace := r.description.Trace
	for failures := 0; ; r.Resends++ {
		resp, err := r.try()
		delay, throttled := limit.Throttled(resp)
		var reason string
		switch {
		case throttled:
			if !mayResendThrottled(r.req, resp) || delay >= time.Until(r.Deadline) {
				if delay > 0 { // the guard reads only this spelling, and backs off by itself if none is named
					resp.Header.Set("Retry-After", apierror.Seconds(delay))
				}
				return resp, nil
			}
			reason = "throttled" // the limiter makes it wait
		case err != nil || isGatewayFailure(resp):
			if failures >= maxRetries || !mayResendFailed(r.req, err) || !r.pauseBeforeRetry(failures) {
				return resp, err
			}
			failures++
			reason = "failure"
			if err == nil && resp.StatusCode == http.StatusServiceUnavailable {
				trace.Unavailable.Store(true)
			}
		default:
			r.limits.retries.earn(r.Service())
			return resp, nil
		}
		discard(resp)
		r.limits.metrics.Retries.WithLabelValues(r.description.Service(), reason).Inc()
		trace.Retries.Add(1)
	}
}

// ensureRetryAfter gives every throttled answer a delay in whole seconds: gophercloud spins without one.
func ensureRetryAfter(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if delay, throttled := limit.Throttled(resp); throttled {
			resp.Header.Set("Retry-After", apierror.Seconds(delay))
		}
		return resp, err
	})
}

func isGatewayFailure(resp *http.Response) bool {
	return resp.StatusCode == http.StatusRequestTimeout || resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout
}

// mayResendThrottled never repeats a write after a 503. A gateway may send one
// after it has forwarded the request, and may put its rate headers on any answer.
func mayResendThrottled(req *http.Request, resp *http.Response) bool {
	hadNoEffect := transport.IsRead(req.Method) || resp.StatusCode != http.StatusServiceUnavailable
	return hadNoEffect && request.CanResend(req)
}

func mayResendFailed(req *http.Request, err error) bool {
	_, refused := errors.AsType[*apierror.Error](err)
	if refused || err != nil && transport.Explain(err).Final || req.Context().Err() != nil {
		return false
	}
	if errors.Is(err, transport.ErrUnsent) {
		return true // it has not left yet
	}
	return transport.IsRead(req.Method) && request.CanResend(req)
}

// pauseBeforeRetry reports whether there was the time and the budget for one.
func (r *pacedRequest) pauseBeforeRetry(failures int) bool {
	pause := retryPauses.Jittered(failures)
	if pause >= time.Until(r.Deadline) || !r.limits.retries.spend(r.Service()) {
		return false
	}
	return r.limits.limiter.Sleep(r.req.Context(), r.Request, pause) == nil
}

func discard(resp *http.Response) {
	if resp == nil {
		return
	}
	if resp.ContentLength >= 0 {
		_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // a short one leaves its connection fit for reuse
	}
	_ = resp.Body.Close()
}

// retryBudgets keep retries from adding to an outage. The zero value is ready.
type retryBudgets struct {
	mu sync.Mutex
	// debt is, for each service, the successes that it would take to refill the reserve.
	debt map[limit.Service]int
}

func (b *retryBudgets) earn(service limit.Service) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if debt := b.debt[service]; debt > 1 {
		b.debt[service]--
	} else if debt == 1 {
		delete(b.debt, service)
	}
}

func (b *retryBudgets) spend(service limit.Service) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	debt := b.debt[service] + requestsPerRetry
	if debt > retryReserve*requestsPerRetry {
		return false
	}
	if b.debt == nil {
		b.debt = map[limit.Service]int{}
	}
	b.debt[service] = debt
	return true
}
