package proxy

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// limits is the state of the stages that make requests wait. It outlives reloads.
type limits struct {
	limiter *limit.Limiter
	lookups *limit.LookupLimiter
	retries retryBudgets

	metrics      *metrics.Metrics
	log          *slog.Logger
	observedLogs rate.Sometimes
}

func newLimits(shared store.Buckets, m *metrics.Metrics, log *slog.Logger) *limits {
	return &limits{
		limiter:      limit.New(shared, limit.Meters{Waiting: m.Waiting, Fallbacks: m.LimitFallbacks}),
		lookups:      limit.NewLookupLimiter(),
		metrics:      m,
		log:          log,
		observedLogs: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (l *limits) configure(cfg config.Limits) {
	l.limiter.Configure(cfg)
	l.metrics.LimitRate.Reset()
	l.metrics.LimitBurst.Reset()
	for _, rule := range append([]config.Rule{{Name: config.DefaultRule, Rate: cfg.Rate, Burst: cfg.Burst}}, cfg.Rules...) {
		if rule.Rate.Count > 0 {
			l.metrics.LimitRate.WithLabelValues(rule.Name).Set(rule.Rate.PerSecond())
			l.metrics.LimitBurst.WithLabelValues(rule.Name).Set(float64(rule.Burst))
		}
	}
	l.metrics.LimitMaxWait.Set(cfg.MaxWait.Seconds())
	l.metrics.LimitInFlight.Set(float64(cfg.InFlight))
}

// sweep frees what is not in use.
func (l *limits) sweep() { l.limiter.Sweep() }

// sleep makes a request wait before it is tried again. It fails if the client leaves, or if too many wait.
func (l *limits) sleep(ctx context.Context, pause time.Duration) error {
	return l.limiter.Sleep(ctx, forLimiter(request.From(ctx)), pause)
}

func forLimiter(d *request.Description) *limit.Request {
	r := &limit.Request{
		Arrived: d.Arrived, Deadline: d.Deadline, Address: d.Address, Method: d.Method, Route: d.Route, VersionDocument: d.VersionDocument,
		User: entityOf(&d.Identity.User), Project: entityOf(&d.Identity.Project), Token: d.Token, Unchecked: d.Identity == request.Unchecked,
		Trace: d.Trace, BeforeWait: d.BeforeWait,
	}
	if d.Login != nil {
		r.Login, r.Claim = true, d.Login.Claim()
	}
	return r
}

func entityOf(e *keystone.Entity) limit.Entity {
	return limit.Entity{ID: e.ID, Name: e.Name, DomainID: e.Domain.ID, DomainName: e.Domain.Name}
}
