package limit

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

// Waiter holds a request.
type Waiter interface {
	// Wait returns true when ready yields, and false at until. It fails if the
	// request is abandoned, or if too many are held.
	Wait(ready <-chan struct{}, until time.Time) (bool, error)
}

// Limiter applies the rate rules.
type Limiter struct {
	rules   atomic.Pointer[rules]
	local   *buckets
	shared  store.Buckets // nil without a shared store
	metrics *metrics.Metrics

	lookupsByAddress, lookupsInAll *Rule
}

// New returns a Limiter that allows everything until it is configured.
func New(shared store.Buckets, m *metrics.Metrics) *Limiter {
	lookups := func(name string, perSecond, burst int) *Rule {
		return &Rule{Rule: config.Rule{Name: name, Rate: config.Rate{Count: perSecond, Window: time.Second}, Burst: burst}}
	}
	l := &Limiter{local: newBuckets(), shared: shared, metrics: m,
		lookupsByAddress: lookups("(lookups)", 2, 40), lookupsInAll: lookups("(all lookups)", 10, 200)}
	l.rules.Store(&rules{})
	return l
}

// Configure changes the rules. A rule that keeps its name keeps its buckets.
func (l *Limiter) Configure(limits config.Limits) {
	l.rules.Store(compile(limits))
	l.metrics.LimitRate.Reset()
	l.metrics.LimitBurst.Reset()
	for _, rule := range append([]config.Rule{{Name: DefaultRule, Rate: limits.Rate, Burst: limits.Burst}}, limits.Rules...) {
		if rule.Rate.Count > 0 {
			l.metrics.LimitRate.WithLabelValues(rule.Name).Set(rule.Rate.PerSecond())
			l.metrics.LimitBurst.WithLabelValues(rule.Name).Set(float64(rule.Burst))
		}
	}
	l.metrics.LimitMaxWait.Set(limits.MaxWait.Seconds())
	l.metrics.LimitInFlight.Set(float64(limits.InFlight))
}

// Ticket is a request's turn.
type Ticket struct {
	Wait    time.Duration
	charges []charge
	shared  []store.Charge
}

// Reserve books a turn under every rule that applies, or refuses and charges none.
func (l *Limiter) Reserve(req *Request, maxWait time.Duration) (Ticket, error) {
	ticket := Ticket{charges: l.rules.Load().charges(nil, req)}
	if len(ticket.charges) == 0 {
		return ticket, nil
	}
	// The local buckets are always charged: they stop a flood before it reaches
	// the store, and they are up to date when the store fails.
	wait, slowest := l.local.reserve(ticket.charges, maxWait)
	if wait <= maxWait && l.shared != nil {
		shared := sharedCharges(ticket.charges)
		switch sharedWait, sharedSlowest, err := l.shared.Reserve(context.Background(), shared, maxWait); {
		case err != nil:
			l.metrics.LimitFallbacks.Inc()
		case sharedWait > maxWait:
			l.local.refund(ticket.charges)
			wait, slowest = sharedWait, sharedSlowest
		default:
			wait, ticket.shared = max(wait, sharedWait), shared
		}
	}
	if wait > maxWait {
		return Ticket{}, ticket.charges[slowest].rule.refusal(wait)
	}
	ticket.Wait = wait
	return ticket, nil
}

// Refund gives back the turn of a request that was never sent.
func (l *Limiter) Refund(ticket Ticket) {
	l.local.refund(ticket.charges)
	if ticket.shared != nil {
		_ = l.shared.Refund(context.Background(), ticket.shared) // a lost refund errs on the slow side
	}
}

// ReserveLookup asks to look up an unknown token for an address. The caller
// refunds a lookup that finds a user, so only made-up tokens run out.
func (l *Limiter) ReserveLookup(address string) (Ticket, bool) {
	charges := []charge{
		{l.lookupsByAddress, bucketKey{rule: l.lookupsByAddress.Name, owner: address}},
		{l.lookupsInAll, bucketKey{rule: l.lookupsInAll.Name, verified: true}},
	}
	wait, _ := l.local.reserve(charges, 0)
	return Ticket{charges: charges}, wait == 0
}

// Sweep frees the buckets that are not in use.
func (l *Limiter) Sweep() { l.local.sweep() }

func sharedCharges(charges []charge) []store.Charge {
	shared := make([]store.Charge, len(charges))
	for i, c := range charges {
		shared[i] = store.Charge{
			Key:      c.key.rule + " " + c.key.service + " " + c.key.owner,
			Interval: c.rule.Rate.Window / time.Duration(c.rule.Rate.Count),
			Burst:    c.rule.Burst,
		}
	}
	return shared
}

func (r *Rule) refusal(wait time.Duration) error {
	seconds := apierror.Seconds(wait)
	refusal := apierror.New(http.StatusTooManyRequests, metrics.ReasonRate,
		"Too many requests: the limit %s allows %s. Try again in %s s, or send fewer at once.", r.Name, r.Rate, seconds)
	refusal.Header = http.Header{
		"RateLimit":        {fmt.Sprintf("%q;r=0;t=%s", r.Name, seconds)},
		"RateLimit-Policy": {fmt.Sprintf("%q;q=%d;w=%s", r.Name, r.Rate.Count, apierror.Seconds(r.Rate.Window))},
	}
	return refusal.After(wait)
}
