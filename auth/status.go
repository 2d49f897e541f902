package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
)

// ErrUnusedStore says that a store can tell nothing of any account.
var ErrUnusedStore = errors.New("no proxy has used this store for this cloud")

// AtRisk lists the accounts at risk, worst first. With an error, it lists those that it could read.
func (a *Accounts) AtRisk(ctx context.Context) (accounts []lockout.Account, err error) {
	// A record that only another URL has counts here too. Keys are masked, as some are in the store.
	elsewhere, clock := map[string][]*lockout.Record{}, time.Time{}
	for _, other := range a.cloud.others() {
		err = errors.Join(err, scanRecords(ctx, a.cloud.store.Of(other), func(r *lockout.Record, now time.Time) {
			key := keystone.Mask(r.Key)
			clock, elsewhere[key] = now, append(elsewhere[key], r)
		}))
	}
	policy, used := a.cloud.policy(a.settings), !clock.IsZero()
	err = errors.Join(err, scanRecords(ctx, a.records, func(r *lockout.Record, now time.Time) {
		key := keystone.Mask(r.Key)
		used, r.Elsewhere = true, elsewhere[key]
		delete(elsewhere, key)
		accounts = append(accounts, policy.Accounts(r, now)...)
	}))
	for _, others := range elsewhere {
		accounts = append(accounts, policy.Accounts(&lockout.Record{Elsewhere: others}, clock)...)
	}
	if err == nil && !used {
		err = updateMarker(ctx, a.records, func(m *marker, _ time.Time) { used = m.Version > 0 })
	}
	if err == nil && !used {
		return nil, ErrUnusedStore
	}
	slices.SortFunc(accounts, func(a, b lockout.Account) int {
		return cmp.Or(cmp.Compare(a.Left, b.Left), cmp.Compare(a.Name, b.Name))
	})
	return accounts, err
}

func scanRecords(ctx context.Context, st store.Store, visit func(*lockout.Record, time.Time)) error {
	_, err := st.Scan(ctx, accountsTable, func(encoded []byte, now time.Time) (bool, error) {
		r, err := decodeRecord(encoded)
		if err == nil {
			visit(r, now)
		}
		return false, err
	})
	return err
}

// Report sets the gauges of the accounts at risk, from the whole store.
func (g *Guard) Report(ctx context.Context) error {
	settings := g.settings.Load()
	accounts, err := g.cloud.lastView().accounts(settings.lockout).AtRisk(ctx)
	if errors.Is(err, ErrUnusedStore) {
		err = nil
	}
	if err != nil && len(accounts) == 0 {
		return err
	}
	gauges := make([]metrics.Account, len(accounts))
	for i, account := range accounts {
		gauges[i] = gaugeOf(account, settings.lockout.Duration)
	}
	g.metrics.Accounts.Set(settings.authURL, gauges)
	return err
}

func gaugeOf(account lockout.Account, duration time.Duration) metrics.Account {
	gauge := metrics.Account{
		AttemptsLeft: account.Left,
		Held:         slices.ContainsFunc(account.Holds, func(h lockout.Held) bool { return h.What != lockout.HoldRefused }),
	}
	if account.ID != "" {
		gauge.Name = account.Name
	}
	for _, sender := range account.Senders {
		if sender.Repeated && time.Since(sender.LastSeen) < duration {
			gauge.StaleClients++
			if sender.LastSeen.After(gauge.LastStaleLogin) {
				gauge.LastStaleLogin = sender.LastSeen
			}
		}
	}
	return gauge
}
