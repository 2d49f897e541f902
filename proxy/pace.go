package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/request"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

// limits is the state of the stages that hold requests. It outlives reloads.
type limits struct {
	rates       *limit.Limiter
	adaptive    *limit.Brakes
	concurrency limit.Seats
	held        limit.Held
	retries     retryBudgets

	metrics      *metrics.Metrics
	log          *slog.Logger
	observedLogs rate.Sometimes
}

func newLimits(shared store.Buckets, m *metrics.Metrics, log *slog.Logger) *limits {
	return &limits{
		rates: limit.New(shared, m), adaptive: limit.NewBrakes(),
		metrics: m, log: log, observedLogs: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (l *limits) configure(cfg config.Limits) {
	l.rates.Configure(cfg)
	l.concurrency.Resize(cfg.InFlight)
}

// sweep frees what is not in use.
func (l *limits) sweep() {
	l.rates.Sweep()
	l.concurrency.Sweep()
}

// pace holds a request until its turn under the rate rules, or refuses it and tells onRefusal.
func (l *limits) pace(onRefusal func(*request.Description)) stage {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			d := request.From(req.Context())
			ticket, err := l.awaitTurn(req.Context(), d)
			if err != nil {
				if onRefusal != nil && req.Context().Err() == nil {
					onRefusal(d)
				}
				return nil, err
			}
			resp, err := next.RoundTrip(req)
			if d.Login == nil && !d.Trace.Sent.Load() {
				l.rates.Refund(ticket)
			}
			return resp, err
		})
	}
}

func (l *limits) awaitTurn(ctx context.Context, d *request.Description) (limit.Ticket, error) {
	ticket, err := l.reserve(d)
	if err != nil || ticket.Wait == 0 {
		return ticket, err
	}
	if err := l.sleep(ctx, ticket.Wait); err != nil {
		l.rates.Refund(ticket)
		return limit.Ticket{}, err
	}
	return ticket, nil
}

func (l *limits) reserve(d *request.Description) (limit.Ticket, error) {
	seen := limit.Request{Route: d.Route, Method: d.Method, Address: d.Address, Identity: d.Identity, Discovery: d.Discovery}
	if d.Login != nil {
		seen.Login, seen.Claim = true, d.Login.Claim()
	}
	return l.rates.Reserve(&seen, d.Deadline.Sub(d.Arrived))
}

// observe reports what pace would have done, and lets the request go.
func (l *limits) observe(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		d := request.From(req.Context())
		ticket, err := l.reserve(d)
		if refusal, ok := errors.AsType[*apierror.Error](err); ok {
			l.metrics.WouldRefuse.WithLabelValues(refusal.Reason).Inc()
			l.noteObserved(d, "would_refuse")
		} else if ticket.Wait > 0 {
			l.noteObserved(d, "would_hold")
		}
		return next.RoundTrip(req)
	})
}

func (l *limits) noteObserved(d *request.Description, outcome string) {
	l.metrics.Paced(payer(d), outcome)
	l.observedLogs.Do(func() {
		l.log.Warn("observe mode let a request past a limit", "outcome", outcome, "user", payer(d), "address", d.Address, "service", d.Service())
	})
}

// sleep holds a request for a while. It fails if the client leaves, or if too many are held.
func (l *limits) sleep(ctx context.Context, pause time.Duration) error {
	_, err := waiter{l, ctx}.Wait(nil, time.Now().Add(pause))
	return err
}

// waiter is where every request is held.
type waiter struct {
	limits *limits
	ctx    context.Context
}

// Wait implements limit.Waiter.
func (w waiter) Wait(ready <-chan struct{}, until time.Time) (bool, error) {
	began := time.Now()
	if !until.After(began) {
		return false, nil
	}
	d := request.From(w.ctx)
	owner, verified := d.Owner()
	if err := w.limits.held.Enter(owner, verified); err != nil {
		return false, err
	}
	defer w.limits.held.Leave(owner)
	w.limits.metrics.Held.Inc()
	defer w.limits.metrics.Held.Dec()
	defer d.Trace.Held.AddSince(began)
	select {
	case <-ready:
		return true, nil
	case <-time.After(until.Sub(began)):
		return false, nil
	case <-w.ctx.Done():
		return false, w.ctx.Err()
	}
}
