package lockout

import (
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Hash stands for a password within one record.
type Hash string

// Record is all that is known of the accounts that go by one folded name, or one id.
//
// It has two kinds of time. Stamps put events in order, and only ever rise,
// even if the clock goes back. The other times measure how long a hold has
// lasted, and follow the clock.
type Record struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	// Alias is the key of the record that has taken this one's place: a token linked this id to a name.
	Alias string `json:"alias,omitempty"`
	// Born tells this record from one that was started afresh after the store lost it.
	Born time.Time `json:"born"`
	// Stamp is the latest event's.
	Stamp time.Time `json:"stamp"`
	// Throttled is when the cloud last answered a login with 429.
	Throttled time.Time `json:"throttled,omitzero"`

	Users    []User    `json:"users,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
	Guesses  []Guess   `json:"guesses,omitempty"`
	Waivers  []Waiver  `json:"waivers,omitempty"`

	// Elsewhere is the caller's copies of the name's records at the Keystone's other URLs.
	Elsewhere []*Record `json:"-"`

	folded map[string]string // since each spelling is compared with every other
}

// User is an account that Keystone has confirmed.
type User struct {
	keystone.Entity
	// Spellings have logged in as this user, beside those that its own fields give.
	Spellings []keystone.Spelling `json:"spellings,omitempty"`
	// Proven is the password that Keystone last accepted, at the time Accepted. Offered is when a client last offered it.
	Proven   Hash      `json:"proven,omitempty"`
	Accepted time.Time `json:"accepted,omitzero"`
	Offered  time.Time `json:"offered,omitzero"`
	// ProvesAlone is set once Keystone has accepted a password that came with
	// nothing else. Some clouds refuse a right one that lacks its passcode.
	ProvesAlone bool `json:"proves_alone,omitzero"`
	// Reset is a stamp from before Keystone last zeroed the user's count.
	Reset     time.Time `json:"reset"`
	Addresses []string  `json:"addresses,omitempty"`
}

// Attempt is a password check that Keystone may have counted, or may yet.
type Attempt struct {
	ID       string            `json:"id"`
	Spelling keystone.Spelling `json:"spelling"`
	Password Hash              `json:"password,omitempty"`
	FollowUp bool              `json:"follow_up,omitzero"`
	// Process is its sender, which is taken for dead after AliveUntil. That is zero once the attempt has ended.
	Process    string    `json:"process,omitempty"`
	AliveUntil time.Time `json:"lease,omitzero"`
	// Ended is the stamp of its end, and At the time.
	Ended time.Time `json:"ended,omitzero"`
	At    time.Time `json:"at,omitzero"`
	// Lost is set from the loss of its answer until a later login succeeds.
	Lost bool `json:"lost,omitzero"`
	// Pending is set while Keystone may still check it, and Settled is when that stopped.
	Pending bool      `json:"pending,omitzero"`
	Settled time.Time `json:"settled,omitzero"`
	// Merged stands for one attempt in each of several domains: see mergeStrangers.
	Merged bool `json:"merged,omitzero"`
}

// Refusal is a password that Keystone turned down.
type Refusal struct {
	Spelling keystone.Spelling `json:"spelling"`
	Password Hash              `json:"password"`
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
	Client
	LastSeen time.Time `json:"last_seen"`
	// Repeated is set once it has been answered locally.
	Repeated bool `json:"repeated"`
}

// Group is the senders that share a limit on guesses. Releases have their own,
// or the typos that caused a hold would also bar the way out.
type Group struct {
	Known   bool `json:"familiar,omitzero"`
	Release bool `json:"release,omitzero"`
}

// Guess is a wrong or untested password, counted against the group that offered it.
type Guess struct {
	Spelling keystone.Spelling `json:"spelling"`
	Password Hash              `json:"password"`
	Group
	Attempt string    `json:"attempt,omitempty"`
	At      time.Time `json:"at"`
}

func (a Attempt) inFlight() bool { return !a.AliveUntil.IsZero() }

// endedBefore reports whether Keystone was done with the attempt before a stamp.
func (a Attempt) endedBefore(stamp time.Time) bool {
	return !a.inFlight() && !a.Pending && a.Ended.Before(stamp)
}

// checkedBy reports whether Keystone was done with the attempt at a past time.
func (a Attempt) checkedBy(past time.Time) bool {
	return !a.inFlight() && !a.Pending && !later(a.At, a.Settled).After(past)
}

// Tick returns a stamp later than all before it.
func (r *Record) Tick(now time.Time) time.Time {
	r.Stamp = later(r.Stamp.Add(1), now)
	return r.Stamp
}

// StampAt returns a stamp that comes after the attempts that had ended by a past time, and no others.
func (r *Record) StampAt(past, now time.Time) time.Time {
	r.catchUp(now)
	stamp := past // for the attempts made elsewhere
	for _, a := range r.Attempts {
		if a.checkedBy(past) {
			stamp = later(stamp, a.Ended.Add(1))
		}
	}
	for _, a := range r.Attempts {
		if !a.inFlight() && !a.Pending && !a.checkedBy(past) {
			stamp = earlier(stamp, a.Ended)
		}
	}
	return stamp
}

func (r *Record) dropAttempt(id string) {
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool { return a.ID == id })
}

func (refusal *Refusal) covers(password Hash, scope string) bool {
	return refusal.Password == password && (refusal.Scope == "" || refusal.Scope == scope)
}

// refusal finds the refusal that speaks for a password in a scope.
func (r *Record) refusal(s keystone.Spelling, password Hash, scope string) *Refusal {
	for i, refusal := range r.Refusals {
		if refusal.covers(password, scope) && r.same(refusal.Spelling, s) {
			return &r.Refusals[i]
		}
	}
	return nil
}

// remember moves or adds an item to the end of a list, and drops the oldest past the bound.
func remember[T comparable](list []T, item T, bound int) []T {
	list = slices.DeleteFunc(list, func(old T) bool { return old == item })
	return newest(append(list, item), bound)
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

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
