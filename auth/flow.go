package auth

import (
	"context"
	"strconv"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/backoff"
)

const (
	// AnswerTime is how long Keystone gets to answer a password before the answer counts as lost.
	// It includes the wait for a free connection.
	AnswerTime = 3 * time.Minute
	// queueTime is how long a login may wait behind the others of its account.
	queueTime = AnswerTime + 10*time.Second
	// limitWindow covers the usual window of a cloud's limit on logins.
	limitWindow = 65 * time.Second
)

var throttlePauses = backoff.Exponential{First: time.Second, Max: 8 * time.Second}

// A step does one thing for a login, and returns the next step, or nil at the end. They are in steps.go.
type step func(context.Context) step

// form is how a password is sent.
type form int

const (
	// ownProof is the client's own request, whose 401 refuses the password in that scope.
	ownProof form = iota
	// unscopedProof is the password alone. It serves every login with the same credential.
	unscopedProof
	// followUp is the client's own request, whose 401 refuses nothing.
	followUp
)

// flow is one password login's way through the guard.
type flow struct {
	guard *Guard
	*settings
	login    *Login
	keystone keystone.Send
	arrived  time.Time
	// credential stands for the exact spelling and password, and for what a server before Keystone may take as another factor.
	credential digest

	// What admit finds.
	cloud    *cloudView
	key      string // of the record
	password lockout.Hash

	// What the next try is made of.
	form form
	// release is used up by the first password that Keystone may have checked.
	release      lockout.Release
	witness      *witness
	revoked      lockout.Hash
	canary       lockout.Canary
	maySkipProof bool

	// The latest try, and what came of it.
	try   lockout.Try
	ruled ruling
	sent  *sentPassword

	// What follows an unscoped proof: nothing, a trade, or else a follow-up.
	proofIsAll, mayTrade bool
	scopeRefused         bool
	polls, throttles     int

	answer *keystone.Answer
	err    error
}

func (g *Guard) newFlow(l *Login, send keystone.Send) *flow {
	s := l.Spelling
	f := &flow{
		guard: g, settings: g.settings.Load(), login: l, keystone: send, arrived: time.Now(), key: s.Key(), release: l.Release,
		credential: g.hasher.digest(s.ID, s.Name, s.DomainID, s.DomainName, l.Password, l.Header.Get("Authorization"), l.Header.Get("Cookie")),
	}
	f.form = f.proofForm()
	switch {
	case l.HasSecondFactor():
		f.form = followUp // some clouds refuse a right password that comes without its passcode
	case f.form == unscopedProof:
		f.mayTrade, f.maySkipProof, f.witness = true, true, g.witnesses.of(f.credential)
	}
	return f
}

func (f *flow) proofForm() form {
	if f.login.Kind == keystone.LoginV3 && f.unscoped {
		return unscopedProof
	}
	return ownProof
}

// run takes the steps. Only send lets the password leave, and a login that no step has answered is held.
func (f *flow) run(ctx context.Context) (*keystone.Answer, error) {
	for next := step(f.admit); next != nil; {
		next = next(ctx)
	}
	if f.answer == nil && f.err == nil {
		return nil, heldError(f.login, f.ruled)
	}
	return f.answer, f.err
}

// finish is the last step's result.
func (f *flow) finish(answer *keystone.Answer, err error) step {
	f.answer, f.err = answer, err
	return nil
}

// after goes on with next after a pause, unless the client leaves or has queued for too long.
func (f *flow) after(ctx context.Context, pause time.Duration, next step) step {
	if time.Since(f.arrived) > queueTime {
		return f.finish(nil, errQueued(f.login))
	}
	if err := sleep(ctx, pause); err != nil {
		return f.finish(nil, err)
	}
	return next
}

// outwait sits out a 429, and reports whether there was the time. The first may
// take a whole window, since the proxy's own second request may be what caused it.
func (f *flow) outwait(ctx context.Context, throttled *keystone.Answer) bool {
	pause := throttlePauses.Pause(f.throttles)
	if seconds, err := strconv.ParseUint(throttled.Header.Get("Retry-After"), 10, 31); err == nil && seconds > 0 {
		pause = time.Duration(seconds) * time.Second
	}
	allowed := f.maxWait
	if f.throttles == 0 && f.maxWait > 0 {
		allowed = max(allowed, limitWindow)
	}
	f.throttles++
	return time.Since(f.arrived)+pause <= allowed && sleep(ctx, pause) == nil
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
