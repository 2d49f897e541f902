package store

import (
	"maps"
	"sync"
	"time"
)

// leaseTime is how long before its request a token may be paid for.
const leaseTime = time.Second

// leases are tokens that this process took from the shared buckets ahead of
// time, so that most requests need no round trip. The server leases only from
// the upper half of a bucket, so tokens that lapse unused never lower the rate.
type leases struct {
	mu      sync.Mutex
	byKey   map[string]*lease
	sweptAt time.Time
}

type lease struct {
	left, used int
	since      time.Time
}

// take takes a leased token for each charge. If one has none, it takes nothing,
// and says how many tokens to lease for each.
func (l *leases) take(charges []Charge, now time.Time) (wanted []int, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, charge := range charges {
		last := l.byKey[charge.Key]
		if last != nil && last.left > 0 && now.Sub(last.since) < leaseTime {
			continue
		}
		if wanted == nil {
			wanted = make([]int, len(charges))
		}
		if last != nil && now.Sub(last.since) < 2*leaseTime {
			wanted[i] = leaseSize(charge, last.used)
			delete(l.byKey, charge.Key) // Requests that arrive before the answer ask for no more.
		}
	}
	if wanted != nil {
		return wanted, false
	}
	for _, charge := range charges {
		l.byKey[charge.Key].left--
		l.byKey[charge.Key].used++
	}
	return nil, true
}

// leaseSize follows the use of the last lease, up to a tenth of the burst, and
// up to what the bucket earns back in a quarter of a second.
func leaseSize(charge Charge, used int) int {
	return min(2*(used+1), charge.Burst/10, int(leaseTime/4/max(charge.Interval, 1)))
}

// add notes the server's answer to a call made at the given time. Even with no
// tokens it shows that the bucket is in use.
func (l *leases) add(key string, tokens int, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.Sub(l.sweptAt) > leaseTime {
		maps.DeleteFunc(l.byKey, func(_ string, old *lease) bool { return at.Sub(old.since) > 2*leaseTime })
		l.sweptAt = at
	}
	if tokens > 0 || l.byKey[key] == nil {
		l.byKey[key] = &lease{left: tokens, since: at}
	}
}
