package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
)

// Accounts is a Keystone's records, for a command that works on the store.
type Accounts struct {
	cloud    *cloudView
	records  store.Store
	settings config.Lockout
}

// OpenAccounts opens the records of the configured Keystone. It writes nothing.
func OpenAccounts(ctx context.Context, st store.Store, cfg *config.Config) (*Accounts, error) {
	name := urls.KeystoneName(cfg.Upstream.AuthURL)
	record, err := updateCloud(ctx, st, name, nil)
	if err != nil {
		return nil, err
	}
	view, err := viewOf(ctx, st, name, record)
	if err != nil {
		return nil, err
	}
	return view.accounts(cfg.Lockout), nil
}

func (v *cloudView) accounts(settings config.Lockout) *Accounts {
	return &Accounts{cloud: v, records: v.store.Of(v.name), settings: settings}
}

// Threshold is the one that a proxy with the same settings uses.
func (a *Accounts) Threshold() Threshold { return a.cloud.threshold(a.settings) }

// ForgetThreshold drops the stored threshold at each of the Keystone's URLs, since the
// lowest applies to all. It returns that one, or zero if there was none.
func (a *Accounts) ForgetThreshold(ctx context.Context) (int, error) {
	forgotten := lowest(a.cloud.Threshold, a.cloud.thresholdElsewhere)
	if forgotten == 0 {
		return 0, nil
	}
	for _, name := range append([]string{a.cloud.name}, a.cloud.OtherURLs...) {
		if _, err := updateCloud(ctx, a.cloud.store, name, func(r *cloudRecord) { r.Threshold = 0 }); err != nil {
			return 0, err
		}
	}
	return forgotten, nil
}

// Found is the accounts that an operator's words stand for, and those of them at risk.
type Found struct {
	Names  []string
	AtRisk []lockout.Account
}

// Find looks up an account, given as a name, name@domain or an id.
func (a *Accounts) Find(ctx context.Context, account string) (Found, error) {
	return a.onAccount(ctx, account, func(lockout.Selection) error { return nil })
}

// Release lifts an account's holds, and returns it as it then is. With reset it zeroes the attempts too.
func (a *Accounts) Release(ctx context.Context, account string, reset bool) (Found, error) {
	return a.onAccount(ctx, account, func(selected lockout.Selection) error {
		if reset {
			return selected.Reset()
		}
		selected.Release()
		return nil
	})
}

func (a *Accounts) onAccount(ctx context.Context, account string, act func(lockout.Selection) error) (Found, error) {
	// An @ may be part of the name, so each reading is tried in turn.
	readings := [][]keystone.Spelling{{{ID: account}}, {{Name: account}}}
	if at := strings.LastIndexByte(account, '@'); at > 0 {
		name, domain := account[:at], account[at+1:]
		readings = append(readings, []keystone.Spelling{{Name: name, DomainName: domain}, {Name: name, DomainID: domain}})
	}
	for _, reading := range readings {
		var found Found
		var refused error
		err := a.onRecord(ctx, reading[0], func(r *lockout.Record, now time.Time) {
			selected := a.cloud.policy(a.settings).Select(r, reading, now)
			found.Names = selected.Names()
			refused = act(selected)
			found.AtRisk = selected.AtRisk()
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

// onRecord changes a spelling's record.
func (a *Accounts) onRecord(ctx context.Context, s keystone.Spelling, change func(*lockout.Record, time.Time)) error {
	key := s.Key()
	for range maxAliases {
		elsewhere, err := a.cloud.readElsewhere(ctx, s, []string{key})
		if err := cmp.Or(err, moveToPlace(ctx, a.records, key)); err != nil {
			return err
		}
		var alias string
		err = updateRecord(ctx, a.records, key, func(r *lockout.Record, now time.Time) {
			if alias = r.Alias; alias == "" {
				r.Elsewhere = elsewhere
				change(r, now)
			}
		})
		if err != nil || alias == "" {
			return err
		}
		key = alias
	}
	return nil
}

// ForgetGuesses lifts the limit on guesses for a name or an id.
func (a *Accounts) ForgetGuesses(ctx context.Context, s keystone.Spelling) error {
	return a.onRecord(ctx, s, func(r *lockout.Record, _ time.Time) { r.ForgetGuesses() })
}

// ForgetUnconfirmed deletes the records of the names that Keystone has never
// confirmed, and returns how many. A real account among them loses its count.
func (a *Accounts) ForgetUnconfirmed(ctx context.Context) (int, error) {
	// Running guards restore what a store loses, unless it was dropped on purpose.
	notePurge := func() error {
		return updateMarker(ctx, a.records, func(m *marker, now time.Time) { m.Version, m.Purged = max(m.Version, recordVersion), now })
	}
	_ = notePurge() // a full disk may have room only afterwards
	dropped, err := a.records.Scan(ctx, accountsTable, func(encoded []byte, _ time.Time) (bool, error) {
		r, err := decodeRecord(encoded)
		return err == nil && !r.Confirmed(), nil // one that cannot be read is kept
	})
	if err != nil {
		return dropped, err
	}
	return dropped, notePurge()
}
