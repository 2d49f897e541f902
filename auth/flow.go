package auth

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/backoff"
)

const (
	// answerTime is how long Keystone gets to answer a password before the answer counts as lost.
	// It includes the wait for a free connection.
	answerTime = 3 * time.Minute
	// queueTime is how long a login may wait behind the others of its account.
	queueTime = answerTime + 10*time.Second
	// limitWindow covers the usual window of a cloud's limit on logins.
	limitWindow = 65 * time.Second
)

var throttlePauses = backoff.Exponential{First: time.Second, Max: 8 * time.Second}

// flow is one password login's way through the guard.
type flow struct {
	guard *Guard
	*settings
	login   *Login
	send    keystone.Send
	arrived time.Time
	// credential stands for the exact spelling and password, and for what a server before Keystone may take as another factor.
	credential digest

	key      string // of its record
	password lockout.Hash
	// release is used up by the first password that Keystone may have checked.
	release   lockout.Release
	witness   *witness
	throttles int
	// proved is set while its latest password was accepted, which is as good as a probe.
	proved bool
}

func (g *Guard) newFlow(l *Login, send keystone.Send) *flow {
	s := l.Spelling
	return &flow{
		guard: g, settings: g.settings.Load(), login: l, send: send, arrived: time.Now(), release: l.Release,
		credential: g.hasher.digest(s.ID, s.Name, s.DomainID, s.DomainName, l.Password, l.Header.Get("Authorization"), l.Header.Get("Cookie")),
	}
}

func (f *flow) run(ctx context.Context) (*keystone.Answer, error) {
	if err := f.admit(ctx); err != nil {
		return nil, err
	}
	if f.login.HasSecondFactor() {
		// Some clouds refuse a right password that comes without its passcode.
		if own, err := f.followUp(ctx); own.verdict != lockout.ProveFirst {
			return own.answer, err
		}
	}
	switch {
	case f.login.ChangesPassword():
		return f.changePassword(ctx)
	case f.login.Kind == keystone.LoginV3 && f.settings.login.Unscoped:
		return f.proveAndIssue(ctx)
	}
	return f.proveAsWritten(ctx)
}

// proveAndIssue proves the password alone, then gets the token that the client asked for.
func (f *flow) proveAndIssue(ctx context.Context) (*keystone.Answer, error) {
	mayTrade := f.login.PasswordOnly
	if mayTrade {
		f.witness = f.guard.witnesses.of(f.credential)
	}
	scopeRefused := false
	for maySkip := mayTrade; time.Since(f.arrived) < queueTime; maySkip = false {
		proof, err := f.prove(ctx, maySkip)
		switch {
		case err != nil:
			return nil, err
		case proof.verdict == lockout.SkipProof:
		case proof.verdict == lockout.Trade:
			return proof.answer, nil
		case proof.outcome == lockout.Unchecked: // this cloud has no unscoped login
			return f.proveAsWritten(ctx)
		case proof.outcome != lockout.Accepted:
			return proof.answer, nil
		case mayTrade && proof.token() != "":
			traded, err := f.trade(ctx, proof.token())
			if !isTurnedDown(traded) {
				return traded, err
			}
			mayTrade, scopeRefused = false, traded.Status == http.StatusUnauthorized
		}
		// Nobody gets past a second factor, or a refused trade, on a shared proof.
		f.witness = nil
		own, err := f.followUp(ctx)
		if scopeRefused && own.outcome == lockout.Refused {
			return nil, wrongScope(f.login, own.answer)
		}
		if own.verdict != lockout.ProveFirst {
			return own.answer, err
		}
	}
	return nil, errQueued(f.login)
}

func (f *flow) prove(ctx context.Context, maySkip bool) (result, error) {
	return f.attempt(ctx, step{request: f.login.Unscoped(), shared: true, maySkip: maySkip})
}

func (f *flow) followUp(ctx context.Context) (result, error) {
	return f.attempt(ctx, step{request: f.login.AsWritten(), followUp: true})
}

// proveAsWritten lets the client's own request be the proof.
func (f *flow) proveAsWritten(ctx context.Context) (*keystone.Answer, error) {
	own, err := f.attempt(ctx, step{request: f.login.AsWritten(), scope: f.login.Circumstances()})
	return own.answer, err
}

// changePassword forwards a change, and then proves the new password: Keystone
// zeroes the count on a change only if the old one had not expired.
func (f *flow) changePassword(ctx context.Context) (*keystone.Answer, error) {
	answer, err := f.proveAsWritten(ctx)
	if err == nil && answer.Succeeded() && f.login.Kind == keystone.ChangeV3 && f.settings.login.Unscoped {
		next := f.guard.newFlow(&Login{Login: f.login.WithNewPassword(), Client: f.login.Client}, f.send)
		if next.admit(ctx) == nil {
			_, _ = next.prove(ctx, false) // else the next login will
		}
	}
	return answer, err
}

// trade exchanges an unscoped token for the one that the client asked for.
func (f *flow) trade(ctx context.Context, token string) (*keystone.Answer, error) {
	request := f.login.Trade(token)
	request.Once = true // so that a 429 is seen here
	for {
		answer, err := f.send(ctx, request)
		if err != nil || !answer.Throttled() {
			return answer, err
		}
		f.guard.records.note(ctx, f.key, func(r *lockout.Record, now time.Time) { r.Throttled = now })
		if !f.outwait(ctx, answer) {
			return answer, nil
		}
	}
}

// isTurnedDown reports whether a trade was refused for its token or its scope.
func isTurnedDown(traded *keystone.Answer) bool {
	return traded != nil && traded.Status/100 == 4 && !traded.Throttled()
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
