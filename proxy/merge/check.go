package merge

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	maxChecks     = 4096
	checkLifetime = 10 * time.Minute
	// maxFailures is how many lists in a row may be of no use, before no more are tried.
	maxFailures = 3
)

// check says whether the lists of one collection, on one endpoint, equal its single
// reads. Each token has its own, since policy shows fields by role. And a sample of the
// token's project shows that it has a default security group, which a list would create.
type check struct {
	sample *sample
	// agreed is set once a list has held the sample, byte for byte.
	agreed   bool
	failures int
	expires  time.Time
}

// sample is what is kept of a single read.
type sample struct {
	id       string
	revision int64
	digest   [sha256.Size]byte // of the object
	envelope envelope
}

func (c check) failed() bool { return c.failures >= maxFailures }

// countFailure is for a surprise that a good cloud can give too.
func (c *check) countFailure() { c.failures++ }

// fail is for a cloud whose lists cannot be trusted.
func (c *check) fail() { c.failures = maxFailures }

// restart counts a failure, and asks for a new sample.
func (c *check) restart() { c.sample, c.agreed, c.failures = nil, false, c.failures+1 }

// checks has a check for each key. One that is lost is merely made again.
type checks struct {
	mu    sync.Mutex
	byKey map[key]check
}

func (s *checks) get(k key) check {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current(k)
}

func (s *checks) update(k key, change func(*check)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.current(k)
	change(&c)
	if s.byKey == nil {
		s.byKey = map[key]check{}
	}
	delete(s.byKey, k)
	for other := range s.byKey {
		if len(s.byKey) < maxChecks {
			break
		}
		delete(s.byKey, other)
	}
	s.byKey[k] = c
}

func (s *checks) current(k key) check {
	now := time.Now()
	if c := s.byKey[k]; now.Before(c.expires) {
		return c
	}
	return check{expires: now.Add(checkLifetime)}
}
