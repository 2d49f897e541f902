package proxy

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/core/transport"
)

const (
	maxRetries = 4
	// Each pause is between half of and all of this, doubled for each failure so far.
	firstPause = 400 * time.Millisecond
	// An upstream gets one retry for every ten requests that succeed, and a reserve.
	retryReserve     = 20
	requestsPerRetry = 10
)

// retryAfter says whether, and after what pause, a trip may be sent again.
func (t *trip) retryAfter(failures int, resp *http.Response, err error) (time.Duration, bool) {
	failed := err != nil || resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout
	if !failed {
		t.x.retries.earn(t.route.Site.ID)
		return 0, false
	}
	var untrusted *tls.CertificateVerificationError
	// A write that may have arrived is never repeated.
	safe := errors.Is(err, transport.ErrUnsent) || transport.IsRead(t.request.Method) && t.upload == nil
	if !safe || errors.As(err, &untrusted) || failures >= maxRetries || t.request.Context().Err() != nil {
		return 0, false
	}
	pause := firstPause << failures
	pause -= rand.N(pause / 2)
	return pause, pause < time.Until(t.x.deadline) && t.x.retries.spend(t.route.Site.ID)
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
