package auth

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

// sendCanary sees that Keystone answers a login like this one. Its headers may be what
// makes it fail, so only logins with the same credential share it.
func (f *flow) sendCanary(ctx context.Context) step {
	request, send := f.login.Canary(f.ruled.domain), f.keystone
	answered := f.guard.canaries.DoChan(string(f.credential[:]), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), AnswerTime)
		defer cancel()
		return send(ctx, request)
	})
	var giveUp <-chan time.Time
	if f.witness.isUsable() {
		giveUp = time.After(shortPause)
	}
	var answer *keystone.Answer
	select {
	case result := <-answered:
		answer = result.Val.(*keystone.Answer)
	case <-giveUp:
	case <-ctx.Done():
		return f.finish(nil, ctx.Err())
	}
	if answer != nil && answer.Throttled() && !f.witness.isUsable() && f.outwait(ctx, answer) {
		return f.decide
	}
	f.canary = lockout.JudgeCanary(answer)
	return f.decide
}
