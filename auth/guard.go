// Package auth keeps logins from locking an account, and knows whose a token is.
// The rules are in auth/lockout: this package does the storing and the sending.
package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
)

// maxRemembered bounds each of the guard's caches.
const maxRemembered = 20_000

// Guard stands between logins and one Keystone. It carries out what lockout.Policy decides.
type Guard struct {
	cloud    string
	settings atomic.Pointer[settings]
	metrics  *metrics.Metrics

	records   *records
	hasher    *hasher
	witnesses *witnesses
	probes    *probes
	failures  *failures
	audit     *audit
	regulars  cache.Cache[regular, keystone.Entity]

	proofs  sync.Map     // digest to *proofInFlight
	sending sync.RWMutex // read-held by each attempt in flight
}

type settings struct {
	policy   lockout.Policy
	login    config.Login
	maxWait  time.Duration
	loopback bool
}

// regular is an address and the name that it has logged in by.
type regular struct {
	address  string
	spelling keystone.Spelling
}

// NewGuard returns a Guard for the configured cloud.
func NewGuard(cfg *config.Config, st store.Store, m *metrics.Metrics, log *slog.Logger) *Guard {
	g := &Guard{
		cloud:     cfg.Upstream.AuthURL,
		metrics:   m,
		records:   newRecords(st, log),
		hasher:    newHasher(cfg.Upstream.AuthURL),
		witnesses: &witnesses{byCredential: cache.New[digest, *witness](maxRemembered), latest: cache.New[string, *witness](maxRemembered)},
		probes:    &probes{lastLoss: cache.New[string, time.Time](maxRemembered)},
		failures:  newFailures(),
		audit:     newAudit(log),
		regulars:  cache.New[regular, keystone.Entity](maxRemembered),
	}
	g.Configure(cfg)
	return g
}

// PolicyOf returns the configured Policy.
func PolicyOf(cfg *config.Config) lockout.Policy { return lockout.Policy{Threshold: cfg.Lockout.Threshold, Duration: cfg.Lockout.Duration, ForgetAfter: cfg.Lockout.ForgetAfter} }

// Configure applies new settings.
func (g *Guard) Configure(cfg *config.Config) {
	g.settings.Store(&settings{
		policy:  PolicyOf(cfg),
		login:   cfg.Login,
		maxWait: cfg.Limits.MaxWait,
		// A front proxy on the same machine brings strangers to a loopback listener.
		loopback: cfg.Loopback() && len(cfg.TrustedProxies) == 0,
	})
	g.metrics.LockoutThreshold.Set(float64(cfg.Lockout.Threshold))
}

// Regular returns who last logged in from a login's address by the same name, if anyone.
func (g *Guard) Regular(l *Login) keystone.Entity {
	user, known := g.regulars.Get(regular{l.Client.Address, l.Spelling})
	if known {
		l.confirmed.Store(true)
	}
	return user
}

// Login answers a login or a password change. The error, but for a failure to
// reach Keystone, is an *apierror.Error.
func (g *Guard) Login(ctx context.Context, l *Login, send keystone.Send) (*keystone.Answer, error) {
	if !l.HasPassword {
		return g.loginWithoutPassword(ctx, l, send)
	}
	answer, err := g.newFlow(l, send).run(ctx)
	outcome := outcomeLabel(answer, err)
	if _, local := errors.AsType[*apierror.Error](err); local && !errors.Is(err, errWrongScope) {
		g.audit.note(l, outcome)
	}
	if outcome == metrics.LoginRepeated {
		g.metrics.FailuresPrevented.Inc()
	}
	g.metrics.Logins.WithLabelValues(outcome).Inc()
	return answer, err
}

// outcomeLabel names the end of a login for the metrics.
func outcomeLabel(answer *keystone.Answer, err error) string {
	local, isLocal := errors.AsType[*apierror.Error](err)
	switch {
	case errors.Is(err, errWrongScope):
		return metrics.LoginRefused
	case isLocal && local.Status == http.StatusUnauthorized:
		return metrics.LoginRepeated
	case isLocal && local.Status < http.StatusInternalServerError:
		return metrics.LoginHeld
	case err != nil, answer.Throttled(), answer.Status >= http.StatusInternalServerError:
		return metrics.LoginUnanswered
	case answer.Succeeded(), answer.HasReceipt():
		return metrics.LoginAccepted
	}
	return metrics.LoginRefused
}

// Reject counts and audits a login that was turned away before it reached the guard.
func (g *Guard) Reject(l *Login, outcome string) {
	g.metrics.Logins.WithLabelValues(outcome).Inc()
	g.audit.note(l, outcome)
}

// Upkeep is called every second. It reports whether the store has begun afresh.
func (g *Guard) Upkeep(ctx context.Context) (refounded bool, err error) {
	g.audit.summarise(false)
	return g.records.sync(ctx)
}

// Close awaits the attempts in flight, and writes out what is pending.
func (g *Guard) Close() {
	g.sending.Lock()
	defer g.sending.Unlock()
	g.audit.summarise(true)
	g.records.flush()
}
