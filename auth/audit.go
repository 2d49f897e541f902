package auth

import (
	"log/slog"
	"sync"
	"time"

	"github.com/osproxy/osproxy/auth/lockout"
)

const (
	auditPeriod = time.Minute
	// maxAuditLines bounds the different logins that one period logs by name.
	maxAuditLines = 200
)

// audit logs each login that is answered locally: the first of a kind at once,
// and its repeats as one line a period.
type audit struct {
	log     *slog.Logger
	account func(*Login) string

	mu      sync.Mutex
	since   time.Time
	repeats map[auditEntry]int
	others  int
}

type auditEntry struct {
	account string
	client  lockout.Client
	outcome string
}

func newAudit(log *slog.Logger, account func(*Login) string) *audit {
	return &audit{log: log, account: account, since: time.Now(), repeats: map[auditEntry]int{}}
}

func (a *audit) note(l *Login, outcome string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := auditEntry{a.account(l), l.Client, outcome}
	switch _, logged := a.repeats[entry]; {
	case logged:
		a.repeats[entry]++
	case len(a.repeats) >= maxAuditLines:
		a.others++
	default:
		a.repeats[entry] = 0
		a.write(entry, 1)
	}
}

func (a *audit) write(entry auditEntry, times int) {
	a.log.Warn("audit: login answered locally", "account", entry.account, "address", entry.client.Address,
		"user_agent", entry.client.UserAgent, "outcome", entry.outcome, "count", times)
}

func (a *audit) noteRefusal(l *Login) {
	a.log.Warn("Keystone refused a password", "account", a.account(l), "address", l.Client.Address, "user_agent", l.Client.UserAgent)
}

// summarise logs the repeats, if the period is over or the proxy is stopping.
func (a *audit) summarise(stopping bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !stopping && time.Since(a.since) < auditPeriod {
		return
	}
	for entry, times := range a.repeats {
		if times == 0 {
			delete(a.repeats, entry)
			continue
		}
		a.write(entry, times)
		a.repeats[entry] = 0
	}
	if a.others > 0 {
		a.log.Warn("audit: further logins answered locally", "count", a.others)
	}
	a.since, a.others = time.Now(), 0
}
