package store

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// calls sends count requests, one in each period, to a server that leases what it is asked for.
// It returns the size of each lease.
func calls(l *leases, charge Charge, count int, period time.Duration) (sizes []int) {
	start := time.Now()
	for i := range count {
		now := start.Add(time.Duration(i) * period)
		if wanted, taken := l.take([]Charge{charge}, now); !taken {
			l.add(charge.Key, wanted[0], now)
			sizes = append(sizes, wanted[0])
		}
	}
	return sizes
}

func TestOnlyABusyBucketWithRoomIsLeasedFrom(t *testing.T) {
	usual := Charge{"user", time.Second / 50, 100}
	for name, test := range map[string]struct {
		charge Charge
		count  int
		period time.Duration
		want   []int
	}{
		"busy":          {usual, 34, time.Millisecond, []int{0, 10, 10, 10}},
		"now and then":  {usual, 3, 2 * leaseTime, []int{0, 0, 0}},
		"tokens lapse":  {usual, 4, leaseTime, []int{0, 10, 10, 10}},
		"a slow rate":   {Charge{"user", time.Second, 100}, 3, time.Millisecond, []int{0, 0, 0}},
		"a small burst": {Charge{"user", time.Millisecond, 9}, 3, time.Millisecond, []int{0, 0, 0}},
	} {
		if got := calls(&leases{byKey: map[string]lease{}}, test.charge, test.count, test.period); !slices.Equal(got, test.want) {
			t.Errorf("%s: leased %v, want %v", name, got, test.want)
		}
	}
}

func TestARequestTakesFromEveryLeaseOrFromNone(t *testing.T) {
	l, now := leases{byKey: map[string]lease{}}, time.Now()
	both := []Charge{{"all", time.Millisecond, 100}, {"user", time.Millisecond, 100}}
	l.add("all", 2, now)
	l.add("user", 1, now)
	if _, taken := l.take(both, now); !taken {
		t.Fatal("both had a token")
	}
	if wanted, taken := l.take(both, now); taken || !slices.Equal(wanted, []int{0, 10}) || l.byKey["all"].left != 1 {
		t.Errorf("taken is %t, wanting %v, with %d left", taken, wanted, l.byKey["all"].left)
	}
}

func TestOldLeasesAreDropped(t *testing.T) {
	l, start := leases{byKey: map[string]lease{}}, time.Now()
	for i := range 1000 {
		l.add(fmt.Sprint(i), 0, start.Add(time.Duration(i)*leaseTime/10))
	}
	if len(l.byKey) > 32 {
		t.Errorf("%d leases are kept", len(l.byKey))
	}
}
