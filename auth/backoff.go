package auth

import (
	"context"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/metrics"
)

// A login with no password cannot lock an account, so its failure is only
// replayed for a short while, which doubles while the client keeps failing.
const (
	firstBackOff    = 2 * time.Second
	maxBackOff      = 30 * time.Second
	maxFailureBytes = 4 << 20
)

type failure struct {
	answer  *keystone.Answer
	backOff time.Duration
	until   time.Time
}

func newFailures() *otter.Cache[digest, failure] {
	return otter.Must(&otter.Options[digest, failure]{
		MaximumWeight: maxFailureBytes,
		Weigher:       func(_ digest, f failure) uint32 { return uint32(min(len(f.answer.Body)+1024, maxFailureBytes)) },
	})
}

func (v *visit) withBackOff(ctx context.Context) (*keystone.Answer, error) {
	l := v.login
	// The key holds every secret, so that one client's failure is never another's.
	key := v.hasher.digest(l.Path, string(l.Body), l.Header.Get(authTokenHeader), l.Header.Get(receiptHeader),
		l.Header.Get("Authorization"), l.Header.Get("Cookie"))
	last, _ := v.failures.GetIfPresent(key)
	if time.Now().Before(last.until) {
		if v.replayed = !v.observe; v.replayed {
			return last.answer, nil
		}
		v.audit.note(l, "would be "+metrics.LoginRepeated)
	}
	answer, err := v.send(ctx, l.asWritten())
	if outcomeOf(answer, err) == Refused || err == nil && answer.Status == http.StatusNotFound {
		backOff := firstBackOff
		if time.Since(last.until) < maxBackOff {
			backOff = min(2*last.backOff, maxBackOff)
		}
		v.failures.Set(key, failure{answer, backOff, time.Now().Add(backOff)})
	}
	return answer, err
}
