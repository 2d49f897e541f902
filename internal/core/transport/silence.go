package transport

import (
	"sync"
	"time"
)

// Silence ends a transfer that stalls, however long a moving one takes.
type Silence struct {
	Limit       time.Duration
	SetDeadline func(time.Time) error

	mu      sync.Mutex
	renewed time.Time
	ended   bool
}

// Renew grants at least Limit from now. Moving a deadline costs more than
// reading the clock, so it moves in steps.
func (s *Silence) Renew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if step := s.Limit / 16; !s.ended && time.Since(s.renewed) > step {
		s.renewed = time.Now()
		_ = s.SetDeadline(s.renewed.Add(s.Limit + step)) // the next read or write reports a closed connection
	}
}

// End sets a last deadline, which Renew no longer moves.
func (s *Silence) End(after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	_ = s.SetDeadline(time.Now().Add(after)) // as in Renew
}
