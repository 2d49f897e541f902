package auth

import (
	"cmp"
	"slices"
	"time"
)

// Policy is the lockout guard's state machine: plain functions of a Record and
// the time. This file decides; settle.go records what came of it.
// docs/lockout.md states the rules.
type Policy struct {
	Threshold   int
	Duration    time.Duration
	ForgetAfter time.Duration
}

const (
	// leaseTime is how long an attempt stays in flight after its sender's last sign of life.
	leaseTime = 6 * time.Second
	// maxStrangers bounds the attempts and guesses that unconfirmed spellings may leave in a record.
	maxStrangers = 64
	maxSenders   = 8
	// senderGrain is how exact a sender's LastSeen is, so that a loop does not write on each turn.
	senderGrain = 10 * time.Second
)

// Step is the part that a Try plays in a login.
type Step int

// The steps.
const (
	// Prove finds out whether the password is right.
	Prove Step = iota
	// FollowUp is the client's own request, after its password was proven.
	FollowUp
	// Reuse sends nothing: it asks whether an earlier proof still stands.
	Reuse
)

// Try is a wish to send a password to Keystone.
type Try struct {
	ID       string
	Step     Step
	Spelling Spelling
	Password Hash
	// Scope digests whatever else in the request can cause a 401.
	Scope  string
	Client Client
	// Probed says that Keystone has just been seen to answer.
	Probed bool
	// Barred says that it cannot be sent, whatever the record says.
	Barred bool
}

// Verdict is what to do with a Try.
type Verdict int

// The verdicts.
const (
	Go             Verdict = iota
	Wait                   // for an attempt in flight; then ask again
	ProbeFirst             // an answer was lost
	ProveAgain             // the proof no longer stands
	Refuse                 // Keystone has refused this password
	NoBudget               // an untested password could lock the account
	TooManyGuesses         // this group of addresses gets one answer, right or wrong
	Unavailable            // the Try was barred
)

// Decision is a Verdict, and when it ends by itself. A zero Until is never.
type Decision struct {
	Verdict Verdict
	Until   time.Time
}

// Admit keeps the guard from being a password oracle. It needs no password,
// so not even the time that hashing takes can tell right from wrong.
func (p Policy) Admit(r *Record, s Spelling, address string, now time.Time) Decision {
	p.sweep(r, now)
	if r.user(s) == nil && len(r.Attempts)+len(r.Guesses) >= maxStrangers {
		return Decision{Verdict: NoBudget}
	}
	return p.admitGroup(r, s, r.familiar(s, address))
}

func (p Policy) admitGroup(r *Record, s Spelling, familiar bool) Decision {
	guesses := r.guesses(s, familiar)
	if len(guesses) < p.Threshold {
		return Decision{Verdict: Go}
	}
	for _, guess := range guesses {
		if slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.ID == guess.Attempt && a.inFlight() }) {
			return Decision{Verdict: Wait} // it may turn out right
		}
	}
	return Decision{TooManyGuesses, guesses[len(guesses)-p.Threshold].At.Add(p.Duration)}
}

// Begin decides on a Try. On Go, but for Reuse, the record holds it as in
// flight, and must be stored before anything is sent.
func (p Policy) Begin(r *Record, t Try, now time.Time) Decision {
	if admitted := p.Admit(r, t.Spelling, t.Client.Address, now); admitted.Verdict != Go {
		return admitted
	}
	decision := p.decide(r, t, now)
	switch {
	case decision.Verdict == Refuse:
		r.refusal(t.Spelling, t.Password, t.Scope).noteSender(t.Client, true, now)
	case decision.Verdict == NoBudget || decision.Verdict == Unavailable || decision.Verdict == Wait:
		r.noteGuess(t, "", now)
	case decision.Verdict == Go && t.Step != Reuse:
		r.noteGuess(t, t.ID, now)
		r.tick(now)
		r.Attempts = append(r.Attempts, Attempt{
			ID: t.ID, Spelling: t.Spelling, Password: t.Password, FollowUp: t.Step == FollowUp, Lease: now.Add(leaseTime),
		})
	}
	return decision
}

func (p Policy) decide(r *Record, t Try, now time.Time) Decision {
	spent := r.spent(t.Spelling)
	own := slices.DeleteFunc(slices.Clone(spent), func(a Attempt) bool { return a.Password != t.Password })
	refusal := r.refusal(t.Spelling, t.Password, t.Scope)
	affordable := len(spent) < p.allowance(r, t, len(own)) && (r.proven(t) || !p.takesAKeptAttempt(r, t.Spelling))
	switch {
	case t.Barred:
		return Decision{Verdict: Unavailable}
	// Refused, and to be tried again later, or not until the count restarts.
	case refusal != nil && now.Before(refusal.At.Add(p.Duration)) && affordable:
		return Decision{Refuse, refusal.At.Add(p.Duration)}
	case refusal != nil && !affordable && !slices.ContainsFunc(own, Attempt.inFlight):
		return Decision{Verdict: Refuse}
	// Since the proof, the password has met a 401 or been released.
	case t.Step != Prove && (!r.proven(t) || slices.ContainsFunc(own, func(a Attempt) bool { return !a.inFlight() })):
		return Decision{Verdict: ProveAgain}
	case t.Step == Reuse:
		return Decision{Verdict: Go}
	// One attempt for each password, one follow-up for each account, and a success may bring budget.
	case slices.ContainsFunc(own, Attempt.inFlight),
		t.Step == FollowUp && slices.ContainsFunc(spent, func(a Attempt) bool { return a.FollowUp && a.inFlight() }),
		!affordable && slices.ContainsFunc(spent, Attempt.inFlight):
		return Decision{Verdict: Wait}
	case !affordable:
		return Decision{Verdict: NoBudget}
	case !t.Probed && slices.ContainsFunc(spent, func(a Attempt) bool { return a.Lost }):
		return Decision{Verdict: ProbeFirst}
	}
	return Decision{Verdict: Go}
}

// budget is how many attempts may be spent or in flight.
func (p Policy) budget() int { return p.Threshold - 1 }

// share is how many of them one refused password may take.
func (p Policy) share() int { return (p.Threshold - 1) / 2 }

// allowance is how much of the budget a Try may use, when its password has spent own already.
func (p Policy) allowance(r *Record, t Try, own int) int {
	refused, allButLast := r.refused(t), p.budget()-1
	switch {
	case t.Step == FollowUp:
		return allButLast // its 401 calls for a fresh proof
	case r.proven(t) && r.refusal(t.Spelling, t.Password, t.Scope) == nil:
		return p.budget()
	case refused && own >= p.share():
		return 0
	case refused || own > 1: // a retry
		return allButLast
	}
	return p.budget()
}

func (r *Record) proven(t Try) bool {
	user := r.user(t.Spelling)
	return user != nil && user.Proven == t.Password
}

// refused reports whether the password was refused for what may be this account.
func (r *Record) refused(t Try) bool {
	return slices.ContainsFunc(r.Refusals, func(refusal Refusal) bool {
		return refusal.Password == t.Password && r.maybeSame(refusal.Spelling, t.Spelling)
	})
}

// takesAKeptAttempt reports whether one more attempt on a spelling could leave a proven password without its last.
func (p Policy) takesAKeptAttempt(r *Record, s Spelling) bool {
	return slices.ContainsFunc(r.kin(s), func(u User) bool {
		return u.Proven != "" && len(r.spent(Spelling{ID: u.ID})) >= p.budget()-1
	})
}

func (r *Record) guesses(s Spelling, familiar bool) (guesses []Guess) {
	for _, guess := range r.Guesses {
		if guess.Familiar == familiar && r.maybeSame(guess.Spelling, s) {
			guesses = append(guesses, guess)
		}
	}
	return guesses
}

// noteGuess counts a password against its sender's group, unless the answer is no news.
func (r *Record) noteGuess(t Try, attempt string, now time.Time) {
	familiar := r.familiar(t.Spelling, t.Client.Address)
	counted := slices.IndexFunc(r.Guesses, func(g Guess) bool {
		return g.Password == t.Password && g.Familiar == familiar && r.maybeSame(g.Spelling, t.Spelling)
	})
	switch {
	case counted >= 0:
		r.Guesses[counted].Attempt = cmp.Or(attempt, r.Guesses[counted].Attempt)
	case !r.proven(t) && r.refusal(t.Spelling, t.Password, t.Scope) == nil:
		r.Guesses = append(r.Guesses, Guess{t.Spelling, t.Password, familiar, attempt, now})
	}
}

func (refusal *Refusal) noteSender(client Client, repeated bool, now time.Time) {
	senders := refusal.Senders
	i := slices.IndexFunc(senders, func(s Sender) bool { return s.Client == client })
	if i >= 0 {
		repeated = true
	} else if len(senders) >= maxSenders {
		i = 0 // the one seen longest ago
	}
	if i >= 0 {
		if now.Sub(senders[i].LastSeen) < senderGrain && (senders[i].Repeated || senders[i].Client != client) {
			return
		}
		senders = slices.Delete(senders, i, i+1)
	}
	senders = append(senders, Sender{client, now, repeated})
	refusal.Senders = senders
}
