package auth

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// recordVersion is the format of a stored Record.
const recordVersion = 1

// Hash stands for a password within one record.
type Hash string

// Record is all that is known of the accounts that go by one folded name, or one id.
type Record struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	// Alias is the key of the record that has taken this one's place: a token linked this id to a name.
	Alias string `json:"alias,omitempty"`
	// Born tells this record from one that was started afresh after the store lost it.
	Born time.Time `json:"born"`
	// Stamp is the latest event's. Stamps order events, so they rise even if the clock does not.
	Stamp time.Time `json:"stamp"`

	Users    []User    `json:"users,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
	Guesses  []Guess   `json:"guesses,omitempty"`

	folded map[string]string // since each spelling is compared with every other
}

// User is an account that Keystone has confirmed.
type User struct {
	keystone.Entity `json:",inline"`
	// Spellings have logged in as this user, beside those that its own fields give.
	Spellings []Spelling `json:"spellings,omitempty"`
	Proven    Hash       `json:"proven,omitempty"`
	// Reset is a stamp from before Keystone last zeroed the user's count.
	Reset     time.Time `json:"reset"`
	Addresses []string  `json:"addresses,omitempty"`
}

// Attempt is a password check that Keystone may have counted, or may yet.
type Attempt struct {
	ID       string   `json:"id"`
	Spelling Spelling `json:"spelling"`
	Password Hash     `json:"password,omitempty"`
	FollowUp bool     `json:"follow_up,omitzero"`
	// Lease is when its sender is taken for dead. It is zero once the attempt has ended.
	Lease time.Time `json:"lease,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	Lost  bool      `json:"lost,omitzero"`
}

// Refusal is a password that Keystone turned down.
type Refusal struct {
	Spelling Spelling `json:"spelling"`
	Password Hash     `json:"password"`
	// Scope digests whatever else the 401 may have been about. Empty means nothing else.
	Scope   string    `json:"scope,omitempty"`
	At      time.Time `json:"at"`
	Senders []Sender  `json:"senders,omitempty"`
}

// Client is where a login came from.
type Client struct {
	Address   string `json:"address"`
	UserAgent string `json:"user_agent"`
}

// Sender is a client that sent a refused password.
type Sender struct {
	Client   `json:",inline"`
	LastSeen time.Time `json:"last_seen"`
	// Repeated is set once it has been answered locally.
	Repeated bool `json:"repeated"`
}

// Guess is a wrong or untested password, counted against the group of addresses that offered it.
type Guess struct {
	Spelling Spelling  `json:"spelling"`
	Password Hash      `json:"password"`
	Familiar bool      `json:"familiar,omitzero"`
	Attempt  string    `json:"attempt,omitempty"`
	At       time.Time `json:"at"`
}

func (a Attempt) inFlight() bool { return !a.Lease.IsZero() }

func (r *Record) tick(now time.Time) time.Time {
	if r.Stamp = r.Stamp.Add(1); now.After(r.Stamp) {
		r.Stamp = now
	}
	return r.Stamp
}

// absorb adds what another copy knows to have been spent or refused.
func (r *Record) absorb(other *Record) {
	for _, theirs := range other.Users {
		if i := slices.IndexFunc(r.Users, func(u User) bool { return u.ID == theirs.ID }); i < 0 {
			r.Users = append(r.Users, theirs)
		} else if theirs.Reset.After(r.Users[i].Reset) {
			r.Users[i] = theirs
		}
	}
	for _, theirs := range other.Attempts {
		// Whoever sent one that is in flight records it when it ends.
		if !theirs.inFlight() {
			r.Attempts = append(r.withoutAttempt(theirs.ID), theirs)
		}
	}
	for _, theirs := range other.Refusals {
		if ours := r.refusal(theirs.Spelling, theirs.Password, theirs.Scope); ours == nil {
			r.Refusals = append(r.Refusals, theirs)
		} else if theirs.At.After(ours.At) {
			ours.At = theirs.At
		}
	}
	if r.Alias == "" {
		r.Alias = other.Alias
	}
	r.tick(other.Stamp)
}

func (r *Record) withoutAttempt(id string) []Attempt {
	return slices.DeleteFunc(r.Attempts, func(a Attempt) bool { return a.ID == id })
}

func (refusal *Refusal) covers(password Hash, scope string) bool {
	return refusal.Password == password && (refusal.Scope == "" || refusal.Scope == scope)
}

// refusal finds the refusal that speaks for a password in a scope.
func (r *Record) refusal(s Spelling, password Hash, scope string) *Refusal {
	for i, refusal := range r.Refusals {
		if refusal.covers(password, scope) && r.same(refusal.Spelling, s) {
			return &r.Refusals[i]
		}
	}
	return nil
}

// remember moves or adds an item to the end of a list, and drops the oldest past the bound.
func remember[T comparable](list []T, item T, bound int) []T {
	return newest(append(slices.DeleteFunc(list, func(old T) bool { return old == item }), item), bound)
}

func newest[T any](list []T, bound int) []T { return list[max(0, len(list)-bound):] }

func count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}
