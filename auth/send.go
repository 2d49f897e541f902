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

// sentPassword is a password on its way, and then its answer. Other logins with the same credential may wait for it.
type sentPassword struct {
	done    chan struct{}
	answer  *keystone.Answer
	err     error
	outcome lockout.Outcome
}

// sendPassword sends the latest try and records the answer, even if the client hangs up.
func (f *flow) sendPassword(ctx context.Context, request keystone.Request) *sentPassword {
	g, try, began := f.guard, f.try, f.ruled.Decision
	g.sending.RLock()
	defer g.sending.RUnlock()
	ctx = context.WithoutCancel(ctx)
	sent := &sentPassword{done: make(chan struct{}), outcome: lockout.Unchecked}
	defer close(sent.done)
	if f.form == unscopedProof {
		g.proofs.Store(f.credential, sent)
		defer g.proofs.CompareAndDelete(f.credential, sent)
	}

	left := time.Now()
	sent.answer, sent.err = f.sendWithHeartbeat(ctx, request)
	var grant keystone.Grant
	if !errors.Is(sent.err, transport.ErrUnsent) {
		sent.outcome, grant = lockout.Judge(f.login.Call, sent.answer)
	}
	g.records.note(ctx, f.key, func(r *lockout.Record, now time.Time) {
		r.Settle(try, sent.outcome, now)
		if sent.outcome == lockout.Accepted {
			r.Accept(try, grant.User, began, now)
		}
	})

	switch sent.outcome {
	case lockout.Accepted:
		f.login.confirmed.Store(true)
		g.regulars.Set(regular{try.Client.Address, try.Spelling}, grant.User)
		if f.form == unscopedProof {
			g.witnesses.keep(f.credential, try.Password, sent.answer, grant)
		}
		f.linkID(ctx, grant.User, left)
	case lockout.Expired: // Keystone would still trade the witness
		g.witnesses.byCredential.Delete(f.credential)
	case lockout.Refused:
		if !try.FollowUp {
			g.audit.noteRefusal(f.login)
			g.witnesses.forgetIfRevoked(ctx, f.tokenIsRejected, f.ruled.user.ID, try.Password)
		}
	}
	return sent
}

// sendWithHeartbeat shows other processes, while it waits, that the attempt's sender is alive.
func (f *flow) sendWithHeartbeat(ctx context.Context, request keystone.Request) (*keystone.Answer, error) {
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	ctx, cancel := context.WithTimeout(ctx, AnswerTime)
	defer cancel()
	heartbeat.Go(func() {
		for sleep(ctx, lockout.HeartbeatTimeout/4) == nil {
			// If this fails, the attempt counts as lost until its answer is recorded.
			_ = f.guard.records.apply(ctx, f.key, func(r *lockout.Record, now time.Time, _ bool) { r.KeepAlive(f.try.ID, now) })
		}
	})
	request.Once = true
	return f.keystone(ctx, request)
}

// linkID makes a user's id lead to the record of its name.
func (f *flow) linkID(ctx context.Context, who keystone.Entity, sent time.Time) {
	key, try := f.key, f.try
	if byName := keystone.SpellingOf(who).Key(); byName != key && try.Spelling.Name == "" && who.Name != "" {
		key = byName
		try.Password, _ = f.guard.hasher.hash(ctx, f.hashQueue(), key, f.login.Password) // ctx is never done
		f.guard.records.note(ctx, key, func(r *lockout.Record, now time.Time) {
			r.Accept(try, who, lockout.Decision{Stamp: r.StampAt(now.Add(-time.Since(sent)), now)}, now)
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
		carried = r.HandOver(key, now)
	})
	if len(carried) > 0 {
		g.records.note(ctx, key, func(r *lockout.Record, now time.Time) { r.Carry(carried, now.Add(-time.Since(sent)), now) })
	}
}
