package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

const (
	// refusalLife is how long a refusal that costs nothing any more outlives its last use.
	refusalLife = 24 * time.Hour
	// mergeFrom is how many old attempts of strangers a record keeps one by one.
	mergeFrom = 32
)

// sweep applies what time alone changes.
func (p Policy) sweep(r *Record, now time.Time) {
	forget := p.ForgetAfter > 0
	recent := func(a Attempt) bool { return a.inFlight() || now.Sub(a.At) < p.ForgetAfter }
	for _, each := range r.all() {
		each.catchUp(now)
		forget = forget && !slices.ContainsFunc(each.Attempts, recent)
	}
	if forget {
		r.Attempts, r.Elsewhere = nil, nil
	}
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool {
		user := r.user(a.Spelling)
		return user != nil && !a.Merged && a.endedBefore(user.Reset)
	})
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return now.Sub(guess.At) >= p.Duration })
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool {
		user := r.user(refusal.Spelling)
		acceptedSince := user != nil && refusal.Scope == "" && user.Proven == refusal.Password && refusal.At.Before(user.Reset)
		costly := slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.Password == refusal.Password })
		return acceptedSince || !costly && now.Sub(refusal.lastUsed()) > p.Duration+refusalLife
	})
	p.mergeStrangers(r, now)
}

// catchUp ends the attempts whose sender has died, and those that Keystone can no longer check.
func (r *Record) catchUp(now time.Time) {
	r.fillIn()
	r.followClockBack(now)
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if a.inFlight() && now.After(a.AliveUntil) {
			a.At, a.Ended, a.Lost, a.Pending = a.AliveUntil, r.Tick(a.AliveUntil), true, true
			a.AliveUntil = time.Time{}
		}
		if settled := a.At.Add(LateTime); a.Pending && !now.Before(settled) {
			a.Ended, a.Settled, a.Pending = r.Tick(settled), settled, false
		}
	}
}

// fillIn completes a record of the first release, which kept stamps alone.
func (r *Record) fillIn() {
	for i, a := range r.Attempts {
		if !a.inFlight() && a.At.IsZero() {
			r.Attempts[i].At, r.Attempts[i].Pending = a.Ended, a.Lost
		}
	}
	for i, user := range r.Users {
		if user.Offered.IsZero() {
			r.Users[i].Offered = user.Reset
		}
	}
}

// followClockBack keeps a clock that was ahead for a while from making holds longer.
func (r *Record) followClockBack(now time.Time) {
	r.Throttled = earlier(r.Throttled, now)
	for i, a := range r.Attempts {
		r.Attempts[i].At, r.Attempts[i].Settled = earlier(a.At, now), earlier(a.Settled, now)
		r.Attempts[i].AliveUntil = earlier(a.AliveUntil, now.Add(HeartbeatTimeout))
	}
	for i, refusal := range r.Refusals {
		r.Refusals[i].At = earlier(refusal.At, now)
	}
	for i, guess := range r.Guesses {
		r.Guesses[i].At = earlier(guess.At, now)
	}
	for i, user := range r.Users {
		r.Users[i].Offered, r.Users[i].Accepted = earlier(user.Offered, now), earlier(user.Accepted, now)
	}
	r.Waivers = slices.DeleteFunc(r.Waivers, func(w Waiver) bool { return w.At.After(now) })
}

func (refusal *Refusal) lastUsed() time.Time {
	if n := len(refusal.Senders); n > 0 {
		return later(refusal.At, refusal.Senders[n-1].LastSeen)
	}
	return refusal.At
}

// mergeStrangers bounds a record without forgetting. Any made-up domain may be a
// real one, so its attempts must stay. But attempts in different domains are on
// different accounts, so one attempt that counts against every account without
// a login on record can stand for them all.
func (p Policy) mergeStrangers(r *Record, now time.Time) {
	if len(r.Attempts) <= mergeFrom || slices.ContainsFunc(r.Attempts, Attempt.inFlight) {
		return
	}
	var apart []Attempt
	for _, a := range r.Attempts {
		old := !a.Merged && !a.Pending && now.Sub(a.At) >= p.Duration
		if !old || slices.ContainsFunc(r.Users, func(u User) bool { return r.countsAgainst(a, u.byID()) }) {
			continue
		}
		if !slices.ContainsFunc(apart, func(other Attempt) bool { return r.maybeSame(a.Spelling, other.Spelling) }) {
			apart = append(apart, a)
		}
	}
	if len(apart) < mergeFrom {
		return
	}
	merged := Attempt{ID: apart[0].ID, Spelling: keystone.Spelling{Name: "*"}, Merged: true}
	for _, a := range apart {
		merged.Ended, merged.At = later(merged.Ended, a.Ended), later(merged.At, a.At)
		r.dropAttempt(a.ID)
	}
	r.Attempts = append(r.Attempts, merged)
}
