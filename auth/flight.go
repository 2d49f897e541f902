package auth

import (
	"context"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

const (
	// answerTime is how long Keystone gets to answer a password before the answer counts as lost.
	answerTime = 60 * time.Second
	renewTime  = leaseTime / 4
)

// flight is a proof that other logins with the same user and password may wait for.
type flight struct {
	done   chan struct{}
	answer *keystone.Answer
	err    error
}

// fly sends a stored attempt and records the answer, even if the client hangs up.
func (v *visit) fly(ctx context.Context, try Try, began time.Time, request keystone.Request, shared bool) (*keystone.Answer, error) {
	v.busy.RLock()
	defer v.busy.RUnlock()
	ctx = context.WithoutCancel(ctx)
	f := &flight{done: make(chan struct{})}
	if shared {
		credential := v.credential()
		v.flights.Store(credential, f)
		defer v.flights.CompareAndDelete(credential, f)
	}
	defer close(f.done)

	flying, land := context.WithTimeout(ctx, answerTime)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		v.renew(flying, try.ID)
	}()
	f.answer, f.err = v.send(flying, request)
	land()
	<-renewed
	v.settle(ctx, try, began, f.answer, outcomeOf(f.answer, f.err), shared)
	return f.answer, f.err
}

// renew shows other processes that an attempt's sender is alive.
func (v *visit) renew(ctx context.Context, id string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewTime):
			v.record(ctx, v.key, func(r *Record, now time.Time) { r.Renew(id, now) })
		}
	}
}

// record notes what has happened. If the store fails, the attempt stays spent there, which is safe.
func (g *Guard) record(ctx context.Context, key string, change func(*Record, time.Time)) {
	if err := g.ledger.apply(ctx, key, func(r *Record, now time.Time, _ bool) { change(r, now) }); err != nil {
		g.audit.storeFailed(err)
	}
}

func (v *visit) settle(ctx context.Context, try Try, began time.Time, answer *keystone.Answer, outcome Outcome, shared bool) {
	changing := v.login.ChangesPassword()
	var grant keystone.Grant
	confirmed := outcome == Accepted && !changing
	if confirmed {
		// A 200 from a maintenance page is not Keystone's word on a password.
		if grant, _ = keystone.ReadGrant(answer.Body); grant.User.ID == "" {
			outcome, confirmed = Lost, false
		}
	}
	if grant.Trustee != "" && grant.Trustee != grant.User.ID {
		grant.User = keystone.Entity{ID: grant.Trustee} // the token impersonates someone whose count has not moved
	}
	v.record(ctx, v.key, func(r *Record, now time.Time) {
		v.Settle(r, try, outcome, now)
		switch {
		case confirmed:
			r.Accept(try, grant.User, began)
		case outcome == Accepted && changing:
			r.Restart(r.entity(try.Spelling), time.Time{}) // see change
		}
	})
	switch {
	case confirmed:
		v.keepProof(answer, grant, shared)
		v.link(ctx, try, grant.User, began)
	case outcome == Lost:
		v.doubt.Store(true)
	case outcome == Refused && try.Step == Prove:
		v.log.Warn("Keystone refused a password", v.login.attributes()...)
		fallthrough
	case outcome == Accepted && changing:
		v.accepted.Invalidate(v.credential())
	}
}

// link makes a user's id lead to the record of its name.
func (v *visit) link(ctx context.Context, try Try, who keystone.Entity, began time.Time) {
	byName := spellingOf(who).key()
	if byName != v.key && try.Spelling.Name == "" && who.Name != "" {
		try.Password, _ = v.hasher.hash(ctx, byName, v.login.password) // ctx is never done
		v.record(ctx, byName, func(r *Record, _ time.Time) { r.Accept(try, who, began) })
	} else {
		byName = v.key
	}
	v.alias(ctx, who, byName)
}

// alias hands an id's record over to another.
func (g *Guard) alias(ctx context.Context, who keystone.Entity, key string) {
	byID := Spelling{ID: who.ID}.key()
	if byID == key {
		return
	}
	var carried []Attempt
	g.record(ctx, byID, func(r *Record, _ time.Time) {
		carried = r.Attempts
		*r = Record{Version: r.Version, Key: r.Key, Born: r.Born, Stamp: r.Stamp, Alias: key}
	})
	if len(carried) > 0 {
		g.record(ctx, key, func(r *Record, now time.Time) { r.Carry(carried, now) })
	}
}
