package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
)

// ErrUnusedStore says that a store can tell nothing of any account.
var ErrUnusedStore = errors.New("no proxy has used this store for this cloud")

// Status lists the accounts at risk, worst first. With an error, it lists those that it could read.
func Status(ctx context.Context, st store.Store, p lockout.Policy) ([]lockout.Account, error) {
	var accounts []lockout.Account
	used := false
	_, err := st.Scan(ctx, accountsTable, func(encoded []byte, now time.Time) (bool, error) {
		used = true
		r, err := decodeRecord(encoded)
		if err == nil {
			accounts = append(accounts, p.Accounts(r, now)...)
		}
		return false, err
	})
	if err == nil && !used {
		err = updateMarker(ctx, st, func(m *marker, _ time.Time) { used = m.Version > 0 })
	}
	if err == nil && !used {
		return nil, ErrUnusedStore
	}
	slices.SortFunc(accounts, func(a, b lockout.Account) int {
		return cmp.Or(cmp.Compare(a.Left, b.Left), cmp.Compare(a.Name, b.Name))
	})
	return accounts, err
}

// Report sets the gauges of the accounts at risk, from the whole store.
func (g *Guard) Report(ctx context.Context) error {
	policy := g.settings.Load().policy
	accounts, err := Status(ctx, g.records.store, policy)
	if errors.Is(err, ErrUnusedStore) {
		err = nil
	}
	if err != nil && len(accounts) == 0 {
		return err
	}
	gauges := make([]metrics.Account, len(accounts))
	for i, account := range accounts {
		gauges[i] = gaugeOf(account, policy)
	}
	g.metrics.Accounts.Set(g.cloud, gauges)
	return err
}

func gaugeOf(account lockout.Account, policy lockout.Policy) metrics.Account {
	gauge := metrics.Account{
		AttemptsLeft: account.Left,
		Held:         slices.ContainsFunc(account.Holds, func(h lockout.Hold) bool { return h.What != lockout.HoldRefused }),
	}
	if account.ID != "" {
		gauge.Name = account.Name
	}
	for _, sender := range account.Senders {
		if sender.Repeated && time.Since(sender.LastSeen) < policy.Duration {
			gauge.StaleClients++
		}
	}
	return gauge
}
