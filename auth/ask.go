package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
)

const (
	// hashQueueTime is how long a login may wait for its password to be hashed.
	hashQueueTime = 25 * time.Second
	// maxAliases is the longest way from an id's record to a name's.
	maxAliases = 3
)

// ruling is a Decision, and what the records said when it was made. The zero value holds the password.
type ruling struct {
	lockout.Decision
	now       time.Time
	threshold Threshold
	// alias is the key of the record to ask instead. Nothing was decided.
	alias string

	user         keystone.Entity
	domain       keystone.Domain
	knownAddress bool
	linkedKeys   []string
	elsewhere    []*lockout.Record
	storeErr     error
}

// wait is how long a hold still lasts, if it ends by itself.
func (r ruling) wait() time.Duration { return r.Until.Sub(r.now) }

// question is put to a record. offline says that not all could be read from the store.
type question func(p lockout.Policy, r *lockout.Record, now time.Time, offline bool) lockout.Decision

func (f *flow) newTry() lockout.Try {
	try := lockout.Try{
		ID: rand.Text(), Process: f.guard.process, Spelling: f.login.Spelling, Password: f.password, Client: f.login.Client,
		FollowUp: f.form == followUp, MaySkipProof: f.maySkipProof, Canary: f.canary,
		Witness: f.witness.isUsable(), Reuse: f.witness.isWithin(f.reuse), Revoked: f.revoked,
		Release: f.release, Loopback: f.loopback, Authenticated: f.guard.ClientsAuthenticated,
	}
	if f.form == ownProof {
		try.Scope = f.login.Circumstances()
	}
	return try
}

// locate follows an id to the record of its name, and asks whether any password may be compared.
func (f *flow) locate(ctx context.Context) ruling {
	try := f.newTry()
	for range maxAliases {
		ruled := f.ask(ctx, func(p lockout.Policy, r *lockout.Record, now time.Time, _ bool) lockout.Decision {
			return p.Admit(r, try, now)
		})
		if ruled.alias == "" {
			return ruled
		}
		f.key = ruled.alias
	}
	return ruling{}
}

func (f *flow) hashPassword(ctx context.Context) (err error) {
	queued, cancel := context.WithTimeout(ctx, hashQueueTime)
	defer cancel()
	f.password, err = f.guard.hasher.hash(queued, f.hashQueue(), f.key, f.login.Password)
	if err != nil && ctx.Err() == nil {
		return errQueued(f.login)
	}
	return err
}

func (f *flow) hashQueue() hashQueue {
	return hashQueue{address: f.login.Client.Address, confirmed: f.login.confirmed.Load()}
}

// begin asks the policy about a try.
func (f *flow) begin(ctx context.Context, try lockout.Try) ruling {
	mayBeStored := false
	ruled := f.ask(ctx, func(p lockout.Policy, r *lockout.Record, now time.Time, offline bool) lockout.Decision {
		try.Offline = offline
		decision := p.Begin(r, try, now)
		mayBeStored = mayBeStored || decision.Action == lockout.Send
		return decision
	})
	if mayBeStored && ruled.storeErr != nil && !errors.Is(ruled.storeErr, store.ErrFull) {
		// A write that timed out may still have happened, and the password will not be sent.
		f.guard.records.noteLater(f.key, f.takeBack(try))
	}
	return ruled
}

// takeBack frees an attempt whose password never left.
func (f *flow) takeBack(try lockout.Try) note {
	return func(r *lockout.Record, now time.Time) { r.Settle(try, lockout.Unchecked, now) }
}

// ask puts a question to the login's record.
func (f *flow) ask(ctx context.Context, decide question) (ruled ruling) {
	if f.guard.records.beingRestored(ctx) {
		return ruling{Decision: lockout.Decision{Action: lockout.Wait}}
	}
	elsewhere, unread := f.readElsewhere(ctx)
	view := cmp.Or(f.cloud, f.guard.cloud.lastView())
	policy, spelling, onCopy := view.policy(f.lockout), f.login.Spelling, false
	err := f.guard.records.apply(ctx, f.key, func(r *lockout.Record, now time.Time, offline bool) {
		ruled, onCopy = ruling{now: now, threshold: view.threshold(f.lockout), alias: r.Alias, elsewhere: elsewhere}, offline
		if r.Alias == "" {
			r.Elsewhere = elsewhere
			ruled.Decision = decide(policy, r, now, offline || unread != nil)
			ruled.user, ruled.domain, ruled.linkedKeys = r.Entity(spelling), r.Domain(spelling), r.LinkedKeys(spelling)
			ruled.knownAddress = r.KnowsAddress(spelling, f.login.Client.Address)
		}
		if r.Confirmed() {
			f.login.confirmed.Store(true)
		}
	})
	if err != nil && !onCopy {
		ruled = ruling{} // whatever was decided was not stored
	}
	ruled.storeErr = cmp.Or(err, unread)
	return ruled
}

// readElsewhere reads the login's records at the Keystone's other URLs. Which those are is read once for a login.
func (f *flow) readElsewhere(ctx context.Context) (elsewhere []*lockout.Record, err error) {
	err = f.guard.records.read(ctx, func(ctx context.Context) (err error) {
		if f.cloud == nil {
			if f.cloud, err = f.guard.cloud.sync(ctx); err != nil {
				return err
			}
		}
		elsewhere, err = f.cloud.readElsewhere(ctx, f.login.Spelling, append([]string{f.key}, f.ruled.linkedKeys...))
		return err
	})
	return elsewhere, err
}
