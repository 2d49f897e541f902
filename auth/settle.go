package auth

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Bounds on a record. What falls off can only make the guard more careful.
const (
	maxUsers     = 64
	maxSpellings = 8
	maxAddresses = 64
	maxRefusals  = 32
	// refusalLife is how long a refusal that costs nothing any more outlives its last use.
	refusalLife = 24 * time.Hour
)

// Outcome is what Keystone did with a password.
type Outcome int

// The outcomes.
const (
	Unchecked Outcome = iota // it was never compared
	Expired                  // right, but expired: the count did not move
	Accepted                 // the count is zero
	Refused                  // a 401
	Lost                     // nobody knows
)

// Renew keeps an attempt in flight while its sender is alive.
func (r *Record) Renew(id string, now time.Time) {
	for i, a := range r.Attempts {
		if a.ID == id && a.inFlight() {
			r.Attempts[i].Lease = now.Add(leaseTime)
		}
	}
}

// Settle ends a Try, whether or not the record still holds it. Accept follows an acceptance.
func (p Policy) Settle(r *Record, t Try, outcome Outcome, now time.Time) {
	r.Attempts = r.withoutAttempt(t.ID)
	if outcome == Accepted || outcome == Expired {
		r.Guesses = slices.DeleteFunc(r.Guesses, func(g Guess) bool {
			return g.Attempt == t.ID || g.Password == t.Password && r.same(g.Spelling, t.Spelling)
		})
	}
	if outcome != Refused && outcome != Lost {
		return
	}
	ended := r.tick(now)
	// Only observe mode goes past the threshold, where Keystone stops counting too.
	alike := count(r.Attempts, func(a Attempt) bool { return a.Spelling == t.Spelling })
	if alike < p.Threshold && (r.user(t.Spelling) != nil || len(r.Attempts) < 2*maxStrangers) {
		r.Attempts = append(r.Attempts, Attempt{ID: t.ID, Spelling: t.Spelling, Password: t.Password, Ended: ended, Lost: outcome == Lost})
	}
	if outcome == Lost || t.Step == FollowUp {
		return
	}
	if r.proven(t) {
		r.user(t.Spelling).Proven = ""
	}
	if r.refusal(t.Spelling, t.Password, t.Scope) == nil {
		r.Refusals = newest(append(r.Refusals, Refusal{Spelling: t.Spelling, Password: t.Password, Scope: t.Scope}), maxRefusals)
	}
	refusal := r.refusal(t.Spelling, t.Password, t.Scope)
	refusal.At = ended
	refusal.noteSender(t.Client, false, now)
}

// Accept records that Keystone took a Try's password for a user. It clears the
// attempts that had ended before began, the stamp of Begin: later ones may have
// been counted after Keystone's own reset.
func (r *Record) Accept(t Try, who keystone.Entity, began time.Time) {
	user := r.confirm(who, began)
	if !user.goesBy(t.Spelling) {
		user.Spellings = remember(user.Spellings, t.Spelling, maxSpellings)
	}
	for i := range r.Users {
		if other := &r.Users[i]; other != user {
			other.Spellings = slices.DeleteFunc(other.Spellings, func(s Spelling) bool { return s == t.Spelling })
		}
	}
	user.Proven = t.Password
	user.Addresses = remember(user.Addresses, t.Client.Address, maxAddresses)
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool {
		return refusal.covers(t.Password, t.Scope) && user.goesBy(refusal.Spelling)
	})
}

// Restart records that a user's password was set, or the user enabled: what was
// known of its passwords no longer holds. began is as in Accept, or zero if the count may stand.
func (r *Record) Restart(who keystone.Entity, began time.Time) {
	user := r.confirm(who, began)
	user.Proven = ""
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool { return user.goesBy(refusal.Spelling) })
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return user.goesBy(guess.Spelling) })
}

// confirm finds or adds a user whose count Keystone zeroed after the given stamp.
func (r *Record) confirm(who keystone.Entity, reset time.Time) *User {
	user := User{Entity: who}
	r.Users = slices.DeleteFunc(r.Users, func(old User) bool {
		if old.ID == who.ID {
			user = old
		}
		// The name may have passed to a new user.
		return old.ID == who.ID || who.Name != "" && old.Name == who.Name && old.Domain.ID == who.Domain.ID
	})
	if who.Name != "" {
		if who.Domain.Name == "" && who.Domain.ID == user.Domain.ID {
			who.Domain = user.Domain
		}
		if who != user.Entity {
			user.Entity, user.Spellings = who, nil // renamed
		}
	}
	if reset.After(user.Reset) {
		user.Reset = reset
	}
	r.tick(reset)
	r.Users = newest(append(r.Users, user), maxUsers)
	return &r.Users[len(r.Users)-1]
}

// Release lifts the holds on the spellings that concern an operator. It keeps
// what is spent, so it cannot lead to a lock, unless reset says that Keystone's count is zero.
func (r *Record) Release(concerns func(Spelling) bool, reset bool) {
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool { return concerns(refusal.Spelling) })
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return concerns(guess.Spelling) })
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool { return reset && !a.inFlight() && concerns(a.Spelling) })
	for i, a := range r.Attempts {
		if !a.inFlight() && concerns(a.Spelling) {
			r.Attempts[i].Password = ""
		}
	}
	for i, user := range r.Users {
		if concerns(Spelling{ID: user.ID}) {
			r.Users[i].Proven = ""
		}
	}
}

// sweep applies what time alone changes.
func (p Policy) sweep(r *Record, now time.Time) {
	for i, a := range r.Attempts {
		if a.inFlight() && now.After(a.Lease) { // its sender died
			r.Attempts[i].Lease, r.Attempts[i].Ended, r.Attempts[i].Lost = time.Time{}, r.tick(a.Lease), true
		}
	}
	if p.ForgetAfter > 0 && !slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.inFlight() || now.Sub(a.Ended) < p.ForgetAfter }) {
		r.Attempts = nil
	}
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool {
		user := r.user(a.Spelling)
		return user != nil && !a.inFlight() && a.Ended.Before(user.Reset)
	})
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return now.Sub(guess.At) >= p.Duration })
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool {
		user := r.user(refusal.Spelling)
		overtaken := user != nil && refusal.Scope == "" && user.Proven == refusal.Password && refusal.At.Before(user.Reset)
		costly := slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.Password == refusal.Password })
		return overtaken || !costly && now.Sub(refusal.lastUsed()) > p.Duration+refusalLife
	})
}

func (refusal *Refusal) lastUsed() time.Time {
	if n := len(refusal.Senders); n > 0 && refusal.Senders[n-1].LastSeen.After(refusal.At) {
		return refusal.Senders[n-1].LastSeen
	}
	return refusal.At
}

// Carry takes over the attempts of an id that has been linked to this record.
// Those in flight will be settled in the old one, so here they count as spent.
func (r *Record) Carry(attempts []Attempt, now time.Time) {
	for _, a := range attempts {
		if a.inFlight() {
			a.Lease, a.Ended = time.Time{}, r.tick(now)
		}
		r.Attempts = append(r.withoutAttempt(a.ID), a)
	}
}
