package lockout

import (
	"fmt"
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Selection is the spellings of a record that an operator's words stand for.
type Selection struct {
	policy Policy
	now    time.Time
	record *Record
	named  []keystone.Spelling
}

// Select finds the accounts that fit any of the readings of an operator's words.
// A reading with no domain fits every domain.
func (p Policy) Select(r *Record, readings []keystone.Spelling, now time.Time) Selection {
	p.sweep(r, now)
	r.reveal(readings[0])
	all := r.spellings()
	for _, user := range r.Users {
		all = append(all, user.byID())
	}
	named := slices.DeleteFunc(all, func(s keystone.Spelling) bool {
		return !slices.ContainsFunc(readings, func(asked keystone.Spelling) bool { return r.fits(s, asked) })
	})
	return Selection{p, now, r, named}
}

func (r *Record) fits(s, asked keystone.Spelling) bool {
	matches := func(asked, known string) bool { return asked == "" || r.alike(asked, known) }
	domain := r.Domain(s)
	sameID := matches(asked.ID, r.Entity(s).ID) || keystone.IsMask(s.ID)
	return sameID && matches(asked.DomainID, domain.ID) && matches(asked.DomainName, domain.Name)
}

// Names lists the accounts selected.
func (sel Selection) Names() (names []string) {
	for _, s := range sel.named {
		if name := sel.policy.nameOf(sel.record, s); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (p Policy) nameOf(r *Record, s keystone.Spelling) string {
	if user := r.user(s); user != nil {
		return user.String()
	}
	if keystone.IsMask(s.ID + s.Name) {
		return p.NameKey.Hide(s).String()
	}
	return s.String()
}

// mayInclude reports whether a spelling could be one of the accounts selected.
func (sel Selection) mayInclude(s keystone.Spelling) bool {
	return slices.ContainsFunc(sel.named, func(named keystone.Spelling) bool { return sel.record.maybeSame(named, s) })
}

// Release lifts the holds. It keeps what is spent, so it cannot lead to a lock.
func (sel Selection) Release() {
	sel.release(sel.mayInclude)
	for _, s := range sel.named {
		sel.waive(s, false)
	}
}

// Reset also zeroes the attempts, on the operator's word that Keystone's count is
// zero. That word is about one account, so it takes no chances with another.
func (sel Selection) Reset() error {
	if len(sel.named) == 0 {
		return nil
	}
	r := sel.record
	isThatAccount := func(s keystone.Spelling) bool { return r.surelySame(sel.named[0], s) }
	if slices.ContainsFunc(sel.named, func(s keystone.Spelling) bool { return !isThatAccount(s) }) {
		return fmt.Errorf("that may be any of %q: name one with its domain", sel.Names())
	}
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool { return !a.inFlight() && isThatAccount(a.Spelling) })
	sel.release(isThatAccount)
	sel.waive(sel.named[0], true)
	return nil
}

func (sel Selection) release(concerns func(keystone.Spelling) bool) {
	r := sel.record
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool { return concerns(refusal.Spelling) })
	r.Guesses = slices.DeleteFunc(r.Guesses, func(guess Guess) bool { return concerns(guess.Spelling) })
	for i, a := range r.Attempts {
		if !a.inFlight() && concerns(a.Spelling) {
			r.Attempts[i].Password, r.Attempts[i].Lost = "", false
		}
	}
	for i, user := range r.Users {
		if concerns(user.byID()) {
			r.Users[i].Proven = ""
		}
	}
}

func (sel Selection) waive(s keystone.Spelling, attempts bool) {
	if len(sel.record.Elsewhere) > 0 {
		sel.record.waive(Waiver{Spelling: s, At: sel.now, Attempts: attempts})
	}
}

// ForgetGuesses lifts the limit on guesses, for someone who can write to the store anyway.
func (r *Record) ForgetGuesses() { r.Guesses = nil }

// ForgetRefusal ends the wait for a refused password's retry. Its attempts stay, and so does the limit of its share.
func (r *Record) ForgetRefusal(s keystone.Spelling, password Hash) {
	r.reveal(s)
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool {
		return refusal.Password == password && r.same(refusal.Spelling, s)
	})
}
