package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/limit"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// limits is the state of the stages that hold requests. It outlives reloads.
type limits struct {
	holder      *limit.Holder
	rates       *limit.RateLimiter
	adaptive    *limit.AdaptiveLimiter
	concurrency *limit.ConcurrencyLimiter
	lookups     *limit.LookupLimiter
	retries     retryBudgets

	metrics      *metrics.Metrics
	log          *slog.Logger
	observedLogs rate.Sometimes
}

func newLimits(shared store.Buckets, m *metrics.Metrics, log *slog.Logger) *limits {
	holder := limit.NewHolder(m)
	return &limits{
		holder:       holder,
		rates:        limit.NewRateLimiter(shared, holder, m),
		adaptive:     limit.NewAdaptiveLimiter(holder),
		concurrency:  limit.NewConcurrencyLimiter(holder),
		lookups:      limit.NewLookupLimiter(),
		metrics:      m,
		log:          log,
		observedLogs: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (l *limits) configure(cfg config.Limits) {
	l.rates.Configure(cfg)
	l.concurrency.Resize(cfg.InFlight)
}

// sweep frees what is not in use.
func (l *limits) sweep() {
	l.rates.Sweep()
	l.adaptive.Sweep()
	l.concurrency.Sweep()
}

// pace holds a request until its turn under the rate rules, or refuses it and tells onRefusal.
func (l *limits) pace(onRefusal func(*request.Description)) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			turn, err := l.rates.Wait(req.Context(), d)
			if err != nil {
				if onRefusal != nil && req.Context().Err() == nil {
					onRefusal(d)
				}
				return nil, transport.Unsent(err)
			}
			resp, err := next.RoundTrip(req)
			// A login costs work even if the guard answers it.
			if d.Login == nil && !d.Trace.Sent.Load() {
				l.rates.Refund(turn)
			}
			if d.Identity == request.Unchecked && err == nil && resp.StatusCode == http.StatusUnauthorized {
				l.lookups.Of(d.Address).RejectedByService()
			}
			return resp, err
		})
	}
}

// observe reports what pace would have done, and lets the request go.
func (l *limits) observe(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		if refusal, ok := errors.AsType[*apierror.Error](l.rates.Observe(d)); ok {
			l.metrics.WouldRefuse.WithLabelValues(refusal.Reason).Inc()
			l.logObserved(d, "would_refuse")
		} else if d.Trace.WouldHold.Load() {
			l.logObserved(d, "would_hold")
		}
		return next.RoundTrip(req)
	})
}

func (l *limits) logObserved(d *request.Description, outcome string) {
	l.observedLogs.Do(func() {
		l.log.Warn("observe mode let a request past a limit",
			"outcome", outcome, "rule", d.Trace.RuleName(), "user", d.Identity.User.String(), "address", d.Address, "service", d.Service())
	})
}

// sleep holds a request before it is tried again. It fails if the client leaves, or if too many are held.
func (l *limits) sleep(ctx context.Context, pause time.Duration) error {
	_, err := l.holder.Wait(ctx, limit.ReasonRetry, nil, time.Now().Add(pause))
	return err
}
