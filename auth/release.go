package auth

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
)

// `osproxy release` marks its login with ReleaseHeader, set to ReleaseAsk or
// ReleaseConfirm. With ReleaseHello it only asks whether a guard is there, which
// answers with the same header.
const (
	ReleaseHeader  = "Osproxy-Release"
	ReleaseHello   = "hello"
	ReleaseAsk     = "ask"
	ReleaseConfirm = "confirm"
)

// ErrHello is ReadLogin's error for a ReleaseHello.
var ErrHello = errors.New("it is not a login")

var releases = map[string]lockout.Release{ReleaseAsk: lockout.ReleaseAsked, ReleaseConfirm: lockout.ReleaseConfirmed}

// Found is the accounts that an operator's words stand for, and those of them at risk.
type Found struct {
	Names  []string
	AtRisk []lockout.Account
}

// Find looks up an account, given as a name, name@domain or an id.
func Find(ctx context.Context, st store.Store, p lockout.Policy, account string) (Found, error) {
	return onAccount(ctx, st, p, account, func(lockout.Selection) error { return nil })
}

// Release lifts an account's holds, and returns it as it then is. With reset it zeroes the attempts too.
func Release(ctx context.Context, st store.Store, p lockout.Policy, account string, reset bool) (Found, error) {
	return onAccount(ctx, st, p, account, func(selected lockout.Selection) error {
		if reset {
			return selected.Reset()
		}
		selected.Release()
		return nil
	})
}

func onAccount(ctx context.Context, st store.Store, p lockout.Policy, account string, act func(lockout.Selection) error) (Found, error) {
	// An @ may be part of the name, so each reading is tried in turn.
	readings := [][]keystone.Spelling{{{ID: account}}, {{Name: account}}}
	if at := strings.LastIndexByte(account, '@'); at > 0 {
		name, domain := account[:at], account[at+1:]
		readings = append(readings, []keystone.Spelling{{Name: name, DomainName: domain}, {Name: name, DomainID: domain}})
	}
	for _, reading := range readings {
		var found Found
		var refused error
		err := onRecord(ctx, st, reading[0], func(r *lockout.Record, now time.Time) {
			selected := p.Select(r, reading, now)
			found.Names = selected.Names()
			refused = act(selected)
			found.AtRisk = p.Selected(selected, now)
		})
		if err != nil {
			return Found{}, err
		}
		if len(found.Names) > 0 {
			return found, refused
		}
	}
	return Found{}, nil
}

// onRecord changes a spelling's record with no guard running.
func onRecord(ctx context.Context, st store.Store, s keystone.Spelling, change func(*lockout.Record, time.Time)) error {
	key := s.Key()
	for range maxAliases {
		if err := moveToPlace(ctx, st, key); err != nil {
			return err
		}
		var alias string
		err := updateRecord(ctx, st, key, func(r *lockout.Record, now time.Time) {
			alias = r.Alias
			change(r, now)
		})
		if err != nil || alias == "" {
			return err
		}
		key = alias
	}
	return nil
}

// ForgetGuesses lifts the limit on guesses for a name or an id.
func ForgetGuesses(ctx context.Context, st store.Store, s keystone.Spelling) error {
	return onRecord(ctx, st, s, func(r *lockout.Record, _ time.Time) { r.ForgetGuesses() })
}

// ForgetUnconfirmed deletes the records of the names that Keystone has never
// confirmed, and returns how many. A real account among them loses its count.
func ForgetUnconfirmed(ctx context.Context, st store.Store) (int, error) {
	// Running guards restore what a store loses, unless it was dropped on purpose.
	notePurge := func() error {
		return updateMarker(ctx, st, func(m *marker, now time.Time) { m.Version, m.Purged = max(m.Version, recordVersion), now })
	}
	_ = notePurge() // a full disk may have room only afterwards
	dropped, err := st.Scan(ctx, accountsTable, func(encoded []byte, _ time.Time) (bool, error) {
		r, err := decodeRecord(encoded)
		return err == nil && !r.Confirmed(), nil // one that cannot be read is kept
	})
	if err != nil {
		return dropped, err
	}
	return dropped, notePurge()
}
