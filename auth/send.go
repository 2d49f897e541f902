package auth

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/transport"
)

// proofInFlight is a password on its way. Other logins with the same credential may wait for it.
type proofInFlight struct {
	done    chan struct{}
	answer  *keystone.Answer
	err     error
	outcome lockout.Outcome
}

// sendPassword sends a stored attempt and records the answer, even if the client hangs up.
func (f *flow) sendPassword(ctx context.Context, s step, try lockout.Try, ruled ruling) *proofInFlight {
	g := f.guard
	g.sending.RLock()
	defer g.sending.RUnlock()
	ctx = context.WithoutCancel(ctx)
	proof := &proofInFlight{done: make(chan struct{})}
	defer close(proof.done)
	if s.shared {
		g.proofs.Store(f.credential, proof)
		defer g.proofs.CompareAndDelete(f.credential, proof)
	}

	sent := time.Now()
	proof.answer, proof.err = f.sendUnderLease(ctx, s.request, try.ID)
	var grant keystone.Grant
	if !errors.Is(proof.err, transport.ErrUnsent) {
		proof.outcome, grant = lockout.Judge(f.login.Call, proof.answer)
	}
	g.records.note(ctx, f.key, func(r *lockout.Record, now time.Time) {
		f.policy.Settle(r, try, proof.outcome, now)
		if proof.outcome == lockout.Accepted {
			f.policy.Accept(r, try, grant.User, ruled.stamp, now)
		}
	})

	switch proof.outcome {
	case lockout.Accepted:
		f.login.confirmed.Store(true)
		g.probes.noteAnswer(ruled.domain)
		g.regulars.Set(regular{try.Client.Address, try.Spelling}, grant.User)
		if s.shared {
			g.witnesses.keep(f.credential, try.Password, proof.answer, grant)
		}
		f.linkID(ctx, try, grant.User, sent)
	case lockout.Lost:
		g.probes.noteLoss(ruled.domain)
	case lockout.Refused:
		if !try.FollowUp {
			g.audit.noteRefusal(f.login)
			g.witnesses.forgetIfRevoked(ctx, f.client(), ruled.user.ID, try.Password)
		}
	}
	return proof
}

// sendUnderLease shows other processes, while it waits, that the attempt's sender is alive.
func (f *flow) sendUnderLease(ctx context.Context, request keystone.Request, attempt string) (*keystone.Answer, error) {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	renewing.Go(func() {
		for sleep(ctx, lockout.LeaseTime/4) == nil {
			// If the lease lapses, the attempt counts as lost until its answer is recorded.
			_ = f.guard.records.apply(ctx, f.key, func(r *lockout.Record, now time.Time, _ bool) { r.Renew(attempt, now) })
		}
	})
	request.Once = true
	return f.send(ctx, request)
}

// linkID makes a user's id lead to the record of its name.
func (f *flow) linkID(ctx context.Context, try lockout.Try, who keystone.Entity, sent time.Time) {
	key := f.key
	if byName := keystone.SpellingOf(who).Key(); byName != key && try.Spelling.Name == "" && who.Name != "" {
		key = byName
		try.Password, _ = f.guard.hasher.hash(ctx, f.hashQueue(), key, f.login.Password) // ctx is never done
		f.guard.records.note(ctx, key, func(r *lockout.Record, now time.Time) {
			f.policy.Accept(r, try, who, f.policy.StampAt(r, now.Add(-time.Since(sent)), now), now)
		})
	}
	f.guard.alias(ctx, who, key, sent)
}

// alias hands an id's record over to another, after a request sent at the given time has zeroed the user's count.
func (g *Guard) alias(ctx context.Context, who keystone.Entity, key string, sent time.Time) {
	byID := keystone.Spelling{ID: who.ID}.Key()
	if byID == key {
		return
	}
	var carried []lockout.Attempt
	// On a failure the next login links them.
	_ = g.records.apply(ctx, byID, func(r *lockout.Record, now time.Time, _ bool) {
		carried = g.settings.Load().policy.HandOver(r, key, now)
	})
	if len(carried) > 0 {
		g.records.note(ctx, key, func(r *lockout.Record, now time.Time) { r.Carry(carried, now.Add(-time.Since(sent)), now) })
	}
}
