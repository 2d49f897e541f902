package auth

import (
	"slices"
	"time"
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
}

// User is an account that Keystone has confirmed.
type User struct {
	Entity `json:",inline"`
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

// goesBy reports whether a spelling is known to be this user.
func (u *User) goesBy(s Spelling) bool {
	if s.Name == "" && s.ID == u.ID {
		return true
	}
	inDomain := s.DomainID == u.Domain.ID && s.DomainID != "" || s.DomainName == u.Domain.Name && s.DomainName != ""
	return s.Name == u.Name && inDomain || slices.Contains(u.Spellings, s)
}

// user returns whom a spelling is known to be, if anyone.
func (r *Record) user(s Spelling) *User {
	for i := range r.Users {
		if r.Users[i].goesBy(s) {
			return &r.Users[i]
		}
	}
	return nil
}

// entity is all that is known of the user with a spelling's id.
func (r *Record) entity(s Spelling) Entity {
	if user := r.user(s); user != nil {
		return user.Entity
	}
	return Entity{ID: s.ID}
}

// same reports whether two spellings are known to be one account.
func (r *Record) same(a, b Spelling) bool {
	return a == b || r.user(a) != nil && r.user(a) == r.user(b)
}

// maybeSame reports whether two of this record's spellings could be one account.
func (r *Record) maybeSame(a, b Spelling) bool {
	if a.DomainName != "" && b.DomainName != "" {
		return a.DomainName == b.DomainName || fold(a.DomainName) == fold(b.DomainName)
	}
	first, second := r.domainID(a), r.domainID(b)
	return first == "" || second == "" || first == second || fold(first) == fold(second)
}

// domainID is the id of a spelling's domain, if that is known.
func (r *Record) domainID(s Spelling) string {
	if user := r.user(s); user != nil && s.DomainID == "" {
		return user.Domain.ID
	}
	return s.DomainID
}

// spent lists the attempts, ended or in flight, that Keystone may be holding against a spelling.
func (r *Record) spent(s Spelling) (attempts []Attempt) {
	user := r.user(s)
	for _, a := range r.Attempts {
		if r.maybeSame(a.Spelling, s) && (user == nil || a.inFlight() || !a.Ended.Before(user.Reset)) {
			attempts = append(attempts, a)
		}
	}
	return attempts
}

// kin lists the confirmed users that a spelling may be.
func (r *Record) kin(s Spelling) (users []User) {
	for _, u := range r.Users {
		if r.maybeSame(Spelling{ID: u.ID}, s) {
			users = append(users, u)
		}
	}
	return users
}

// familiar reports whether an address has logged in to the account.
func (r *Record) familiar(s Spelling, address string) bool {
	return slices.ContainsFunc(r.kin(s), func(u User) bool { return slices.Contains(u.Addresses, address) })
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
