package auth

import (
	"context"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// Observe is Login for observe mode. It forwards every login as it came, and reports what
// Login would have done. Failures are recorded all the same, since Keystone has counted them.
func (g *Guard) Observe(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	forward := g.observeWithoutPassword
	if l.HasPassword {
		forward = g.observePassword
	}
	answer, err := forward(ctx, l, send)
	g.learnURLs(ctx, answer)
	g.metrics.Logins.WithLabelValues(outcomeLabel(answer, err)).Inc()
	return answer, err
}

func (g *Guard) observeWithoutPassword(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	key := g.failureKey(l)
	if g.failures.recent(key) != nil {
		g.audit.note(l, "would be "+metrics.LoginRepeated)
	}
	answer, err := send(ctx, l.Untouched())
	g.failures.note(key, answer)
	return answer, err
}

func (g *Guard) observePassword(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	f := g.newFlow(l, send)
	f.form, f.release, f.canary = ownProof, lockout.NoRelease, lockout.CanaryAnswered
	f.witness, f.maySkipProof = nil, false
	f.ruled = f.locate(ctx)
	if f.hashPassword(ctx) != nil {
		return send(ctx, l.Untouched())
	}
	f.try = f.newTry()
	f.ruled = f.begin(ctx, f.try)
	switch ruled := f.ruled; {
	case ruled.Holds(lockout.AlreadyRefused):
		g.wouldRefuse(l, metrics.LoginRepeated)
	case ruled.Holds(lockout.NoBudget), ruled.Holds(lockout.TooManyGuesses), ruled.Holds(lockout.Paused):
		g.wouldRefuse(l, metrics.LoginHeld)
	}
	sent := f.sendPassword(ctx, l.Untouched())
	return sent.answer, sent.err
}

func (g *Guard) wouldRefuse(l *Login, outcome string) {
	g.metrics.WouldRefuse.WithLabelValues(apierror.ReasonLockout).Inc()
	g.audit.note(l, "would be "+outcome)
}
