package transport

import (
	"sync"
	"time"
)

// IdleDeadline ends a transfer that stalls, however long a moving one takes. With no Timeout it ends none.
type IdleDeadline struct {
	Timeout time.Duration
	Set     func(time.Time) error

	mu      sync.Mutex
	renewed time.Time
	ended   bool
}

// Renew grants at least Timeout from now. Moving a deadline costs more than
// reading the clock, so it moves in steps.
func (s *IdleDeadline) Renew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if step := s.Timeout / 16; s.Timeout > 0 && !s.ended && time.Since(s.renewed) > step {
		s.renewed = time.Now()
		_ = s.Set(s.renewed.Add(s.Timeout + step)) // the next read or write reports a closed connection
	}
}

// End sets a last deadline, which Renew no longer moves.
func (s *IdleDeadline) End(after time.Duration) { s.end(time.Now().Add(after)) }

// Lift removes the deadline for good.
func (s *IdleDeadline) Lift() { s.end(time.Time{}) }

func (s *IdleDeadline) end(last time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	_ = s.Set(last) // as in Renew
}
