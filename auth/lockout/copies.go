package lockout

import (
	"slices"
	"time"
)

// Absorb adds what another copy of the record knows to have been spent or refused.
func (r *Record) Absorb(other *Record) {
	for _, theirs := range other.Users {
		if i := slices.IndexFunc(r.Users, func(u User) bool { return u.ID == theirs.ID }); i < 0 {
			r.Users = append(r.Users, theirs)
		} else if theirs.Reset.After(r.Users[i].Reset) {
			r.Users[i] = theirs
		}
	}
	for _, theirs := range other.Attempts {
		// Ours may have ended since theirs was copied.
		if !theirs.inFlight() || !slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.ID == theirs.ID }) {
			r.dropAttempt(theirs.ID)
			r.Attempts = append(r.Attempts, theirs)
		}
	}
	for _, theirs := range other.Refusals {
		if ours := r.refusal(theirs.Spelling, theirs.Password, theirs.Scope); ours != nil {
			ours.At = later(ours.At, theirs.At)
		} else {
			r.Refusals = append(r.Refusals, theirs)
		}
	}
	if r.Alias == "" {
		r.Alias = other.Alias
	}
	r.Tick(other.Stamp)
	r.revealUsers()
}

// AbsorbGuesses adds the guesses that a copy counted while the store was down.
func (r *Record) AbsorbGuesses(other *Record) {
	for _, theirs := range other.Guesses {
		if !slices.ContainsFunc(r.Guesses, func(g Guess) bool { return g.Password == theirs.Password && g.Group == theirs.Group }) {
			r.Guesses = append(r.Guesses, theirs)
		}
	}
}

// Carry takes over the attempts of an id that has been linked to this record,
// but for those that a success, sent at the given time, has cleared.
func (r *Record) Carry(attempts []Attempt, sent, now time.Time) {
	for _, a := range attempts {
		if a.checkedBy(sent) {
			continue
		}
		if a.inFlight() { // it will be settled in the old record
			a.AliveUntil, a.At, a.Pending, a.Password = time.Time{}, now, true, ""
		}
		a.Ended = r.Tick(now) // the stamps of two records do not compare
		r.dropAttempt(a.ID)
		r.Attempts = append(r.Attempts, a)
	}
	r.revealUsers()
}

// HandOver turns an id's record into a pointer to another, and returns the attempts for Carry.
func (r *Record) HandOver(key string, now time.Time) []Attempt {
	r.catchUp(now)
	attempts := r.Attempts
	*r = Record{Version: r.Version, Key: r.Key, Born: r.Born, Stamp: r.Stamp, Alias: key}
	return attempts
}
