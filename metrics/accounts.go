package metrics

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Account is the state of an account at risk.
type Account struct {
	// Name is name@domain as Keystone gave it. It is empty until Keystone has
	// confirmed the account, so that made-up names create no series.
	Name         string
	AttemptsLeft int
	// StaleClients have lately repeated a refused password.
	StaleClients int
	// LastStaleLogin is when one of them last did.
	LastStaleLogin time.Time
	// Held is set when some untried password would be turned away.
	Held bool
}

// AccountGauges reports the accounts at risk as of the last Set.
type AccountGauges struct {
	atRisk, held, left, staleClient, staleLogin *prometheus.Desc

	mu      sync.Mutex
	byCloud map[string][]Account
}

func newAccountGauges(registry prometheus.Registerer) *AccountGauges {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(namespace+"_"+name, help, labels, nil)
	}
	g := &AccountGauges{
		byCloud:     map[string][]Account{},
		atRisk:      desc("accounts_at_risk", "Accounts with attempts spent, a refused password or a hold."),
		held:        desc("accounts_held", "Accounts for which an untried password is turned away."),
		left:        desc("account_attempts_left", "Attempts that the guard may still spend on an account at risk.", "account"),
		staleClient: desc("account_stale_clients", "Clients that keep sending an account's refused password.", "account"),
		staleLogin:  desc("account_stale_login_timestamp_seconds", "When a client last repeated an account's refused password.", "account"),
	}
	registry.MustRegister(g)
	return g
}

// Set replaces one cloud's accounts.
func (g *AccountGauges) Set(cloud string, accounts []Account) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byCloud[cloud] = accounts
}

func (g *AccountGauges) worstFirst() []Account {
	g.mu.Lock()
	accounts := slices.Concat(slices.Collect(maps.Values(g.byCloud))...)
	g.mu.Unlock()
	slices.SortFunc(accounts, func(a, b Account) int {
		return cmp.Or(cmp.Compare(a.AttemptsLeft, b.AttemptsLeft), cmp.Compare(a.Name, b.Name))
	})
	return accounts
}

// Describe implements prometheus.Collector.
func (g *AccountGauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.atRisk, g.held, g.left, g.staleClient, g.staleLogin} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. Accounts with no name, and those
// past MaxUsers, are reported together as "other", and namesakes in two clouds as one.
func (g *AccountGauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	accounts, held := g.worstFirst(), 0
	series := map[string]Account{}
	for _, account := range accounts {
		if account.Held {
			held++
		}
		if account.Name == "" || len(series) >= MaxUsers {
			account.Name = other
		}
		if worse, ok := series[account.Name]; ok {
			account.AttemptsLeft = worse.AttemptsLeft
			account.StaleClients += worse.StaleClients
			if worse.LastStaleLogin.After(account.LastStaleLogin) {
				account.LastStaleLogin = worse.LastStaleLogin
			}
		}
		series[account.Name] = account
	}
	gauge(g.atRisk, len(accounts))
	gauge(g.held, held)
	for name, account := range series {
		gauge(g.left, account.AttemptsLeft, name)
		gauge(g.staleClient, account.StaleClients, name)
		if account.StaleClients > 0 {
			out <- prometheus.MustNewConstMetric(g.staleLogin, prometheus.GaugeValue, float64(account.LastStaleLogin.Unix()), name)
		}
	}
}
