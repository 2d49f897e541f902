package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Bounds on a record. What falls off frees no attempt.
const (
	maxUsers     = 64
	maxSpellings = 8
	maxAddresses = 64
	maxRefusals  = 32
)

// Observe mode sends whatever is decided. These bound the attempts that it leaves for
// strangers, and for one spelling: no threshold, today's or a later one, is higher.
const (
	maxObserved = 256
	maxSpent    = 100
)

// KeepAlive keeps an attempt in flight while its sender is alive.
func (r *Record) KeepAlive(id string, now time.Time) {
	for i, a := range r.Attempts {
		if a.ID == id && a.inFlight() {
			r.Attempts[i].AliveUntil = now.Add(HeartbeatTimeout)
		}
	}
}

// Settle ends a Try, whether or not the record still has it. Accept follows an
// acceptance. It always changes the record, so that a delayed write of the attempt fails.
func (r *Record) Settle(t Try, outcome Outcome, now time.Time) {
	r.reveal(t.Spelling)
	begun := slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.ID == t.ID })
	if !begun && r.user(t.Spelling) == nil && len(r.Attempts) >= maxObserved {
		return
	}
	r.dropAttempt(t.ID)
	r.Tick(now)
	switch outcome {
	case Throttled:
		r.Throttled = now
	case Expired:
		r.Guesses = slices.DeleteFunc(r.Guesses, func(g Guess) bool { return g.Password == t.Password && r.same(g.Spelling, t.Spelling) })
	case Changed:
		r.Restart(r.Entity(t.Spelling), time.Time{}, now)
	case Lost:
		r.spend(t, true, now)
	case Refused:
		r.spend(t, false, now)
		if !t.FollowUp {
			r.refuse(t, now)
		}
	}
}

func (r *Record) spend(t Try, lost bool, now time.Time) {
	sameSpelling := func(a Attempt) bool { return a.Spelling == t.Spelling && !a.inFlight() }
	if count(r.Attempts, sameSpelling) >= maxSpent {
		r.dropAttempt(r.Attempts[slices.IndexFunc(r.Attempts, sameSpelling)].ID)
	}
	r.Attempts = append(r.Attempts, Attempt{
		ID: t.ID, Spelling: t.Spelling, Password: t.Password, FollowUp: t.FollowUp,
		Ended: r.Stamp, At: now, Lost: lost, Pending: lost,
	})
}

func (r *Record) refuse(t Try, now time.Time) {
	if r.proven(t) {
		r.dropProof(r.user(t.Spelling), now)
	}
	if r.refusal(t.Spelling, t.Password, t.Scope) == nil {
		r.Refusals = newest(append(r.Refusals, Refusal{Spelling: t.Spelling, Password: t.Password, Scope: t.Scope}), maxRefusals)
	}
	refusal := r.refusal(t.Spelling, t.Password, t.Scope)
	refusal.At = now
	refusal.noteSender(t.Client, false, now)
}

func (r *Record) dropProof(user *User, now time.Time) {
	user.Proven = ""
	r.waive(Waiver{Spelling: user.byID(), At: now})
}

// Accept records that Keystone took a Try's password for a user. It clears the
// attempts that had ended before the Stamp of began, which Begin returned: later
// ones may have been counted after Keystone's own reset.
func (r *Record) Accept(t Try, who keystone.Entity, began Decision, now time.Time) {
	user := r.confirm(who, began.Stamp)
	r.attach(t.Spelling, user)
	user.Proven, user.Accepted, user.Offered = t.Password, now, now
	user.Addresses = remember(user.Addresses, t.Client.Address, maxAddresses)
	switch {
	case !t.FollowUp && t.Scope == "":
		user.ProvesAlone = true
	case r.refusal(t.Spelling, t.Password, "") != nil:
		user.ProvesAlone = false
	}
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool {
		return refusal.covers(t.Password, t.Scope) && user.goesBy(refusal.Spelling)
	})
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool {
		return user.goesBy(guess.Spelling) || t.Release != NoRelease && r.maybeSame(guess.Spelling, t.Spelling)
	})
	// With the late ones, the account would be held again right after the locking attempt.
	if began.waivesLate {
		r.waive(Waiver{Spelling: user.byID(), At: earlier(began.Stamp, now), Attempts: true})
	}
	for i, a := range r.Attempts {
		if a.Pending && a.Ended.Before(began.Stamp) && r.maybeSame(a.Spelling, t.Spelling) {
			// The fault is over, though Keystone may still check what it swallowed.
			r.Attempts[i].Lost, r.Attempts[i].Password = false, ""
			r.Attempts[i].Pending = !began.waivesLate
		}
	}
}

// AddAddress records that a login won a token without an attempt of its own.
func (r *Record) AddAddress(s keystone.Spelling, address string) {
	if user := r.user(s); user != nil && !slices.Contains(user.Addresses, address) {
		user.Addresses = remember(user.Addresses, address, maxAddresses)
	}
}

// attach notes that a spelling leads to this user, and to no other.
func (r *Record) attach(s keystone.Spelling, user *User) {
	for i := range r.Users {
		r.Users[i].Spellings = slices.DeleteFunc(r.Users[i].Spellings, func(known keystone.Spelling) bool { return known == s })
	}
	if !user.goesBy(s) {
		user.Spellings = remember(user.Spellings, s, maxSpellings)
	}
	r.reveal(s)
}

// Restart records that a user's password was set, or the user enabled: what was
// known of its passwords is no longer true. began is a stamp as in Accept, or zero if the count may stand.
func (r *Record) Restart(who keystone.Entity, began, now time.Time) {
	user := r.confirm(who, began)
	r.dropProof(user, now)
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool { return user.goesBy(refusal.Spelling) })
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return user.goesBy(guess.Spelling) })
}

// confirm finds or adds a user whose count Keystone zeroed after the given stamp.
func (r *Record) confirm(who keystone.Entity, reset time.Time) *User {
	r.reveal(keystone.Spelling{ID: who.ID, Name: who.Name})
	user := User{Entity: who}
	if i := slices.IndexFunc(r.Users, func(old User) bool { return old.ID == who.ID }); i >= 0 {
		user = r.Users[i]
	}
	r.Users = slices.DeleteFunc(r.Users, func(old User) bool {
		lostItsName := who.Name != "" && old.Name == who.Name && old.Domain.ID == who.Domain.ID
		return old.ID == who.ID || lostItsName
	})
	if who.Domain.Name == "" && who.Domain.ID == user.Domain.ID {
		who.Domain = user.Domain
	}
	if renamed := who.Name != "" && who != user.Entity; renamed {
		user.Entity, user.Spellings = who, nil
	}
	user.Reset = later(user.Reset, reset)
	r.Tick(reset)
	r.Users = newest(append(r.Users, user), maxUsers)
	return &r.Users[len(r.Users)-1]
}
