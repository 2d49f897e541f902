package auth

import (
	"context"
	"crypto/rand"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/metrics"
)

// watch forwards a login whatever the policy says, and reports what it said.
// Failures are recorded all the same, since Keystone has counted them.
func (v *visit) watch(ctx context.Context) (*keystone.Answer, error) {
	try := Try{ID: rand.Text(), Spelling: v.login.Spelling, Scope: v.login.circumstances(), Client: v.login.Client, Probed: true}
	ruled, _ := v.begin(ctx, &try) // nothing may stop the login
	if ruled.Verdict == Refuse || ruled.Verdict == NoBudget || ruled.Verdict == TooManyGuesses {
		v.metrics.WouldRefuse.WithLabelValues(metrics.ReasonLockout).Inc()
		outcome := metrics.LoginHeld
		if ruled.Verdict == Refuse {
			outcome = metrics.LoginRepeated
		}
		v.audit.note(v.login, "would be "+outcome)
	}
	request := v.login.asWritten()
	request.Header = v.login.original
	if v.key == "" {
		return v.send(ctx, request)
	}
	if try.Password == "" {
		var err error
		if try.Password, err = v.hasher.hash(ctx, v.key, v.login.password); err != nil {
			return nil, err
		}
	}
	return v.fly(ctx, try, ruled.began, request, false)
}
