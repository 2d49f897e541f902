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

	holding atomic.Pointer[string]
}

// Hold marks the request as held, until end is called, and adds that time to
// Held. reason is the one that its refusal would have, such as metrics.ReasonRate.
func (t *Trace) Hold(reason string) (end func()) {
	began := time.Now()
	t.holding.Store(&reason)
	return func() {
		t.holding.Store(nil)
		t.Held.AddSince(began)
	}
}

// Holding returns the reason of the hold in progress. It is empty if there is none.
func (t *Trace) Holding() string { return orEmpty(t.holding.Load()) }

// RuleName returns Rule, or the empty string.
func (t *Trace) RuleName() string { return orEmpty(t.Rule.Load()) }

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// Stopwatch adds up durations.
type Stopwatch struct{ total atomic.Int64 }

// AddSince adds the time since start.
func (s *Stopwatch) AddSince(start time.Time) { s.total.Add(int64(time.Since(start))) }

// Total is the sum so far.
func (s *Stopwatch) Total() time.Duration { return time.Duration(s.total.Load()) }
