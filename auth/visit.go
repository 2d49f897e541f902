package auth

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// pollTime is how often a waiting login looks again at a record that another process may change.
const pollTime = 40 * time.Millisecond

// visit is one login's way through the guard.
type visit struct {
	*Guard
	*settings
	login    *Login
	send     keystone.Send
	deadline time.Time

	key      string // of its record
	probed   bool
	replayed bool // answered with an earlier failure
}

// credential stands for the exact spelling and password, and for what a server before Keystone may take as another factor.
func (v *visit) credential() digest {
	s := v.login.Spelling
	return v.hasher.digest(s.ID, s.Name, s.DomainID, s.DomainName, v.login.password,
		v.login.Header.Get("Authorization"), v.login.Header.Get("Cookie"))
}

// attempt sends a request that holds the password as soon as the policy allows.
// If shared, the answer to an identical attempt that is under way does as well.
func (v *visit) attempt(ctx context.Context, step Step, request keystone.Request, scope string, shared bool) (*keystone.Answer, error) {
	v.probed = v.probed || step == FollowUp // its proof has just been answered
	for {
		if err := v.dispelDoubt(ctx); err != nil {
			return nil, err
		}
		try := Try{ID: rand.Text(), Step: step, Spelling: v.login.Spelling, Scope: scope, Client: v.login.Client, Probed: v.probed}
		ruled, err := v.begin(ctx, &try)
		if err != nil {
			return nil, err
		}
		switch ruled.Verdict {
		case Go:
			if step == Reuse {
				return nil, nil
			}
			return v.fly(ctx, try, ruled.began, request, shared)
		case ProveAgain:
			return nil, errProveAgain
		case ProbeFirst:
			v.probed, err = true, v.probe(ctx, ruled.domain)
		case Wait:
			var landed *flight
			// Only a login that was admitted, and so has had its password hashed, may share.
			if landed, err = v.wait(ctx, shared && try.Password != ""); landed != nil && outcomeOf(landed.answer, landed.err) != Refused {
				return landed.answer, landed.err
			}
		default:
			err = ruled.refusal()
		}
		if err != nil {
			return nil, err
		}
	}
}

// ruling is a Decision, and the record's view of when it was made.
type ruling struct {
	Decision
	began, now time.Time
	domain     keystone.Domain
	offline    bool
	storeErr   error
}

// begin finds the login's record, hashes its password and asks the policy.
func (v *visit) begin(ctx context.Context, try *Try) (ruled ruling, err error) {
	if v.ledger.young(ctx) {
		return ruling{Decision: Decision{Verdict: Wait}}, nil
	}
	ask := func(decide func(*Record, time.Time, bool) Decision) (alias string) {
		ruled = ruling{Decision: Decision{Verdict: Wait}} // stands if the id has just been linked
		err := v.ledger.apply(ctx, v.key, func(r *Record, now time.Time, offline bool) {
			if alias = r.Alias; alias == "" {
				ruled.Decision = decide(r, now, offline)
				ruled.began, ruled.now, ruled.offline, ruled.domain = r.Stamp, now, offline, r.domain(try.Spelling)
			}
		})
		if ruled.storeErr = err; err != nil {
			v.audit.storeFailed(err)
			if !ruled.offline {
				ruled.Decision = Decision{Verdict: Unavailable} // whatever was decided was not stored
			}
		}
		return alias
	}
	admit := func(r *Record, now time.Time, _ bool) Decision {
		return v.Admit(r, try.Spelling, try.Client.Address, now)
	}
	v.key = try.Spelling.key()
	if alias := ask(admit); alias != "" {
		v.key = alias
		ask(admit)
	}
	if ruled.Verdict != Go {
		return ruled, nil
	}
	queued, cancel := context.WithDeadline(ctx, v.deadline)
	defer cancel()
	if try.Password, err = v.hasher.hash(queued, v.key, v.login.password); err != nil {
		if ctx.Err() == nil {
			err = errQueued()
		}
		return ruled, err
	}
	_, seenAccepted := v.accepted.GetIfPresent(v.credential())
	ask(func(r *Record, now time.Time, offline bool) Decision {
		try.Barred = offline && !seenAccepted
		return v.Begin(r, *try, now)
	})
	return ruled, nil
}

// wait returns an identical proof once it has landed, or nil when it is time to ask again.
func (v *visit) wait(ctx context.Context, shared bool) (*flight, error) {
	if time.Now().After(v.deadline) {
		return nil, errQueued()
	}
	under, pause := &flight{}, pollTime
	if found, ok := v.flights.Load(v.credential()); ok && shared {
		under, pause = found.(*flight), time.Until(v.deadline)+pollTime
	}
	select {
	case <-under.done:
		return under, nil
	case <-time.After(pause):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
