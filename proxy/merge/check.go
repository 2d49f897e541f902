package merge

import (
	"crypto/sha256"
	"time"

	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/limit"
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
	// missed is set once a single read has found no object to be the sample.
	missed bool
	// agreed is set once a list has had the sample, byte for byte.
	agreed   bool
	failures int
	maxIDs   int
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

// isPromising reports whether lists are in use, or are likely to be after the next answer.
func (c check) isPromising() bool { return c.sample != nil || !c.missed }

// room is how many ids the next call may ask for, beside the sample's.
func (c check) room() int {
	switch {
	case c.sample == nil || c.failed():
		return 1
	case !c.agreed:
		return min(c.maxIDs, maxReads-1)
	}
	return c.maxIDs
}

func (c *check) countSuccess() {
	if !c.failed() {
		c.failures = 0
	}
}

// countFailure is for a surprise that a good cloud can give too.
func (c *check) countFailure() { c.failures++ }

// fail is for a cloud whose lists cannot be trusted.
func (c *check) fail() { c.failures = maxFailures }

// restart counts a failure, and asks for a new sample.
func (c *check) restart() { c.sample, c.agreed, c.failures = nil, false, c.failures+1 }

// avoidSize counts a list that failed, perhaps for the length of its URL or the time that it took.
func (c *check) avoidSize(ids int) { c.maxIDs, c.failures = min(c.maxIDs, max(2, ids/2)), c.failures+1 }

// Checks is what is known of a cloud's lists. A check that is lost is merely made again.
type Checks struct {
	byKey cache.Cache[limit.GroupKey, check]
}

// NewChecks returns Checks that trust no list yet.
func NewChecks() *Checks { return &Checks{cache.New[limit.GroupKey, check](maxChecks)} }

func (s *Checks) get(key limit.GroupKey) check {
	c, _ := s.byKey.Get(key)
	return c.orNew()
}

func (s *Checks) update(key limit.GroupKey, change func(*check)) {
	s.byKey.Update(key, func(c check, _ bool) (check, cache.Op) {
		c = c.orNew()
		change(&c)
		return c, cache.Write
	})
}

// orNew replaces a check that has expired.
func (c check) orNew() check {
	if now := time.Now(); !now.Before(c.expires) {
		return check{maxIDs: maxReads, expires: now.Add(checkLifetime)}
	}
	return c
}
