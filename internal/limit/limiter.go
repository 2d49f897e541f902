// Package limit is the one place where a request waits: for a turn under the rate
// rules, for the rate learnt from the cloud's throttling, and for a slot. It goes
// when it can have all three, and takes along the waiting reads that its call can answer.
package limit

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

// Bounds on waiting requests. Those without a user get half of the room, so that users always find some.
const (
	maxWaitingPerOwner = 1024
	maxWaiting         = 8192
)

var errTooManyWaiting = apierror.New(http.StatusTooManyRequests, apierror.ReasonTooMany,
	"Too many requests are already waiting their turn. Send fewer at once.").After(time.Second)

// Meters are what a Limiter counts in.
type Meters struct {
	Waiting interface{ Add(float64) }
	// Fallbacks counts the turns that were given without the shared store, which had failed.
	Fallbacks interface{ Inc() }
}

// Limiter decides when each request to one cloud may go.
type Limiter struct {
	meters Meters
	rules  atomic.Pointer[rules]
	local  *buckets
	shared store.Buckets // nil without a shared store

	// mu guards the rest, and every waiter. The store is never asked under it.
	mu      sync.Mutex
	queues  map[string]*queue // by owner
	waiting int
	slots   slots
	streams streams
	calls   calls
}

// New returns a Limiter that allows everything until it is configured.
func New(shared store.Buckets, meters Meters) *Limiter {
	l := &Limiter{
		meters: meters, local: newBuckets(), shared: shared,
		queues: map[string]*queue{}, slots: slots{pools: map[Service]*pool{}}, streams: streams{}, calls: calls{},
	}
	l.rules.Store(&rules{})
	return l
}

// Configure changes the rules and the slots. A rule that keeps its name keeps its buckets.
func (l *Limiter) Configure(limits config.Limits) {
	l.rules.Store(compile(limits))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slots.capacity = limits.InFlight
	for _, p := range l.slots.pools {
		l.offerSlots(p)
	}
}

// Sweep frees what is not in use.
func (l *Limiter) Sweep() {
	l.local.sweep()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams.sweep(time.Now())
	l.slots.sweep()
	l.calls.sweep()
}

// Wait returns when a request may be sent, or when another's call has taken it along.
// It fails with a refusal, or if ctx ends. The request has then used up nothing.
func (l *Limiter) Wait(ctx context.Context, r *Request) (*Pass, error) {
	w := l.newWaiter(r, r.Deadline)
	w.sends, w.notBefore, w.delayReason = true, r.notBefore, apierror.ReasonUpstream
	if !r.HasTurn {
		l.askForTurn(w)
	}
	return l.wait(ctx, w)
}

// WaitForTurn waits under the rate rules alone, for a request that may make several calls, or none.
func (l *Limiter) WaitForTurn(ctx context.Context, r *Request) (*Pass, error) {
	w := l.newWaiter(r, r.Deadline)
	l.askForTurn(w)
	return l.wait(ctx, w)
}

// Sleep waits between two tries, whatever the deadline. It fails if ctx ends, or if too many requests wait.
func (l *Limiter) Sleep(ctx context.Context, r *Request, pause time.Duration) error {
	w := l.newWaiter(r, time.Now().Add(pause))
	w.notBefore, w.delayReason = w.deadline, ReasonRetry
	_, err := l.wait(ctx, w)
	return err
}

func (l *Limiter) wait(ctx context.Context, w *waiter) (*Pass, error) {
	if queued := l.enter(w); queued {
		select {
		case <-w.decided:
		case <-ctx.Done():
			l.leave(w, ctx.Err())
		}
	}
	if w.err != nil || w.Merged {
		w.Refund()
	}
	if w.err != nil {
		return nil, w.err
	}
	return &w.Pass, nil
}

// enter lets a request go, refuses it, or puts it in its owner's queue.
func (l *Limiter) enter(w *waiter) (queued bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, hasRoom := time.Now(), l.hasRoom(w.request)
	if w.sends {
		w.share = l.slots.join(w.request.Service(), w.owner)
		if w.request.Group.Capped && hasRoom { // the cap refuses nothing
			w.capEnds = earlier(now.Add(maxCapWait), w.deadline)
		}
	}
	if w.unpaid == nil && l.obstacleOf(w, now) == none {
		l.take(w, now)
		return false
	}
	switch {
	case !hasRoom:
		w.err = errTooManyWaiting
	case w.request.BeforeWait != nil:
		w.err = w.request.BeforeWait()
	}
	if w.err == nil {
		w.err = l.enqueue(w, now)
	}
	if w.err != nil {
		l.slots.leave(w.share)
		return false
	}
	l.serve(w.owner)
	return true
}

func (l *Limiter) hasRoom(r *Request) bool {
	owner, verified := r.owner()
	room := maxWaiting
	if !verified {
		room = maxWaiting / 2
	}
	q := l.queues[owner]
	return l.waiting < room && (q == nil || len(q.waiters) < maxWaitingPerOwner)
}

// leave takes a request out of its queue, unless it has just been let go.
func (l *Limiter) leave(w *waiter, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-w.decided:
	default:
		w.err = cause
		l.dismiss(l.queues[w.owner], func(other *waiter) bool { return other == w })
		l.serve(w.owner)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
