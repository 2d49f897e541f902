package auth

import (
	"context"
	"crypto/rand"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// Observer forwards every login as it came, and reports what the Guard would have done.
// Failures are recorded all the same, since Keystone has counted them.
type Observer struct{ Guard *Guard }

// Login forwards a login or a password change.
func (o Observer) Login(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	forward := o.withoutPassword
	if l.HasPassword {
		forward = o.withPassword
	}
	answer, err := forward(ctx, l, send)
	o.Guard.metrics.Logins.WithLabelValues(outcomeLabel(answer, err)).Inc()
	return answer, err
}

func (o Observer) withoutPassword(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	key := o.Guard.failureKey(l)
	if o.Guard.failures.recent(key) != nil {
		o.Guard.audit.note(l, "would be "+metrics.LoginRepeated)
	}
	answer, err := send(ctx, l.Untouched())
	o.Guard.failures.note(key, answer)
	return answer, err
}

func (o Observer) withPassword(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	f := o.Guard.newFlow(l, send)
	f.release = lockout.NoRelease
	f.askAdmit(ctx)
	if f.hashPassword(ctx) != nil {
		return send(ctx, l.Untouched())
	}
	asItCame := step{request: l.Untouched(), scope: l.Circumstances()}
	try := f.newTry(asItCame)
	try.ID, try.Probe = rand.Text(), lockout.ProbeAnswered
	ruled, _ := f.begin(ctx, &try) // nothing may stop the login
	switch ruled.Verdict {
	case lockout.Refuse:
		o.wouldRefuse(l, metrics.LoginRepeated)
	case lockout.NoBudget, lockout.TooManyGuesses, lockout.Paused:
		o.wouldRefuse(l, metrics.LoginHeld)
	}
	sent := f.sendPassword(ctx, asItCame, try, ruled)
	return sent.answer, sent.err
}

func (o Observer) wouldRefuse(l *Login, outcome string) {
	o.Guard.metrics.WouldRefuse.WithLabelValues(apierror.ReasonLockout).Inc()
	o.Guard.audit.note(l, "would be "+outcome)
}
