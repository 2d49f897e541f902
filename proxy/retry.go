package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/backoff"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/internal/core/transport"
)

const (
	maxRetries = 4
	// An upstream gets one retry for every ten requests that succeed, and a reserve.
	retryReserve     = 20
	requestsPerRetry = 10
)

var retryPauses = backoff.Exponential{First: 400 * time.Millisecond, Max: 4 * time.Second}

// retry outlasts the cloud's throttling and its brief failures, until the deadline.
func (l *limits) retry(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		for failures := 0; ; {
			resp, err := next.RoundTrip(req)
			var reason string
			switch {
			case err == nil && isThrottled(resp):
				if !mayResendThrottled(req, resp, d.Deadline) {
					return resp, nil
				}
				reason = "throttled" // the next stage does the waiting
			case err != nil || isGatewayFailure(resp):
				if failures >= maxRetries || !mayResendFailed(req, err) || !l.pauseBeforeRetry(req, failures) {
					return resp, err
				}
				failures++
				reason = "failure"
			default:
				l.retries.earn(d.Route.Site.ID)
				return resp, nil
			}
			discard(resp)
			l.metrics.Retries.WithLabelValues(d.Service(), reason).Inc()
			d.Trace.Retries.Add(1)
		}
	})
}

func isThrottled(resp *http.Response) bool {
	_, throttled := limit.Pushback(resp)
	return throttled
}

func isGatewayFailure(resp *http.Response) bool {
	return resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout
}

func mayResendThrottled(req *http.Request, resp *http.Response, deadline time.Time) bool {
	delay, _ := limit.Pushback(resp)
	harmless := transport.IsRead(req.Method) || limit.Unprocessed(resp)
	return harmless && request.CanResend(req) && delay <= time.Until(deadline)
}

func mayResendFailed(req *http.Request, err error) bool {
	_, refused := errors.AsType[*apierror.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refused || untrusted || req.Context().Err() != nil {
		return false
	}
	// A write that may have arrived is never repeated.
	return errors.Is(err, transport.ErrUnsent) || transport.IsRead(req.Method) && request.CanResend(req)
}

// pauseBeforeRetry reports whether there was the time and the budget for one.
func (l *limits) pauseBeforeRetry(req *http.Request, failures int) bool {
	d, pause := request.From(req.Context()), retryPauses.Jittered(failures)
	return pause < time.Until(d.Deadline) && l.retries.spend(d.Route.Site.ID) && l.sleep(req.Context(), pause) == nil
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
	// debt is, for each upstream, the successes that it would take to refill the reserve.
	debt map[string]int
}

func (b *retryBudgets) earn(upstream string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if debt := b.debt[upstream]; debt > 1 {
		b.debt[upstream]--
	} else if debt == 1 {
		delete(b.debt, upstream)
	}
}

func (b *retryBudgets) spend(upstream string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	debt := b.debt[upstream] + requestsPerRetry
	if debt > retryReserve*requestsPerRetry {
		return false
	}
	if b.debt == nil {
		b.debt = map[string]int{}
	}
	b.debt[upstream] = debt
	return true
}
