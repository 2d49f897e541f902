// Package auth keeps logins from locking an account, and knows whose a token is.
// The rules are in auth/lockout: this package does the storing and the sending.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
	"github.com/osproxy/osproxy/metrics"
)

// maxRemembered bounds each of the guard's caches.
const maxRemembered = 20_000

// Guard stands between logins and one Keystone. It carries out what lockout.Policy decides.
type Guard struct {
	// ClientsAuthenticated says that every client could read the store, so no login is a guess. Set it before the first.
	ClientsAuthenticated bool

	process  string
	settings atomic.Pointer[settings]
	metrics  *metrics.Metrics

	cloud     *cloud
	records   *records
	hasher    *hasher
	witnesses *witnesses
	failures  *failures
	audit     *audit
	regulars  cache.Cache[regular, keystone.Entity]

	proofs   sync.Map // digest to *sentPassword
	canaries singleflight.Group
	sending  sync.RWMutex // read-locked by each attempt in flight
}

type settings struct {
	authURL            string
	lockout            config.Lockout
	reuse, maxWait     time.Duration
	unscoped, loopback bool
}

// regular is an address and the name that it has logged in by.
type regular struct {
	address  string
	spelling keystone.Spelling
}

// NewGuard returns a Guard for the configured cloud.
func NewGuard(cfg *config.Config, st store.Store, m *metrics.Metrics, log *slog.Logger) *Guard {
	name := urls.KeystoneName(cfg.Upstream.AuthURL)
	g := &Guard{
		process:   rand.Text(),
		metrics:   m,
		cloud:     newCloud(st, name),
		records:   newRecords(st.Of(name), log),
		hasher:    newHasher(name),
		witnesses: &witnesses{byCredential: cache.New[digest, *witness](maxRemembered), latest: cache.New[string, *witness](maxRemembered)},
		failures:  newFailures(),
		regulars:  cache.New[regular, keystone.Entity](maxRemembered),
	}
	g.audit = newAudit(log, g.Account)
	g.Configure(cfg)
	return g
}

// Configure applies new settings.
func (g *Guard) Configure(cfg *config.Config) {
	g.settings.Store(&settings{
		authURL: cfg.Upstream.AuthURL, lockout: cfg.Lockout, reuse: cfg.Login.Reuse, maxWait: cfg.Limits.MaxWait, unscoped: cfg.Login.Unscoped,
		// A front proxy on the same machine brings strangers to a loopback listener.
		loopback: cfg.Loopback() && len(cfg.TrustedProxies) == 0,
	})
	if cfg.Lockout.ThresholdGiven && !cfg.Private {
		g.cloud.give(cfg.Lockout.Threshold)
	}
	g.reportThreshold()
}

func (g *Guard) reportThreshold() {
	g.metrics.LockoutThreshold.Set(float64(g.cloud.lastView().threshold(g.settings.Load().lockout).Failures))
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
	g.learnURLs(ctx, answer)
	if err == nil && answer.Succeeded() && l.Kind == keystone.ChangeV3 {
		g.proveNewPassword(ctx, l, send)
	}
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

// proveNewPassword follows a change, on which Keystone zeroes the count only if the old password had not expired.
func (g *Guard) proveNewPassword(ctx context.Context, change *Login, send keystone.Send) {
	if f := g.newFlow(&Login{Login: change.WithNewPassword(), Client: change.Client}, send); f.form == unscopedProof {
		f.proofIsAll, f.maySkipProof, f.witness = true, false, nil
		_, _ = f.run(ctx) // else the next login will
	}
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
	refounded, err = g.records.sync(ctx)
	return refounded, cmp.Or(err, g.syncCloud(ctx))
}

func (g *Guard) syncCloud(ctx context.Context) error {
	defer g.reportThreshold()
	return g.records.read(ctx, func(ctx context.Context) error {
		_, err := g.cloud.sync(ctx)
		return err
	})
}

// Close awaits the attempts in flight, and writes out what is pending.
func (g *Guard) Close() {
	g.sending.Lock()
	defer g.sending.Unlock()
	g.audit.summarise(true)
	g.records.flush()
}
