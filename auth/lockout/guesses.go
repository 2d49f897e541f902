package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

const (
	// maxStrangerGuesses bounds the guesses, per Duration, at namesakes that never logged in.
	maxStrangerGuesses = 64
	maxSenders         = 8
	// timeGrain is how exact Offered and LastSeen are, so that a loop does not write on each turn.
	timeGrain = 10 * time.Second
)

// Admit keeps the guard from being a password oracle. It needs no password,
// so not even the time that hashing takes can tell right from wrong. Its Send
// only lets the login go on to Begin.
func (p Policy) Admit(r *Record, t Try, now time.Time) Decision {
	p.sweep(r, now)
	r.reveal(t.Spelling)
	decision := Decision{Action: Send}
	if !t.Authenticated {
		decision = p.admit(r, t.Spelling, r.groupOf(t))
	}
	decision.Spent, decision.Stamp = len(r.spent(t.Spelling)), r.Stamp
	return decision
}

func (r *Record) groupOf(t Try) Group {
	return Group{Known: r.KnowsAddress(t.Spelling, t.Client.Address), Release: t.Release != NoRelease}
}

func (p Policy) admit(r *Record, s keystone.Spelling, from Group) Decision {
	var group, strangers []Guess
	for _, guess := range r.Guesses {
		if guess.Group == from && r.maybeSame(guess.Spelling, s) {
			group = append(group, guess)
		}
		if r.user(guess.Spelling) == nil && guess.Release == from.Release {
			strangers = append(strangers, guess)
		}
	}
	groupFull := len(group) >= p.Threshold
	switch {
	case r.user(s) == nil && len(strangers) >= maxStrangerGuesses:
		return Decision{Reason: TooManyGuesses, Until: strangers[len(strangers)-maxStrangerGuesses].At.Add(p.Duration)}
	case groupFull && slices.ContainsFunc(group, r.isInFlight): // it may turn out right
		return Decision{Action: Wait}
	case groupFull:
		return Decision{Reason: TooManyGuesses, Until: group[len(group)-p.Threshold].At.Add(p.Duration)}
	}
	return Decision{Action: Send}
}

func (r *Record) isInFlight(guess Guess) bool {
	return slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.ID == guess.Attempt && a.inFlight() })
}

// guess finds where a try's password is counted already.
func (r *Record) guess(t Try) *Guess {
	from := r.groupOf(t)
	for i, guess := range r.Guesses {
		if guess.Password == t.Password && guess.Group == from && r.maybeSame(guess.Spelling, t.Spelling) {
			return &r.Guesses[i]
		}
	}
	return nil
}

// noteOffer counts a password as a guess, unless it is the proven one or a refused one.
func (r *Record) noteOffer(t Try, sent bool, now time.Time) {
	if r.proven(t) {
		if user := r.user(t.Spelling); now.Sub(user.Offered) >= timeGrain {
			user.Offered = now
		}
		return
	}
	if !t.Authenticated && r.guess(t) == nil && r.refusal(t.Spelling, t.Password, t.Scope) == nil {
		r.Guesses = append(r.Guesses, Guess{Spelling: t.Spelling, Password: t.Password, Group: r.groupOf(t), At: now})
	}
	if guess := r.guess(t); guess != nil && sent {
		guess.Attempt = t.ID
	}
}

func (refusal *Refusal) noteSender(client Client, repeated bool, now time.Time) {
	senders := refusal.Senders
	i := slices.IndexFunc(senders, func(s Sender) bool { return s.Client == client })
	switch {
	case i >= 0:
		if senders[i].Repeated && now.Sub(senders[i].LastSeen) < timeGrain {
			return
		}
		repeated = true
		senders = slices.Delete(senders, i, i+1)
	case len(senders) >= maxSenders:
		if now.Sub(senders[0].LastSeen) < timeGrain {
			return
		}
		senders = senders[1:]
	}
	refusal.Senders = append(senders, Sender{Client: client, LastSeen: now, Repeated: repeated})
}
