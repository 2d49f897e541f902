package limit

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/store"
)

// turn is one token from each bucket that a request draws on.
type turn struct {
	charges []charge
	// shared is set if the store was charged too.
	shared bool
}

// booking is the outcome of asking for a turn. Nothing was charged if the wait was too long.
type booking struct {
	turn
	wait    time.Duration
	slowest *rule
}

// Observe charges a request as Wait would, and returns how long it would have waited.
// The error is the refusal that it would have got.
func (l *Limiter) Observe(r *Request) (time.Duration, error) {
	maxWait := r.Deadline.Sub(r.Arrived)
	booked := l.book(l.rules.Load().charges(r), maxWait)
	if booked.wait > 0 {
		r.Trace.SetRule(booked.slowest.Name)
	}
	if booked.wait > maxWait {
		return 0, booked.slowest.refusal(booked.wait)
	}
	return booked.wait, nil
}

// askForTurn gives a request its turn if there is one now. Otherwise it must get one in a lane.
func (l *Limiter) askForTurn(w *waiter) {
	booked := l.book(l.rules.Load().charges(w.request), 0)
	if booked.wait == 0 {
		w.turn = booked.turn
		return
	}
	w.unpaid = new(booked)
	w.request.Trace.SetRule(booked.slowest.Name)
}

// book takes the next turn, unless it is more than maxWait away.
func (l *Limiter) book(charges []charge, maxWait time.Duration) booking {
	booked := booking{turn: turn{charges: charges}}
	if len(charges) == 0 {
		return booked
	}
	// The local buckets are always charged: they stop a flood before it reaches
	// the store, and they are up to date when the store fails.
	wait, slowest := l.local.reserve(charges, maxWait)
	booked.wait, booked.slowest = wait, charges[slowest].rule
	if wait > maxWait || l.shared == nil {
		return booked
	}
	wait, slowest, err := l.shared.Reserve(context.Background(), sharedCharges(charges), maxWait)
	switch {
	case err != nil:
		l.meters.Fallbacks.Inc()
	case wait > maxWait:
		l.local.refund(charges)
		booked.wait, booked.slowest = wait, charges[slowest].rule
	default:
		booked.wait, booked.shared = max(booked.wait, wait), true
	}
	return booked
}

func (l *Limiter) refund(t turn) {
	l.local.refund(t.charges)
	if t.shared {
		_ = l.shared.Refund(context.Background(), sharedCharges(t.charges)) // a lost refund errs on the slow side
	}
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
