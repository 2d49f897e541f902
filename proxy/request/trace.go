package request

import (
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Trace is what has happened to a request, for the metrics and the logs. Stages
// add to it, also after the client has gone.
type Trace struct {
	// Held is the time spent waiting in the proxy, and InCloud the time spent awaiting the cloud's answers.
	Held, InCloud Stopwatch
	// Sent is set once anything has left for the cloud.
	Sent atomic.Bool
	// Retries counts the throttled and failed answers that the client never saw.
	Retries atomic.Int32
	// NotBefore is the end of the delay that the cloud's last throttled answer has earned the request.
	NotBefore atomic.Pointer[time.Time]
	// Mergeable is set while the request asks for ErrWouldHold in place of a hold.
	Mergeable atomic.Bool
	// Merged is set if the answer came with another request's, which saved a call.
	Merged atomic.Bool
	// Rule names the limit that held or refused the request, if any.
	Rule atomic.Pointer[string]
	// WouldHold and WouldRefuse say what a limit would have done, but for observe mode.
	WouldHold, WouldRefuse atomic.Bool
	// LoggedIn is who a login turned out to be.
	LoggedIn atomic.Pointer[keystone.Identity]
	// Account is who a failed login claimed to be, spelt so that it may be logged.
	Account atomic.Pointer[string]

	holding  atomic.Bool
	lastHold atomic.Pointer[string]
}

// Hold marks the request as held, until end is called, and adds that time to
// Held. reason is the one that its refusal would have, such as apierror.ReasonRate.
func (t *Trace) Hold(reason string) (end func()) {
	began := time.Now()
	t.lastHold.Store(&reason)
	t.holding.Store(true)
	return func() {
		t.holding.Store(false)
		t.Held.AddSince(began)
	}
}

// IsHeld reports whether a hold is in progress.
func (t *Trace) IsHeld() bool { return t.holding.Load() }

// HoldReason returns the reason of the latest hold. It is empty if there was none.
func (t *Trace) HoldReason() string { return orZero(t.lastHold.Load()) }

// DelayEnd returns NotBefore, or the zero time.
func (t *Trace) DelayEnd() time.Time { return orZero(t.NotBefore.Load()) }

// RuleName returns Rule, or the empty string.
func (t *Trace) RuleName() string { return orZero(t.Rule.Load()) }

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// Stopwatch adds up durations.
type Stopwatch struct{ total atomic.Int64 }

// AddSince adds the time since start.
func (s *Stopwatch) AddSince(start time.Time) { s.total.Add(int64(time.Since(start))) }

// Total is the sum so far.
func (s *Stopwatch) Total() time.Duration { return time.Duration(s.total.Load()) }
