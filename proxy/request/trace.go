package request

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Trace is what has happened to a request, for the metrics and the logs. Stages add to it, also
// after the client has gone. None decides anything by it.
type Trace struct {
	// InCloud is the time spent awaiting the cloud's answers.
	InCloud Stopwatch
	// Retries counts the throttled and failed answers that the client never saw.
	Retries atomic.Int32
	// Unavailable is set if one of those was a 503 that named no delay, which may be a gateway's rate limit.
	Unavailable atomic.Bool
	// Merged is set if the answer came with another request's, which saved a call.
	Merged atomic.Bool
	// Listable is set for a read that a list could answer, along with the others that wait with it.
	Listable atomic.Bool
	// Rule names the rate rule that had no turn for the request, if any.
	Rule atomic.Pointer[string]
	// WouldWait and WouldRefuse say what a limit would have done, but for observe mode.
	WouldWait, WouldRefuse atomic.Bool
	// LoggedIn is who a login turned out to be.
	LoggedIn atomic.Pointer[keystone.Identity]
	// Account is who a failed login claimed to be, spelt so that it may be logged.
	Account atomic.Pointer[string]

	waited Stopwatch

	mu sync.Mutex
	// waitingFor is the reason of the wait in progress, if there is one.
	waitingFor   string
	waitingSince time.Time
	waitedFor    map[string]time.Duration
}

// BeginWait marks the request as waiting, or changes what it waits for. reason
// is such as apierror.ReasonRate or limit.ReasonMerging.
func (t *Trace) BeginWait(reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waitingFor != "" {
		if t.waitedFor == nil {
			t.waitedFor = map[string]time.Duration{}
		}
		t.waitedFor[t.waitingFor] += time.Since(t.waitingSince)
		t.waited.AddSince(t.waitingSince)
	}
	t.waitingFor, t.waitingSince = reason, time.Now()
}

// EndWait ends the wait in progress, if there is one.
func (t *Trace) EndWait() { t.BeginWait("") }

// Waited is the time that the request has spent waiting in the proxy.
func (t *Trace) Waited() time.Duration { return t.waited.Total() }

// IsWaiting reports whether a wait is in progress.
func (t *Trace) IsWaiting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.waitingFor != ""
}

// WaitReason says what the request waits for, or else what it has waited for longest. It is empty if it never has.
func (t *Trace) WaitReason() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waitingFor != "" {
		return t.waitingFor
	}
	longest := ""
	for reason, waited := range t.waitedFor {
		if waited >= t.waitedFor[longest] {
			longest = reason
		}
	}
	return longest
}

// SetRule sets Rule.
func (t *Trace) SetRule(name string) { t.Rule.Store(&name) }

// RuleName returns Rule, or the empty string.
func (t *Trace) RuleName() string {
	if name := t.Rule.Load(); name != nil {
		return *name
	}
	return ""
}

// Stopwatch adds up durations.
type Stopwatch struct{ total atomic.Int64 }

// AddSince adds the time since start.
func (s *Stopwatch) AddSince(start time.Time) { s.total.Add(int64(time.Since(start))) }

// Total is the sum so far.
func (s *Stopwatch) Total() time.Duration { return time.Duration(s.total.Load()) }
