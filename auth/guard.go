// Package auth keeps logins from locking an account, and knows whose a token is.
package auth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

const (
	// queueTime is how long a login may wait behind the others of its account.
	queueTime     = 25 * time.Second
	maxRemembered = 20_000
)

// Guard stands between logins and Keystone. It carries out what the Policy decides.
type Guard struct {
	settings atomic.Pointer[settings]
	ledger   *ledger
	hasher   *hasher
	audit    *audit
	metrics  *metrics.Metrics
	log      *slog.Logger

	// accepted holds the passwords that this process saw accepted, until their first refusal.
	accepted *otter.Cache[digest, proof]
	failures *otter.Cache[digest, failure]
	regulars *otter.Cache[regular, keystone.Entity]
	flights  sync.Map // digest to *flight: the proofs under way here
	// doubt is set from a lost answer until Keystone answers a probe.
	doubt   atomic.Bool
	probing sync.Mutex
	busy    sync.RWMutex // read-held by each attempt in flight
}

type settings struct {
	Policy
	config.Login
	observe bool
}

// regular is an address and the name that it has logged in by.
type regular struct {
	address  string
	spelling Spelling
}

// NewGuard returns a Guard for the configured cloud.
func NewGuard(cfg *config.Config, st store.Store, m *metrics.Metrics, log *slog.Logger) *Guard {
	g := &Guard{
		ledger: newLedger(st), hasher: newHasher(cfg.Upstream.AuthURL), audit: newAudit(log), metrics: m, log: log,
		accepted: otter.Must(&otter.Options[digest, proof]{MaximumSize: maxRemembered}),
		failures: newFailures(),
		regulars: otter.Must(&otter.Options[regular, keystone.Entity]{MaximumSize: maxRemembered}),
	}
	g.Configure(cfg)
	return g
}

// PolicyOf returns the configured Policy.
func PolicyOf(cfg *config.Config) Policy { return Policy(cfg.Lockout) }

// Configure applies new settings.
func (g *Guard) Configure(cfg *config.Config) {
	g.settings.Store(&settings{PolicyOf(cfg), cfg.Login, cfg.Mode == config.Observe})
	g.metrics.LockoutThreshold.Set(float64(cfg.Lockout.Threshold))
}

// Regular returns who last logged in from a login's address by the same name, if anyone.
func (g *Guard) Regular(l *Login) keystone.Entity {
	user, _ := g.regulars.GetIfPresent(regular{l.Client.Address, l.Spelling})
	return user
}

// Login answers a login or a password change. The error, but for a failure to
// reach Keystone, is an *apierror.Error.
func (g *Guard) Login(ctx context.Context, l *Login, send keystone.Send) (answer *keystone.Answer, err error) {
	v := &visit{Guard: g, settings: g.settings.Load(), login: l, send: send, deadline: time.Now().Add(queueTime)}
	switch {
	case !l.HasPassword:
		answer, err = v.withBackOff(ctx)
	case v.observe:
		answer, err = v.watch(ctx)
	case l.Kind == keystone.LoginV3 && v.Unscoped:
		answer, err = v.proveAndIssue(ctx)
	case l.ChangesPassword():
		answer, err = v.change(ctx)
	default:
		answer, err = v.direct(ctx)
	}
	g.metrics.Logins.WithLabelValues(v.result(answer, err)).Inc()
	return answer, err
}

// result names the end of a login for the metrics, and audits one that the guard answered.
func (v *visit) result(answer *keystone.Answer, err error) string {
	var local *apierror.Error
	switch {
	case v.replayed, errors.As(err, &local) && local.Status == http.StatusUnauthorized:
		v.audit.note(v.login, metrics.LoginRepeated)
		if !v.replayed {
			v.metrics.FailuresPrevented.Inc()
		}
		return metrics.LoginRepeated
	case local != nil && local.Status == http.StatusTooManyRequests:
		v.audit.note(v.login, metrics.LoginHeld)
		return metrics.LoginHeld
	case local != nil:
		v.audit.note(v.login, metrics.LoginUnanswered)
		return metrics.LoginUnanswered
	case err != nil, answer.Busy(), answer.Status >= http.StatusInternalServerError:
		return metrics.LoginUnanswered
	case outcomeOf(answer, nil) == Accepted:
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
	return g.ledger.sync(ctx)
}

// Close awaits the attempts in flight, and writes out what is pending.
func (g *Guard) Close() {
	g.busy.Lock()
	defer g.busy.Unlock()
	g.audit.summarise(true)
	if g.ledger.behind.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		defer cancel()
		if _, err := g.ledger.sync(ctx); err != nil {
			g.log.Error("the store has missed some logins", "error", err)
		}
	}
}
