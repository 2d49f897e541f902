package auth

import (
	"context"
	"errors"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/store"
)

const (
	// hashQueueTime is how long a login may wait for its password to be hashed.
	hashQueueTime = 25 * time.Second
	// maxAliases is the longest way from an id's record to a name's.
	maxAliases = 3
)

// pollPauses part a waiting login's looks at a record, which another process may change.
var pollPauses = backoff.Exponential{First: 20 * time.Millisecond, Max: 250 * time.Millisecond}

// ruling is a Decision, and what the record said when it was made.
type ruling struct {
	lockout.Decision
	stamp, now time.Time
	user       keystone.Entity
	domain     keystone.Domain
	storeErr   error
}

// admit finds the login's record and, if any password may be compared, hashes this one.
func (f *flow) admit(ctx context.Context) error {
	for polls := 0; ; polls++ {
		switch ruled := f.askAdmit(ctx); ruled.Verdict {
		case lockout.Go:
			return f.hashPassword(ctx)
		case lockout.Wait:
			if err := f.pause(ctx, polls); err != nil {
				return err
			}
		default:
			return refusal(f.login, ruled)
		}
	}
}

func (f *flow) askAdmit(ctx context.Context) ruling {
	return f.ask(ctx, func(r *lockout.Record, now time.Time, _ bool) lockout.Decision {
		return f.policy.Admit(r, f.newTry(step{}), now)
	})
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

// begin asks the policy about a try. On Go its attempt is in the store.
func (f *flow) begin(ctx context.Context, try *lockout.Try) (ruling, error) {
	for {
		key, mayBeStored := f.key, false
		try.Password = f.password
		ruled := f.ask(ctx, func(r *lockout.Record, now time.Time, offline bool) lockout.Decision {
			if f.key != key {
				return lockout.Decision{Verdict: lockout.Wait}
			}
			try.Offline = offline
			try.DomainSilent = f.guard.probes.isSilent(r.Domain(try.Spelling))
			decision := f.policy.Begin(r, *try, now)
			mayBeStored = mayBeStored || decision.Verdict == lockout.Go
			return decision
		})
		if mayBeStored && ruled.storeErr != nil && !errors.Is(ruled.storeErr, store.ErrFull) {
			// A write that timed out may still have happened, and the password will not be sent.
			unsent := *try
			f.guard.records.noteLater(key, func(r *lockout.Record, now time.Time) { f.policy.Settle(r, unsent, lockout.Unchecked, now) })
		}
		if f.key == key {
			return ruled, nil
		}
		// The id has just been linked to a name, whose record has another salt.
		if err := f.hashPassword(ctx); err != nil {
			return ruling{}, err
		}
	}
}

// ask runs a decision on the login's record, and follows an id to its name.
func (f *flow) ask(ctx context.Context, decide func(r *lockout.Record, now time.Time, offline bool) lockout.Decision) ruling {
	if f.key == "" {
		f.key = f.login.Spelling.Key()
	}
	if f.guard.records.beingRestored(ctx) {
		return ruling{Decision: lockout.Decision{Verdict: lockout.Wait}}
	}
	unavailable := lockout.Decision{Verdict: lockout.Unavailable}
	for range maxAliases {
		var ruled ruling
		var alias string
		var onCopy bool
		err := f.guard.records.apply(ctx, f.key, func(r *lockout.Record, now time.Time, offline bool) {
			alias, onCopy = r.Alias, offline
			if alias == "" {
				decision := decide(r, now, offline)
				ruled = ruling{Decision: decision, stamp: r.Stamp, now: now, user: r.Entity(f.login.Spelling), domain: r.Domain(f.login.Spelling)}
			}
			if r.Confirmed() {
				f.login.confirmed.Store(true)
			}
		})
		ruled.storeErr = err
		if err != nil && !onCopy {
			ruled.Decision = unavailable // whatever was decided was not stored
			return ruled
		}
		if alias == "" {
			return ruled
		}
		f.key = alias
	}
	return ruling{Decision: unavailable}
}

// pause waits until it is time to ask again.
func (f *flow) pause(ctx context.Context, polls int) error {
	if time.Since(f.arrived) > queueTime {
		return errQueued(f.login)
	}
	return sleep(ctx, pollPauses.Jittered(polls))
}
