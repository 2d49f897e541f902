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
	// Merged is set if the answer came with another request's, which saved a call.
	Merged atomic.Bool
	// Rule names the limit that held or refused the request, if any.
	Rule atomic.Pointer[string]
	// LoggedIn is who a login turned out to be.
	LoggedIn atomic.Pointer[keystone.Identity]
}

// Stopwatch adds up durations.
type Stopwatch struct{ total atomic.Int64 }

// AddSince adds the time since start.
func (s *Stopwatch) AddSince(start time.Time) { s.total.Add(int64(time.Since(start))) }

// Total is the sum so far.
func (s *Stopwatch) Total() time.Duration { return time.Duration(s.total.Load()) }
