package auth

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

// shortPause is the longest that a login sits out a pause after a lost answer, or a
// probe when it has a witness to fall back on.
const shortPause = 5 * time.Second

// step is a request that holds the password.
type step struct {
	request  keystone.Request
	scope    string
	followUp bool
	maySkip  bool
	// shared is an unscoped proof, which serves every login with the same credential.
	shared bool
}

// result is what came of a step. Only Go and Trade have an answer.
type result struct {
	verdict lockout.Verdict
	outcome lockout.Outcome
	answer  *keystone.Answer
}

func (r result) token() string { return r.answer.Header.Get(keystone.SubjectTokenHeader) }

// attempt does as the policy says, until the step is answered or refused.
func (f *flow) attempt(ctx context.Context, s step) (result, error) {
	try := f.newTry(s)
	if s.followUp && f.proved {
		try.Probe = lockout.ProbeAnswered
	}
	for polls := 0; ; polls++ {
		try.ID, try.Release = rand.Text(), f.release
		try.Witness, try.Reuse = f.witness.isUsable(), f.witness.isWithin(f.settings.login.Reuse)
		ruled, err := f.begin(ctx, &try)
		if err != nil {
			return result{}, err
		}
		try.Probe = lockout.NotProbed

		var sent *proofInFlight
		switch {
		case ruled.Verdict == lockout.Go:
			sent = f.sendPassword(ctx, s, try, ruled)
		case ruled.Verdict == lockout.Wait:
			sent, err = f.awaitProof(ctx, s, polls)
		case ruled.Verdict == lockout.Trade:
			if traded, err := f.tradeWitness(ctx); !isTurnedDown(traded.answer) {
				return traded, err
			}
		case ruled.Verdict == lockout.ProveFirst, ruled.Verdict == lockout.SkipProof:
			return result{verdict: ruled.Verdict}, nil
		case ruled.Verdict == lockout.ProbeFirst:
			try.Probe, err = f.probe(ctx, ruled.domain)
		case ruled.Verdict == lockout.Paused && ruled.Until.Sub(ruled.now) <= shortPause:
			err = sleep(ctx, ruled.Until.Sub(ruled.now))
		case ruled.AskWitness && try.Revoked == "":
			try.Revoked = f.guard.witnesses.revoked(ctx, f.client(), ruled.user.ID)
			if try.Revoked == "" {
				err = refusal(f.login, ruled)
			}
		default:
			err = refusal(f.login, ruled)
		}
		if err != nil {
			return result{}, err
		}
		if sent == nil {
			continue
		}
		if final, done, err := f.conclude(ctx, try, sent); done {
			return final, err
		}
	}
}

func (f *flow) newTry(s step) lockout.Try {
	return lockout.Try{
		Spelling: f.login.Spelling, Client: f.login.Client, Release: f.release, Loopback: f.loopback,
		Scope: s.scope, FollowUp: s.followUp, MaySkipProof: s.maySkip,
	}
}

func (f *flow) client() keystone.Client { return keystone.Client{Send: f.send, Header: f.login.Header} }

// conclude turns Keystone's answer to the password into the step's result, unless it is worth another try.
func (f *flow) conclude(ctx context.Context, try lockout.Try, sent *proofInFlight) (final result, done bool, err error) {
	if sent.outcome != lockout.Unchecked && sent.outcome != lockout.Throttled {
		f.release = lockout.NoRelease
	}
	f.proved = sent.outcome == lockout.Accepted
	if (sent.outcome == lockout.Lost || sent.outcome == lockout.Throttled) && f.mayTrade(ctx, try) {
		if traded, err := f.tradeWitness(ctx); !isTurnedDown(traded.answer) {
			return traded, true, err
		}
	}
	if sent.outcome == lockout.Throttled && f.outwait(ctx, sent.answer) {
		return result{}, false, nil
	}
	return result{verdict: lockout.Go, outcome: sent.outcome, answer: sent.answer}, true, sent.err
}

// awaitProof returns an identical proof once it is answered, or nil when it is time to ask again.
func (f *flow) awaitProof(ctx context.Context, s step, polls int) (*proofInFlight, error) {
	found, inFlight := f.guard.proofs.Load(f.credential)
	if !inFlight || !s.shared || f.release != lockout.NoRelease {
		return nil, f.pause(ctx, polls)
	}
	proof := found.(*proofInFlight)
	select {
	case <-proof.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if proof.outcome == lockout.Refused {
		return nil, nil // asking again puts this client on the record
	}
	return proof, nil
}

func (f *flow) mayTrade(ctx context.Context, try lockout.Try) bool {
	ruled := f.ask(ctx, func(r *lockout.Record, _ time.Time, _ bool) lockout.Decision {
		if r.MayTrade(try) {
			return lockout.Decision{Verdict: lockout.Trade}
		}
		return lockout.Decision{Verdict: lockout.Unavailable}
	})
	return ruled.Verdict == lockout.Trade
}

// tradeWitness tries the witness, which a login does only once.
func (f *flow) tradeWitness(ctx context.Context) (result, error) {
	token := f.witness.token
	f.witness = nil
	answer, err := f.trade(ctx, token)
	return result{verdict: lockout.Trade, answer: answer}, err
}
