package lockout

import (
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Policy is the settings that the rules depend on.
type Policy struct {
	Threshold   int
	Duration    time.Duration
	ForgetAfter time.Duration
	// NameKey hides, in a status, the names that never logged in.
	NameKey keystone.NameKey
}

const (
	// HeartbeatTimeout is how long an attempt stays in flight after its sender's last sign of life.
	HeartbeatTimeout = 6 * time.Second
	// LateTime is how long after its loss a request may still be checked.
	LateTime = 5 * time.Minute
)

// budget is how many attempts may be spent or in flight.
func (p Policy) budget() int { return p.Threshold - 1 }

// share is how many of them one refused password may take.
func (p Policy) share() int { return (p.Threshold - 1) / 2 }

// Try is a wish to send a password to Keystone.
type Try struct {
	ID string
	// Process tells the caller from others that use the store.
	Process  string
	Spelling keystone.Spelling
	Password Hash
	Client   Client
	// Scope digests whatever else in a proof can cause a 401.
	Scope string
	// FollowUp is the client's own request, whose 401 may be about a passcode or a
	// project. Any other try is a proof: its 401 refuses the password.
	FollowUp bool
	// MaySkipProof says that a follow-up would serve the login in one request instead of two.
	MaySkipProof bool

	// Witness says that the caller has a token that this password won, and Reuse that login.reuse covers it.
	Witness, Reuse bool
	// Revoked is the password of a witness that Keystone has revoked since this password's refusal.
	Revoked Hash

	// Offline says that the record is only a copy, or that Elsewhere is incomplete, since the store has failed.
	Offline bool
	Canary  Canary

	Release Release
	// Loopback says that the proxy can be reached only from its own machine.
	Loopback bool
	// Authenticated says that the client could read the store, so the guard's answers tell it nothing.
	Authenticated bool
}

// Canary is the result of a harmless login, just made.
type Canary int

// The results.
const (
	NoCanary Canary = iota
	CanaryAnswered
	CanaryUnanswered
)

// Release says whether a person asks for a try despite the holds.
type Release int

// The kinds of release.
const (
	NoRelease        Release = iota
	ReleaseAsked             // it may not make the locking attempt
	ReleaseConfirmed         // it may
)

// Begin decides on a Try. On Send the record has it as in flight.
func (p Policy) Begin(r *Record, t Try, now time.Time) Decision {
	if admitted := p.Admit(r, t, now); admitted.Action != Send && r.guess(t) == nil {
		return admitted
	}
	decision := p.decide(r, t, now)
	if decision.Holds(AlreadyRefused) {
		r.refusal(t.Spelling, t.Password, t.Scope).noteSender(t.Client, true, now)
	} else {
		r.noteOffer(t, decision.Action == Send, now)
	}
	if decision.Action == Send {
		r.tickPastElsewhere(now)
		r.Attempts = append(r.Attempts, Attempt{
			ID: t.ID, Process: t.Process, Spelling: t.Spelling, Password: t.Password, FollowUp: t.FollowUp, AliveUntil: now.Add(HeartbeatTimeout),
		})
	}
	decision.Stamp = r.Stamp
	return decision
}

// MayTrade reports whether the witness may stand in for a try's password.
func (r *Record) MayTrade(t Try) bool {
	return t.Witness && t.Release == NoRelease && r.proven(t)
}
