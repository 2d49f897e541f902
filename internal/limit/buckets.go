package limit

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Bounds on the buckets in use. Made-up owners have a table of their own, so they cannot crowd out users.
const (
	maxVerifiedBuckets   = 500_000
	maxUnverifiedBuckets = 20_000
)

// buckets are this process's token buckets. Only a full one is ever dropped,
// so nothing can refill one early.
type buckets struct {
	mu                   sync.Mutex
	verified, unverified map[bucketKey]*bucket
}

type bucket struct {
	*rate.Limiter
	rule *rule
}

func newBuckets() *buckets {
	return &buckets{verified: map[bucketKey]*bucket{}, unverified: map[bucketKey]*bucket{}}
}

func (b *buckets) get(c charge, now time.Time) *bucket {
	table, bound := b.unverified, maxUnverifiedBuckets
	if c.key.verified {
		table, bound = b.verified, maxVerifiedBuckets
	}
	found := table[c.key]
	if found == nil && len(table) >= bound {
		c.key = bucketKey{rule: c.key.rule, owner: "overflow"} // newcomers share one
		found = table[c.key]
	}
	if found == nil {
		found = &bucket{rate.NewLimiter(rate.Limit(c.rule.Rate.PerSecond()), c.rule.Burst), c.rule}
		table[c.key] = found
	}
	if found.rule != c.rule { // reloaded
		found.rule = c.rule
		found.SetLimitAt(now, rate.Limit(c.rule.Rate.PerSecond()))
		found.SetBurstAt(now, c.rule.Burst)
	}
	return found
}

// reserve returns the longest wait among charges, and whose it is. It takes a
// token for each, unless that wait exceeds maxWait: then for none.
func (b *buckets) reserve(charges []charge, maxWait time.Duration) (wait time.Duration, slowest int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	drawn := make([]*bucket, 0, 4)
	for i, c := range charges {
		found := b.get(c, now)
		missing := 1 - found.TokensAt(now)
		need := time.Duration(missing / float64(found.Limit()) * float64(time.Second))
		if need > wait {
			wait, slowest = need, i
		}
		drawn = append(drawn, found)
	}
	if wait <= maxWait {
		for _, found := range drawn {
			found.ReserveN(now, 1)
		}
	}
	return wait, slowest
}

func (b *buckets) refund(charges []charge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, c := range charges {
		// Reservation.Cancel would give nothing back while later requests are waiting.
		b.get(c, now).ReserveN(now, -1)
	}
}

func (b *buckets) sweep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	full := func(_ bucketKey, found *bucket) bool { return found.TokensAt(now) >= float64(found.Burst()) }
	maps.DeleteFunc(b.verified, full)
	maps.DeleteFunc(b.unverified, full)
}
