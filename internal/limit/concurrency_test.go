package limit

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/proxy/request"
)

// waitBesideAFlood is how long one request waits for a slot while a user polls Nova with 100 slow reads.
func waitBesideAFlood(t *testing.T, capacity int, d *request.Description) (wait time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := NewConcurrencyLimiter(newHolder())
		c.Resize(capacity)
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() {
				if slot, err := c.Acquire(arrive(t.Context(), read("flooder", "compute"), time.Minute)); err == nil {
					time.Sleep(time.Second)
					c.Release(slot)
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		slot, err := c.Acquire(arrive(t.Context(), d, time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		wait = time.Since(start)
		c.Release(slot)
		flood.Wait()
		c.Sweep()
		if len(c.pools) != 0 {
			t.Error("a slot was never freed")
		}
	})
	return wait
}

func TestAFloodLeavesSlotsForOthers(t *testing.T) {
	for name, c := range map[string]struct {
		capacity int
		request  *request.Description
		want     time.Duration
	}{
		"another user":                  {8, read("other", "compute"), 0},
		"its own write":                 {8, write("flooder", "compute"), 0},
		"another user, at the one slot": {1, read("other", "compute"), time.Second},
		"its own write, at the one":     {1, write("flooder", "compute"), time.Second},
		"another service on the origin": {1, read("flooder", "network"), 0},
		"its own read, at 4 a second":   {8, read("flooder", "compute"), 25 * time.Second},
	} {
		if wait := waitBesideAFlood(t, c.capacity, c.request); wait != c.want {
			t.Errorf("%s waits %s, want %s", name, wait, c.want)
		}
	}
}
