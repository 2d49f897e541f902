package auth

import (
	"context"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/backoff"
)

// shortPause is the longest that a login sits out a pause after a lost answer, or a
// canary when it has a witness to fall back on.
const shortPause = 5 * time.Second

// pollPauses part a waiting login's looks at a record, which another process may change.
var pollPauses = backoff.Exponential{First: 20 * time.Millisecond, Max: 250 * time.Millisecond}

// admit finds the login's record and, if any password may be compared, hashes this one.
func (f *flow) admit(ctx context.Context) step {
	f.ruled = f.locate(ctx)
	switch f.ruled.Action {
	case lockout.Send:
		if err := f.hashPassword(ctx); err != nil {
			return f.finish(nil, err)
		}
		return f.decide
	case lockout.Wait:
		return f.poll(ctx, f.admit)
	}
	return f.hold
}

// decide asks the policy. On Send, the attempt is in the store.
func (f *flow) decide(ctx context.Context) step {
	f.try = f.newTry()
	f.ruled = f.begin(ctx, f.try)
	if f.ruled.alias != "" { // the id has just been linked to a name, whose record has another salt
		return f.admit
	}
	switch f.ruled.Action {
	case lockout.Send:
		return f.recheck
	case lockout.Trade:
		return f.tradeWitness(ctx, f.decide)
	case lockout.Wait:
		return f.wait
	case lockout.CanaryFirst:
		return f.sendCanary
	case lockout.ProveFirst:
		f.form = f.proofForm()
		return f.after(ctx, 0, f.decide)
	case lockout.SkipProof:
		f.form, f.maySkipProof = followUp, false
		return f.decide
	}
	return f.hold
}

// recheck takes the stored attempt back if another was stored meanwhile at one of the Keystone's other URLs.
func (f *flow) recheck(ctx context.Context) step {
	current, err := f.readElsewhere(ctx)
	if err == nil && !lockout.Overtaken(f.ruled.elsewhere, current) {
		return f.send
	}
	f.guard.records.note(ctx, f.key, f.takeBack(f.try))
	return f.wait
}

// send sends the password, once.
func (f *flow) send(ctx context.Context) step {
	request := f.login.AsWritten()
	if f.form == unscopedProof {
		request = f.login.Unscoped()
	}
	f.sent = f.sendPassword(ctx, request)
	return f.conclude
}

// wait shares the same proof, if that is on its way from this process. Else it asks again soon.
func (f *flow) wait(ctx context.Context) step {
	f.canary = lockout.NoCanary
	found, inFlight := f.guard.proofs.Load(f.credential)
	if !inFlight || f.form != unscopedProof || f.release != lockout.NoRelease {
		return f.poll(ctx, f.decide)
	}
	f.sent = found.(*sentPassword)
	select {
	case <-f.sent.done:
	case <-ctx.Done():
		return f.finish(nil, ctx.Err())
	}
	if f.sent.outcome == lockout.Refused {
		return f.decide // which puts this client on the record
	}
	return f.conclude
}

func (f *flow) poll(ctx context.Context, next step) step {
	f.polls++
	return f.after(ctx, pollPauses.Jittered(f.polls-1), next)
}

// conclude acts on what became of the password.
func (f *flow) conclude(ctx context.Context) step {
	outcome := f.sent.outcome
	if outcome != lockout.Unchecked && outcome != lockout.Throttled {
		f.release = lockout.NoRelease
	}
	switch {
	case f.proofIsAll:
	case (outcome == lockout.Lost || outcome == lockout.Throttled) && f.witnessMayServe(ctx):
		return f.tradeWitness(ctx, f.conclude)
	case outcome == lockout.Throttled && f.outwait(ctx, f.sent.answer):
		return f.decide
	case outcome == lockout.Accepted && f.form == unscopedProof:
		return f.issue
	case outcome == lockout.Unchecked && f.form == unscopedProof && f.sent.err == nil: // this cloud has no unscoped login
		f.form, f.maySkipProof, f.witness = ownProof, false, nil
		return f.decide
	case outcome == lockout.Refused && f.form == followUp && f.scopeRefused:
		return f.finish(nil, wrongScope(f.login, f.sent.answer))
	}
	return f.finish(f.sent.answer, f.sent.err)
}

// issue gets the token that the client asked for, now that its password is proven.
func (f *flow) issue(ctx context.Context) step {
	if token := f.sent.answer.Header.Get(keystone.SubjectTokenHeader); f.mayTrade && token != "" {
		traded, err := f.trade(ctx, token)
		if !isTurnedDown(traded) {
			return f.finish(traded, err)
		}
		f.mayTrade, f.scopeRefused = false, traded.Status == http.StatusUnauthorized
	}
	// Nobody gets past a second factor, or a refused trade, on a shared proof. But that is as good as a canary.
	f.form, f.maySkipProof, f.witness, f.canary = followUp, false, nil, lockout.CanaryAnswered
	return f.decide
}

// hold ends the login with the guard's own answer, unless the hold is about to end.
func (f *flow) hold(ctx context.Context) step {
	if pause := f.ruled.wait(); f.ruled.Holds(lockout.Paused) && pause <= shortPause {
		f.canary = lockout.NoCanary
		return f.after(ctx, pause, f.decide)
	}
	if f.ruled.AskWitness && f.revoked == "" {
		if f.revoked = f.guard.witnesses.revoked(ctx, f.tokenIsRejected, f.ruled.user.ID); f.revoked != "" {
			return f.decide
		}
	}
	return f.finish(nil, heldError(f.login, f.ruled))
}
