package limit

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// RateLimiter applies the rate rules.
type RateLimiter struct {
	rules   atomic.Pointer[rules]
	local   *buckets
	shared  store.Buckets // nil without a shared store
	holder  *Holder
	metrics *metrics.Metrics

	mu     sync.Mutex
	queues map[string]*rateQueue
}

// rateQueue has one user's held requests that draw on the same buckets, so any
// of them can take any turn. Only its next turn is ever booked. A long queue
// thus delays another queue, here or in another replica, by one turn at most.
type rateQueue struct {
	queue
	charges  []charge
	nextTurn time.Time
	// emptied tells the queue's goroutine that its last request has given up.
	emptied chan struct{}
}

// Turn is one token from each bucket that a request draws on.
type Turn struct {
	charges []charge
	// shared is set if the store was charged too.
	shared bool
}

// booking is the outcome of asking for a turn.
type booking struct {
	turn    Turn // zero if the wait was too long
	wait    time.Duration
	slowest *rule
}

// NewRateLimiter returns a RateLimiter that allows everything until it is configured.
func NewRateLimiter(shared store.Buckets, holder *Holder, m *metrics.Metrics) *RateLimiter {
	l := &RateLimiter{local: newBuckets(), shared: shared, holder: holder, metrics: m, queues: map[string]*rateQueue{}}
	l.rules.Store(&rules{})
	return l
}

// Configure changes the rules. A rule that keeps its name keeps its buckets.
func (l *RateLimiter) Configure(limits config.Limits) {
	l.rules.Store(compile(limits))
	l.metrics.LimitRate.Reset()
	l.metrics.LimitBurst.Reset()
	for _, rule := range append([]config.Rule{{Name: config.DefaultRule, Rate: limits.Rate, Burst: limits.Burst}}, limits.Rules...) {
		if rule.Rate.Count > 0 {
			l.metrics.LimitRate.WithLabelValues(rule.Name).Set(rule.Rate.PerSecond())
			l.metrics.LimitBurst.WithLabelValues(rule.Name).Set(float64(rule.Burst))
		}
	}
	l.metrics.LimitMaxWait.Set(limits.MaxWait.Seconds())
	l.metrics.LimitInFlight.Set(float64(limits.InFlight))
}

// Wait holds a request until its turn under every rule that applies. One that it refuses is charged to none.
func (l *RateLimiter) Wait(ctx context.Context, d *request.Description) (Turn, error) {
	charges := l.rules.Load().charges(d)
	if len(charges) == 0 {
		return Turn{}, nil
	}
	first := l.book(charges, 0)
	if first.wait == 0 {
		return first.turn, nil
	}
	if l.holder.wouldRefuse(d) {
		return Turn{}, errTooManyHeld
	}
	if d.Trace.Mergeable.Load() {
		return Turn{}, request.ErrWouldHold
	}
	d.Trace.Rule.Store(&first.slowest.Name)
	w := newWaiter(d)
	q, err := l.enqueue(d, w, charges, first)
	if err != nil {
		return Turn{}, err
	}
	_, err = l.holder.Wait(ctx, apierror.ReasonRate, w.ready, d.Deadline)
	served := !l.dequeue(q, w)
	switch {
	case err != nil:
		l.Refund(w.turn)
		return Turn{}, err
	case !served:
		return Turn{}, first.slowest.refusal(first.slowest.interval())
	}
	return w.turn, nil
}

// Observe charges a request as Wait would, and notes in its trace what would have become of it.
// The error is the refusal that it would have got.
func (l *RateLimiter) Observe(d *request.Description) error {
	charges := l.rules.Load().charges(d)
	if len(charges) == 0 {
		return nil
	}
	maxWait := d.Deadline.Sub(d.Arrived)
	booked := l.book(charges, maxWait)
	if booked.wait == 0 {
		return nil
	}
	d.Trace.Rule.Store(&booked.slowest.Name)
	if booked.wait > maxWait {
		d.Trace.WouldRefuse.Store(true)
		return booked.slowest.refusal(booked.wait)
	}
	d.Trace.WouldHold.Store(true)
	return nil
}

// Refund gives back the turn of a request that was never sent.
func (l *RateLimiter) Refund(turn Turn) {
	l.local.refund(turn.charges)
	if turn.shared {
		_ = l.shared.Refund(context.Background(), sharedCharges(turn.charges)) // a lost refund errs on the slow side
	}
}

// Sweep frees the buckets that are not in use.
func (l *RateLimiter) Sweep() { l.local.sweep() }

// book takes the next turn, unless it is more than maxWait away.
func (l *RateLimiter) book(charges []charge, maxWait time.Duration) booking {
	// The local buckets are always charged: they stop a flood before it reaches
	// the store, and they are up to date when the store fails.
	wait, slowest := l.local.reserve(charges, maxWait)
	booked := booking{wait: wait, slowest: charges[slowest].rule}
	if wait > maxWait {
		return booked
	}
	booked.turn.charges = charges
	if l.shared == nil {
		return booked
	}
	wait, slowest, err := l.shared.Reserve(context.Background(), sharedCharges(charges), maxWait)
	if err != nil {
		l.metrics.LimitFallbacks.Inc()
		return booked
	}
	if wait > maxWait {
		l.local.refund(charges)
		return booking{wait: wait, slowest: charges[slowest].rule}
	}
	booked.wait, booked.turn.shared = max(booked.wait, wait), true
	return booked
}

// enqueue refuses a request whose turn lies past its deadline. first is the booking that it failed to get.
func (l *RateLimiter) enqueue(d *request.Description, w *waiter, charges []charge, first booking) (*rateQueue, error) {
	key := queueKey(d, charges)
	l.mu.Lock()
	defer l.mu.Unlock()
	q, exists := l.queues[key]
	if !exists {
		q = &rateQueue{nextTurn: time.Now().Add(first.wait), emptied: make(chan struct{}, 1)}
	}
	wait := max(time.Until(q.nextTurn), 0) + time.Duration(q.ahead(w))*first.slowest.interval()
	if wait > time.Until(d.Deadline) {
		return nil, first.slowest.refusal(wait)
	}
	q.charges = charges // a reload may have changed their rates
	q.push(w)
	if !exists {
		l.queues[key] = q
		go l.serve(key, q)
	}
	return q, nil
}

// dequeue reports whether w was still waiting.
func (l *RateLimiter) dequeue(q *rateQueue, w *waiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !q.remove(w) {
		return false
	}
	if q.empty() && len(q.emptied) == 0 {
		q.emptied <- struct{}{}
	}
	return true
}

// serve books one turn after another for a queue, until it is empty.
func (l *RateLimiter) serve(key string, q *rateQueue) {
	for {
		charges, waiting := l.chargesOrClose(key, q)
		if !waiting {
			return
		}
		booked := l.book(charges, math.MaxInt64)
		l.mu.Lock()
		q.nextTurn = time.Now().Add(booked.wait)
		l.mu.Unlock()
		select {
		case <-time.After(booked.wait):
			l.grant(q, booked.turn)
		case <-q.emptied:
			l.Refund(booked.turn)
		}
	}
}

// chargesOrClose returns what a queue's requests draw on, or removes the queue if it has none.
func (l *RateLimiter) chargesOrClose(key string, q *rateQueue) (charges []charge, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if q.empty() {
		delete(l.queues, key)
		return nil, false
	}
	return q.charges, true
}

// grant gives a turn that has come to the request that is next.
func (l *RateLimiter) grant(q *rateQueue, turn Turn) {
	l.mu.Lock()
	if q.empty() {
		l.mu.Unlock()
		l.Refund(turn)
		return
	}
	w := q.pop()
	w.turn = turn
	l.mu.Unlock()
	close(w.ready)
}

func queueKey(d *request.Description, charges []charge) string {
	owner, _ := d.Owner()
	parts := []string{owner}
	for _, c := range charges {
		parts = append(parts, c.key.String())
	}
	return strings.Join(parts, "\n")
}

func sharedCharges(charges []charge) []store.Charge {
	shared := make([]store.Charge, len(charges))
	for i, c := range charges {
		shared[i] = store.Charge{Key: c.key.String(), Interval: c.rule.interval(), Burst: c.rule.Burst}
	}
	return shared
}

func (r *rule) refusal(wait time.Duration) error {
	seconds := apierror.Seconds(wait)
	refusal := apierror.New(http.StatusTooManyRequests, apierror.ReasonRate,
		"Too many requests: the limit %s allows %s. Try again in %s s, or send fewer at once.", r.Name, r.Rate, seconds)
	refusal.Header = http.Header{
		"RateLimit":        {fmt.Sprintf("%q;r=0;t=%s", r.Name, seconds)},
		"RateLimit-Policy": {fmt.Sprintf("%q;q=%d;w=%s", r.Name, r.Rate.Count, apierror.Seconds(r.Rate.Window))},
	}
	return refusal.After(wait)
}
