package follow

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
)

// An entry is the history of one account's secrets, at one place in a file.
type entry struct {
	path string
	place
	account

	had map[*secret]bool
	// These two are the only secrets that are kept whole.
	present, accepted candidate
	// suspended is set while the place names another account.
	suspended bool
}

// place tells the entries of a file apart. One may have both kinds of secret.
type place struct {
	name          string
	isApplication bool
}

// account is what a rotation leaves as it is.
type account struct {
	keystone string // its root URL
	// user is empty for an application credential, whose token shows whose it is.
	user keystone.Spelling
}

// A secret is what is known of a credential, without the credential. Entries may share one.
type secret struct {
	// refused and won are under the Follower's lock.
	refused bool
	won     owner

	// mayRetry says that the guard's refusal of it may be out of date. retrying
	// keeps other logins from meeting that refusal while it is being dropped.
	mayRetry atomic.Bool
	retrying *semaphore.Weighted

	complaints rate.Sometimes
}

func newSecret() *secret {
	return &secret{retrying: semaphore.NewWeighted(1), complaints: rate.Sometimes{Interval: time.Minute}}
}

// owner is whose a token is, by ids.
type owner struct{ user, project string }

// A candidate is a credential that a login can be made with.
type candidate struct {
	credential
	*secret
}

type secretKey [sha256.Size]byte

func (f *Follower) keyOf(keystoneRoot string, c credential) secretKey {
	mac := hmac.New(sha256.New, f.digestKey)
	_, _ = fmt.Fprintf(mac, "%q", []string{keystoneRoot, c.user.ID, c.user.Name, c.user.DomainID, c.user.DomainName, c.id, c.name, c.value})
	return secretKey(mac.Sum(nil))
}

// next returns what to try after those that were tried. Of the secrets that were
// refused only the present one comes again, and the guard decides when it is sent.
func (f *Follower) next(e *entry, own candidate, tried []*secret) (candidate, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range []candidate{own, e.accepted} {
		if c.secret != nil && !c.refused && !slices.Contains(tried, c.secret) {
			return c, true
		}
	}
	return e.present, !slices.Contains(tried, e.present.secret)
}

func (f *Follower) noteAccepted(c candidate, won owner) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.refused, c.won = false, won
	for _, e := range f.entries {
		if e.had[c.secret] {
			e.accepted = c
		}
	}
}

func (f *Follower) noteRefused(s *secret) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.refused {
		return
	}
	s.refused = true
	// Keystone has moved on, perhaps to a secret that it had refused before.
	for _, e := range f.entries {
		if e.had[s] && e.present.secret != s {
			e.present.mayRetry.Store(true)
		}
	}
}

// mayHave reports whether a client may have a token that another secret won. A
// password's login names its own user and project, but a name can pass to another user.
func (f *Follower) mayHave(own candidate, token owner) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if own.isApplication() {
		return own.won == token
	}
	return own.won.user == "" || own.won.user == token.user
}
