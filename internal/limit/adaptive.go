package limit

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// A delay up to shortDelay holds only the request that it was given for.
	// Gateways name such delays for a limit that is over in milliseconds.
	shortDelay = 5 * time.Second
	// maxMaintenanceDelay is how long a 503 is believed: maintenance often ends early.
	maxMaintenanceDelay = 30 * time.Second
	// forgetAfter, with no throttled answer, ends a learnt rate.
	forgetAfter = 30 * time.Second

	maxFlows         = 20_000
	maxDelaysPerFlow = 64
)

// resendPauses are for a request that is throttled again and again, with no delay named.
var resendPauses = backoff.Exponential{First: 5 * time.Millisecond, Max: 2 * time.Second}

// AdaptiveLimiter slows down what the cloud has throttled, and nothing else.
type AdaptiveLimiter struct {
	holder *Holder
	// active spares requests the lock while there are no flows.
	active atomic.Bool

	mu    sync.Mutex
	flows map[flowKey]*flow
}

// Attempt is one sending of a request.
type Attempt struct {
	sent time.Time
	held bool
}

// NewAdaptiveLimiter returns a limiter that holds nothing until the cloud throttles.
func NewAdaptiveLimiter(holder *Holder) *AdaptiveLimiter {
	return &AdaptiveLimiter{holder: holder, flows: map[flowKey]*flow{}}
}

// Wait holds a request for any delay that the cloud has named for it, and then
// for its turn at the learnt rate. The caller must Record the answer.
func (a *AdaptiveLimiter) Wait(ctx context.Context, d *request.Description) (Attempt, error) {
	f := a.find(d)
	if f == nil {
		return Attempt{sent: time.Now()}, nil
	}
	if err := a.waitOutDelay(ctx, d, f); err != nil {
		return Attempt{}, err
	}
	w, err := a.takeOrEnqueue(d, f)
	if w == nil {
		return Attempt{sent: time.Now()}, err
	}
	_, err = a.holder.Wait(ctx, apierror.ReasonUpstream, w.ready, d.Deadline)
	served := !a.dequeue(f, w)
	if err == nil && !served {
		err = throttledRefusal(time.Second)
	}
	if err == nil {
		err = a.waitOutDelay(ctx, d, f) // one may have been named meanwhile
	}
	return Attempt{sent: time.Now(), held: true}, err
}

// Record learns from the cloud's answer, and reports whether it was throttling.
func (a *AdaptiveLimiter) Record(d *request.Description, attempt Attempt, resp *http.Response) bool {
	delay, throttled := Throttled(resp)
	if !throttled {
		if f := a.find(d); f != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			f.accept(time.Now(), attempt.sent, attempt.held)
			f.serve()
		}
		return false
	}
	if resp.StatusCode == http.StatusServiceUnavailable {
		delay = min(delay, maxMaintenanceDelay)
	}
	delayed := delay > 0
	if resends := int(d.Trace.Retries.Load()); resends > 0 {
		delay = max(delay, resendPauses.Jittered(resends-1))
	}
	key := flowOf(d)
	a.mu.Lock()
	defer a.mu.Unlock()
	f, now := a.findOrAdd(key), time.Now()
	f.throttledAt = now
	if delay > shortDelay && len(f.operationDelays) < maxDelaysPerFlow {
		f.operationDelays[operationOf(d)] = now.Add(delay)
	} else {
		d.Trace.NotBefore.Store(new(now.Add(min(delay, time.Until(d.Deadline)))))
	}
	f.throttle(now, attempt.sent, delayed, a.throttlesAnotherMethod(key))
	f.refundTurn(attempt)
	f.serve()
	return true
}

// Sweep forgets the delays that are over, and the rates of flows that are no longer throttled.
func (a *AdaptiveLimiter) Sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for key, f := range a.flows {
		maps.DeleteFunc(f.operationDelays, func(_ string, end time.Time) bool { return !end.After(now) })
		if now.Sub(f.throttledAt) <= forgetAfter {
			continue
		}
		f.estimate = newEstimate(now)
		if len(f.operationDelays) == 0 {
			delete(a.flows, key)
		}
	}
	a.active.Store(len(a.flows) > 0)
}

func (a *AdaptiveLimiter) find(d *request.Description) *flow {
	if !a.active.Load() {
		return nil
	}
	key := flowOf(d)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.flows[key]
}

func (a *AdaptiveLimiter) findOrAdd(key flowKey) *flow {
	if f := a.flows[key]; f != nil {
		return f
	}
	for other := range a.flows {
		if len(a.flows) < maxFlows {
			break
		}
		delete(a.flows, other) // its next throttled answer brings it back
	}
	f := &flow{estimate: newEstimate(time.Now()), operationDelays: map[string]time.Time{}}
	f.timer = time.AfterFunc(0, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		f.serve()
	})
	a.flows[key] = f
	a.active.Store(true)
	return f
}

func (a *AdaptiveLimiter) throttlesAnotherMethod(key flowKey) bool {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		other := key
		other.method = method
		if other != key && a.flows[other] != nil {
			return true
		}
	}
	return false
}

func (a *AdaptiveLimiter) waitOutDelay(ctx context.Context, d *request.Description, f *flow) error {
	end := a.delayEnd(d, f)
	switch {
	case !end.After(time.Now()):
		return nil
	case d.Trace.Mergeable.Load():
		return request.ErrWouldHold
	case end.After(d.Deadline):
		return throttledRefusal(time.Until(end))
	}
	_, err := a.holder.Wait(ctx, apierror.ReasonUpstream, nil, end)
	return err
}

func (a *AdaptiveLimiter) delayEnd(d *request.Description, f *flow) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	end := d.Trace.DelayEnd()
	if len(f.operationDelays) == 0 {
		return end
	}
	if operationEnd := f.operationDelays[operationOf(d)]; operationEnd.After(end) {
		return operationEnd
	}
	return end
}

// takeOrEnqueue returns a waiter if it is not the request's turn yet.
func (a *AdaptiveLimiter) takeOrEnqueue(d *request.Description, f *flow) (*waiter, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if f.empty() && f.takeTurn() {
		return nil, nil
	}
	if d.Trace.Mergeable.Load() {
		return nil, request.ErrWouldHold
	}
	w := newWaiter(d)
	f.push(w)
	f.serve()
	return w, nil
}

// dequeue reports whether w was still waiting.
func (a *AdaptiveLimiter) dequeue(f *flow, w *waiter) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return f.remove(w)
}

func throttledRefusal(wait time.Duration) error {
	return apierror.New(http.StatusTooManyRequests, apierror.ReasonUpstream,
		"Too many requests: the cloud has asked this user to slow down. Try again in %s s.", apierror.Seconds(wait)).After(wait)
}
