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
}

const (
	// LeaseTime is how long an attempt stays in flight after its sender's last sign of life.
	LeaseTime = 6 * time.Second
	// LateTime is how long after its loss a request may still be checked.
	LateTime = 5 * time.Minute
)

// budget is how many attempts may be spent or in flight.
func (p Policy) budget() int { return p.Threshold - 1 }

// share is how many of them one refused password may take.
func (p Policy) share() int { return (p.Threshold - 1) / 2 }

// Try is a wish to send a password to Keystone.
type Try struct {
	ID       string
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

	// Witness says that the caller holds a token that this password won, and Reuse that login.reuse covers it.
	Witness, Reuse bool
	// Revoked is the password of a witness that Keystone has revoked since this password's refusal.
	Revoked Hash

	// Offline says that the record is only a copy, since the store is down.
	Offline bool
	// DomainSilent says that an answer was lately lost for another account of the domain.
	DomainSilent bool
	Probe        Probe

	Release Release
	// Loopback says that the proxy can be reached only from its own machine.
	Loopback bool
}

// Probe is the result of a harmless login, just made.
type Probe int

// The results.
const (
	NotProbed Probe = iota
	ProbeAnswered
	ProbeUnanswered
)

// Release says whether a person asks for a try despite the holds.
type Release int

// The kinds of release.
const (
	NoRelease        Release = iota
	ReleaseAsked             // it may not make the locking attempt
	ReleaseConfirmed         // it may
)

// Verdict is what to do with a Try.
type Verdict int

// The verdicts. After those from Wait to SkipProof, the caller asks again.
const (
	Go         Verdict = iota // send the password
	Trade                     // trade the witness instead
	Wait                      // for an attempt in flight
	ProbeFirst                // an answer was lost
	ProveFirst                // this follow-up needs a proof
	SkipProof                 // send the follow-up instead

	Refuse         // Keystone has refused this password
	NoBudget       // this password could lock the account, or take the attempt that is kept for another
	TooManyGuesses // no password is compared, right or wrong
	Paused         // answers were lost
	Silent         // the probe got no answer
	Unavailable    // the attempt cannot be stored
	Unconfirmed    // this release would be the locking attempt
	UnknownAddress // this release is not for a stranger to make
)

// Decision is a Verdict, and when it ends by itself. A zero Until is never.
type Decision struct {
	Verdict Verdict
	Until   time.Time
	// AskWitness says that a Refuse would end at once if the account's witness had been revoked.
	AskWitness bool
}

// Begin decides on a Try. On Go the record holds it as in flight, and its Stamp
// is the one to pass to Accept.
func (p Policy) Begin(r *Record, t Try, now time.Time) Decision {
	p.sweep(r, now)
	r.reveal(t.Spelling)
	if r.guess(t) == nil {
		if admitted := p.admit(r, t.Spelling, r.groupOf(t)); admitted.Verdict != Go {
			return admitted
		}
	}
	decision := p.decide(r, t, now)
	if decision.Verdict == Refuse {
		r.refusal(t.Spelling, t.Password, t.Scope).noteSender(t.Client, true, now)
		return decision
	}
	r.noteOffer(t, decision.Verdict == Go, now)
	if decision.Verdict == Go {
		r.Tick(now)
		r.Attempts = append(r.Attempts, Attempt{
			ID: t.ID, Spelling: t.Spelling, Password: t.Password, FollowUp: t.FollowUp, Lease: now.Add(LeaseTime),
		})
	}
	return decision
}

// MayTrade reports whether the witness may stand in for a try's password.
func (r *Record) MayTrade(t Try) bool {
	return t.Witness && t.Release == NoRelease && r.proven(t)
}
