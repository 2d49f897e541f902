package auth

import (
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	auditPeriod = time.Minute
	// maxAuditLines bounds the different logins that one period logs by name.
	maxAuditLines = 200
	maxUserAgent  = 200
)

// NewClient keeps as much of a client's own words as is safe to store.
func NewClient(address, userAgent string) Client {
	return Client{address, strings.ToValidUTF8(userAgent[:min(len(userAgent), maxUserAgent)], "?")}
}

func (l *Login) attributes() []any {
	return []any{"account", l.Spelling.String(), "address", l.Client.Address, "user_agent", l.Client.UserAgent}
}

// audit logs each login that is answered locally: the first of a kind at once,
// and its repeats as one line a period.
type audit struct {
	log         *slog.Logger
	storeErrors rate.Sometimes

	mu      sync.Mutex
	since   time.Time
	repeats map[auditEntry]int
	others  int
}

type auditEntry struct {
	spelling Spelling
	client   Client
	outcome  string
}

func newAudit(log *slog.Logger) *audit {
	return &audit{log: log, storeErrors: rate.Sometimes{Interval: 10 * time.Second}, since: time.Now(), repeats: map[auditEntry]int{}}
}

func (a *audit) note(l *Login, outcome string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := auditEntry{l.Spelling, l.Client, outcome}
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
	login := Login{Spelling: entry.spelling, Client: entry.client}
	a.log.Warn("audit: login answered locally", append(login.attributes(), "outcome", entry.outcome, "count", times)...)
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

func (a *audit) storeFailed(err error) {
	a.storeErrors.Do(func() { a.log.Error("the store failed during a login", "error", err) })
}
