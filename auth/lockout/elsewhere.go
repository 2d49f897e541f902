package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// One Keystone may have several URLs, each with records of its own. They may also be
// clones with a count each, so a record counts the others' attempts and never clears them.

// maxWaivers bounds a record's waivers. Dropping one frees no attempt.
const maxWaivers = 8

// Waiver says that a password proven elsewhere before a time keeps no attempt of an account
// here: it has probably been replaced, and a URL that is no longer used would never learn that.
type Waiver struct {
	Spelling keystone.Spelling `json:"spelling"`
	At       time.Time         `json:"at"`
	// Attempts is a person's word that those made elsewhere before then do not count either.
	Attempts bool `json:"attempts,omitzero"`
}

// all lists the record and those of Elsewhere.
func (r *Record) all() []*Record { return append([]*Record{r}, r.Elsewhere...) }

// spent lists the attempts, ended or in flight, that Keystone may have counted against a spelling.
func (r *Record) spent(s keystone.Spelling) []Attempt { return r.spentIn(r.all(), s) }

// spentIn is spent, as r sees it, among the given records.
func (r *Record) spentIn(records []*Record, s keystone.Spelling) (attempts []Attempt) {
	var restarted time.Time
	if user := r.user(s); user != nil {
		restarted = user.Reset
	}
	for _, home := range records {
		for _, a := range home.Attempts {
			if !home.countsAgainst(a, s) {
				continue
			}
			if home != r {
				if a.endedBefore(restarted) || r.waivesAttempt(a, s) || !r.maybeSame(a.Spelling, s) {
					continue
				}
				a.Password = "" // it has another salt
				a.Lost = a.Lost && !a.Ended.Before(restarted)
			}
			attempts = append(attempts, a)
		}
	}
	return attempts
}

func (r *Record) waive(w Waiver) {
	r.Waivers = slices.DeleteFunc(r.Waivers, func(old Waiver) bool { return old.Spelling == w.Spelling && old.Attempts == w.Attempts })
	r.Waivers = newest(append(r.Waivers, w), maxWaivers)
	r.Tick(w.At)
}

func (r *Record) waivesAttempt(a Attempt, s keystone.Spelling) bool {
	return !a.inFlight() && slices.ContainsFunc(r.Waivers, func(w Waiver) bool {
		return w.Attempts && a.At.Before(w.At) && r.surelySame(w.Spelling, s)
	})
}

func (r *Record) waivesProof(theirs *User, s keystone.Spelling) bool {
	return slices.ContainsFunc(r.Waivers, func(w Waiver) bool { return theirs.Accepted.Before(w.At) && r.surelySame(w.Spelling, s) })
}

// tickPastElsewhere lets the stamps of several records be compared, even after the clock has gone back.
func (r *Record) tickPastElsewhere(now time.Time) {
	for _, other := range r.Elsewhere {
		now = later(now, other.Stamp.Add(1))
	}
	r.Tick(now)
}

// Overtaken reports whether Elsewhere, read again after an attempt was stored, has
// one that Begin did not count. The attempt must then be taken back, as Unchecked.
func Overtaken(counted, current []*Record) bool {
	seen := map[string]bool{}
	for _, r := range counted {
		for _, a := range r.Attempts {
			seen[a.ID] = true
		}
	}
	return slices.ContainsFunc(current, func(r *Record) bool {
		return slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return !seen[a.ID] })
	})
}

// LinkedKeys lists the keys under which, by what the record knows, a spelling's account may have attempts.
func (r *Record) LinkedKeys(s keystone.Spelling) (keys []string) {
	if r.Alias != "" {
		return []string{r.Alias}
	}
	for _, user := range r.possibleUsers(s) {
		keys = append(keys, user.byID().Key())
	}
	return keys
}
