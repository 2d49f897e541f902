package auth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

// Account is an account at risk, as `osproxy status` shows it.
type Account struct {
	Name string `json:"account"`
	// ID is empty until Keystone has confirmed that the account exists.
	ID      string   `json:"id,omitempty"`
	Spent   int      `json:"attempts_spent"`
	Left    int      `json:"attempts_left"`
	Holds   []Hold   `json:"holds"`
	Senders []Sender `json:"clients"`
}

// Hold is something that is being answered locally. Without Until it lasts until the count restarts.
type Hold struct {
	What  string    `json:"what"`
	Until time.Time `json:"until,omitzero"`
}

// What can be held.
const (
	HoldRefused   = "a refused password"
	HoldNew       = "new passwords"
	HoldFamiliar  = "all logins from known addresses"
	HoldStrangers = "all logins from other addresses"
)

// Status lists the accounts at risk, worst first. With an error, it lists those that it could read.
func Status(ctx context.Context, st store.Store, p Policy) (accounts []Account, err error) {
	err = st.Each(ctx, accountsTable, func(encoded []byte, now time.Time) error {
		r, err := decodeRecord(encoded)
		if err == nil {
			accounts = append(accounts, p.accounts(r, now)...)
		}
		return err
	})
	slices.SortFunc(accounts, func(a, b Account) int { return cmp.Or(cmp.Compare(a.Left, b.Left), cmp.Compare(a.Name, b.Name)) })
	return accounts, err
}

// spellings lists every spelling that has something at stake.
func (r *Record) spellings() (all []Spelling) {
	for _, a := range r.Attempts {
		if !a.inFlight() {
			all = append(all, a.Spelling)
		}
	}
	for _, refusal := range r.Refusals {
		all = append(all, refusal.Spelling)
	}
	for _, guess := range r.Guesses {
		all = append(all, guess.Spelling)
	}
	return all
}

func (p Policy) accounts(r *Record, now time.Time) (accounts []Account) {
	p.sweep(r, now)
	var listed []Spelling
	for _, s := range r.spellings() {
		// A spelling that may be a confirmed user is shown as that user.
		if kin := r.kin(s); r.user(s) == nil && len(kin) == 1 && len(r.spent(Spelling{ID: kin[0].ID})) >= len(r.spent(s)) {
			s = Spelling{ID: kin[0].ID}
		}
		if slices.ContainsFunc(listed, func(other Spelling) bool {
			return r.same(s, other) || r.user(s) == nil && r.user(other) == nil && r.maybeSame(s, other)
		}) {
			continue
		}
		listed = append(listed, s)
		if account := p.account(r, s, now); account.Spent > 0 || len(account.Holds) > 0 {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

func (p Policy) account(r *Record, s Spelling, now time.Time) Account {
	spent := count(r.spent(s), func(a Attempt) bool { return !a.inFlight() })
	account := Account{Name: s.String(), Spent: spent, Left: max(0, p.budget()-spent)}
	if user := r.user(s); user != nil {
		account.Name, account.ID = user.String(), user.ID
	}
	for _, refusal := range r.Refusals {
		if !r.maybeSame(refusal.Spelling, s) {
			continue
		}
		try := Try{Spelling: refusal.Spelling, Password: refusal.Password, Scope: refusal.Scope}
		if decision := p.decide(r, try, now); decision.Verdict == Refuse {
			account.Holds = append(account.Holds, Hold{HoldRefused, decision.Until})
		}
		account.Senders = append(account.Senders, refusal.Senders...)
	}
	if p.decide(r, Try{Spelling: s, Password: "untried"}, now).Verdict == NoBudget {
		account.Holds = append(account.Holds, Hold{What: HoldNew})
	}
	for _, group := range []string{HoldFamiliar, HoldStrangers} {
		if decision := p.admitGroup(r, s, group == HoldFamiliar); decision.Verdict == TooManyGuesses {
			account.Holds = append(account.Holds, Hold{group, decision.Until})
		}
	}
	return account
}

// Report sets the gauges of the accounts at risk, from the whole store.
func (g *Guard) Report(ctx context.Context) error {
	policy := g.settings.Load().Policy
	accounts, err := Status(ctx, g.ledger.store, policy)
	if err != nil && len(accounts) == 0 {
		return err
	}
	gauges := make([]metrics.Account, len(accounts))
	for i, account := range accounts {
		gauges[i] = metrics.Account{
			AttemptsLeft: account.Left,
			StaleClients: count(account.Senders, func(s Sender) bool { return s.Repeated && time.Since(s.LastSeen) < policy.Duration }),
			Held:         slices.ContainsFunc(account.Holds, func(h Hold) bool { return h.What != HoldRefused }),
		}
		if account.ID != "" {
			gauges[i].Name = account.Name
		}
	}
	g.metrics.Accounts.Set(gauges)
	return err
}
