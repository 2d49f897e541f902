// Package throttle has the kinds of rate limit that clouds apply, for tests and benchmarks.
package throttle

import (
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limit reports whether a request that arrives now is allowed. It is safe for concurrent use.
type Limit func() bool

// TokenBucket allows a steady rate, and a burst after a rest.
func TokenBucket(perSecond float64, burst int) Limit {
	return rate.NewLimiter(rate.Limit(perSecond), burst).Allow
}

// FixedWindow allows count requests in each window of the clock.
func FixedWindow(count int, window time.Duration) Limit {
	var current time.Time
	var used int
	return locked(func() bool {
		if start := time.Now().Truncate(window); !start.Equal(current) {
			current, used = start, 0
		}
		used++
		return used <= count
	})
}

// SlidingWindow allows count requests in any stretch of that length.
func SlidingWindow(count int, window time.Duration) Limit {
	var allowed []time.Time
	return locked(func() bool {
		for len(allowed) > 0 && time.Since(allowed[0]) >= window {
			allowed = allowed[1:]
		}
		if len(allowed) >= count {
			return false
		}
		allowed = append(allowed, time.Now())
		return true
	})
}

// Random refuses a share of the requests, whatever their rate.
func Random(share float64, seed uint64) Limit {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // seeded, so that a run can be repeated
	return locked(func() bool { return random.Float64() >= share })
}

func locked(limit Limit) Limit {
	var mu sync.Mutex
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return limit()
	}
}
