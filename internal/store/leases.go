package store

import (
	"maps"
	"sync"
	"time"
)

const (
	// leaseTime is how long before its request a token may be paid for.
	leaseTime = 2 * time.Second
	maxLease  = 32
)

// leases are tokens that this process took from the shared buckets ahead of
// time, so that most requests need no round trip. The server leases only from
// the upper half of a bucket, so tokens that lapse unused never lower the rate.
type leases struct {
	mu      sync.Mutex
	byKey   map[string]lease
	sweptAt time.Time
}

type lease struct {
	left  int
	until time.Time
}

// take takes a leased token for each charge. If one has none, it takes nothing,
// and says how many tokens to lease for each.
func (l *leases) take(charges []Charge, now time.Time) (wanted []int, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, charge := range charges {
		last := l.byKey[charge.Key]
		if last.left > 0 && now.Before(last.until) {
			continue
		}
		if wanted == nil {
			wanted = make([]int, len(charges))
		}
		if now.Before(last.until.Add(leaseTime)) { // A bucket that is seldom used would waste its lease.
			wanted[i] = leaseSize(charge)
		}
		delete(l.byKey, charge.Key) // Requests that arrive before the answer ask for no more.
	}
	if wanted != nil {
		return wanted, false
	}
	for _, charge := range charges {
		last := l.byKey[charge.Key]
		l.byKey[charge.Key] = lease{last.left - 1, last.until}
	}
	return nil, true
}

// leaseSize is at most a tenth of the burst, and what the bucket earns back in a quarter of a second.
func leaseSize(charge Charge) int {
	return min(maxLease, charge.Burst/10, int(time.Second/4/max(charge.Interval, 1)))
}

// add notes the server's answer to a call made at the given time. Even with no
// tokens it shows that the bucket is in use.
func (l *leases) add(key string, tokens int, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.Sub(l.sweptAt) > leaseTime {
		maps.DeleteFunc(l.byKey, func(_ string, old lease) bool { return at.Sub(old.until) > leaseTime })
		l.sweptAt = at
	}
	if last := l.byKey[key]; last.left > 0 && at.Before(last.until) {
		l.byKey[key] = lease{last.left + tokens, last.until}
	} else {
		l.byKey[key] = lease{tokens, at.Add(leaseTime)}
	}
}
