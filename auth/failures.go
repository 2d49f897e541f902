package auth

import (
	"context"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/metrics"
)

const maxFailureBytes = 4 << 20

var replayTimes = backoff.Exponential{First: 2 * time.Second, Max: 30 * time.Second}

// failures has the refusals of logins with no password. Those cannot lock an
// account, so a refusal is only replayed for a while, which grows while the client keeps failing.
type failures struct {
	answers cache.Cache[digest, failure]
}

type failure struct {
	answer  *keystone.Answer
	earlier int
	until   time.Time
}

func newFailures() *failures {
	return &failures{cache.NewSized(maxFailureBytes, func(_ digest, f failure) int { return len(f.answer.Body) + 1024 })}
}

// recent returns the answer to replay, if any.
func (fs *failures) recent(key digest) *keystone.Answer {
	if last, _ := fs.answers.Get(key); time.Now().Before(last.until) {
		return last.answer
	}
	return nil
}

func (fs *failures) note(key digest, answer *keystone.Answer) {
	if answer == nil || answer.HasReceipt() || answer.Status != http.StatusUnauthorized && answer.Status != http.StatusNotFound {
		return
	}
	earlier := 0
	if last, _ := fs.answers.Get(key); time.Since(last.until) < replayTimes.Max {
		earlier = last.earlier + 1
	}
	fs.answers.Set(key, failure{answer, earlier, time.Now().Add(replayTimes.Pause(earlier))})
}

// failureKey covers every secret, so that one client's failure is never another's.
func (g *Guard) failureKey(l *Login) digest {
	return g.hasher.digest(l.Path, string(l.Body), l.Header.Get(keystone.AuthTokenHeader), l.Header.Get(keystone.ReceiptHeader),
		l.Header.Get("Authorization"), l.Header.Get("Cookie"))
}

func (g *Guard) loginWithoutPassword(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	key := g.failureKey(l)
	if answer := g.failures.recent(key); answer != nil {
		g.Reject(l, metrics.LoginRepeated)
		return answer, nil
	}
	answer, err := send(ctx, l.AsWritten())
	g.failures.note(key, answer)
	g.learnURLs(ctx, answer)
	g.metrics.Logins.WithLabelValues(outcomeLabel(answer, err)).Inc()
	return answer, err
}
