package limit

import (
	"net/http"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/metrics"
)

// A brake finds the cloud's rate as TCP finds a link's: it starts low, climbs
// fast until the cloud objects again, steps back, and from then on climbs slowly.
const (
	firstRate    = 2.0 // requests a second
	lowestRate   = 0.25
	highestRate  = 200.0
	fastClimb    = 1.15 // for each answer
	slowClimb    = 0.03 // for each second
	stepBack     = 0.75
	releaseAfter = time.Minute // without an objection
	maxBrakes    = 20_000
)

// Lane is one owner's traffic to one service.
type Lane struct{ Owner, Upstream, Service string }

// Brakes slow down the lanes that the cloud has throttled.
type Brakes struct {
	lanes *otter.Cache[Lane, *brake]
}

type brake struct {
	head chan struct{} // held by the request that goes next; waiters get it in order

	mu       sync.Mutex
	rate     float64
	limitMet bool
	next     time.Time // when a request may go
	slowed   time.Time
	resumed  time.Time // the end of the last pause
}

// NewBrakes returns Brakes with none applied.
func NewBrakes() *Brakes {
	return &Brakes{otter.Must(&otter.Options[Lane, *brake]{MaximumSize: maxBrakes})}
}

// Await holds a request until its lane lets it go, or refuses it if that lies past the deadline.
func (bs *Brakes) Await(lane Lane, waiter Waiter, deadline time.Time) error {
	b, braked := bs.lanes.GetIfPresent(lane)
	if !braked {
		return nil
	}
	if next := b.peek(); next.After(deadline) {
		return throttled(next)
	}
	select {
	case <-b.head:
	default:
		if first, err := waiter.Wait(b.head, deadline); err != nil {
			return err
		} else if !first {
			return throttled(b.peek())
		}
	}
	defer func() { b.head <- struct{}{} }()
	for {
		next, gone := b.pass()
		if gone {
			return nil
		}
		if next.After(deadline) {
			return throttled(next)
		}
		if _, err := waiter.Wait(nil, next); err != nil {
			return err
		}
	}
}

func throttled(next time.Time) error {
	return apierror.New(http.StatusTooManyRequests, metrics.ReasonUpstream,
		"Too many requests: the cloud has asked this user to slow down. Try again in %s s.",
		apierror.Seconds(time.Until(next))).After(time.Until(next))
}

// peek returns when the next request may go, or the zero time for now.
func (b *brake) peek() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next.After(time.Now()) {
		return b.next
	}
	return time.Time{}
}

func (b *brake) pass() (next time.Time, gone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); !b.next.After(now) {
		b.next, gone = now.Add(b.interval()), true
	}
	return b.next, gone
}

func (b *brake) interval() time.Duration { return time.Duration(float64(time.Second) / b.rate) }

// Slow records that the cloud objected to a request sent at the given time,
// and returns how long the lane now stands still.
func (bs *Brakes) Slow(lane Lane, sent time.Time, delay time.Duration) time.Duration {
	now := time.Now()
	b, _ := bs.lanes.ComputeIfAbsent(lane, func() (*brake, bool) {
		b := &brake{head: make(chan struct{}, 1), rate: firstRate, slowed: now}
		b.head <- struct{}{}
		return b, false
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	// Requests that left together are one objection.
	if sent.After(b.slowed) {
		b.rate, b.limitMet, b.slowed = max(b.rate*stepBack, lowestRate), true, now
	}
	if delay == 0 {
		delay = b.interval()
	}
	if resume := now.Add(delay); resume.After(b.next) {
		b.next = resume
	}
	b.resumed = b.next
	return b.next.Sub(now)
}

// Ease records that the cloud took a request sent at the given time.
func (bs *Brakes) Ease(lane Lane, sent time.Time) {
	b, braked := bs.lanes.GetIfPresent(lane)
	if !braked {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case sent.Sub(b.resumed) > releaseAfter:
		bs.lanes.Invalidate(lane)
	case !sent.After(b.slowed):
	case b.limitMet:
		b.rate *= 1 + slowClimb/max(b.rate, firstRate)
	default:
		b.rate = min(b.rate*fastClimb, highestRate)
	}
}
