package limit

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

// waitBesideAFlood is how long one request waits for a slot while a user polls Nova with 100 slow reads.
func waitBesideAFlood(t *testing.T, capacity int, d *Request) (wait time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newLimiter(nil, config.Limits{InFlight: capacity})
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() {
				if slot, err := c.Wait(t.Context(), arrive(read("flooder", "compute"), time.Minute)); err == nil {
					time.Sleep(time.Second)
					slot.Release()
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		slot, err := c.Wait(t.Context(), arrive(d, time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		wait = time.Since(start)
		slot.Release()
		flood.Wait()
		wantIdle(t, c)
	})
	return wait
}

func TestAFloodLeavesSlotsForOthers(t *testing.T) {
	for name, c := range map[string]struct {
		capacity int
		request  *Request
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

func TestAReloadWithMoreSlotsLetsWaitingRequestsGo(t *testing.T) {
	withLimiter(t, config.Limits{InFlight: 1}, func(t *testing.T, l *Limiter) {
		first, _ := l.Wait(t.Context(), arrive(read("a", "compute"), 0))
		defer first.Release()
		time.AfterFunc(time.Second, func() { l.Configure(config.Limits{InFlight: 8}) })
		if waited, err := waitFor(t.Context(), l, read("b", "compute"), time.Minute); err != nil || waited != time.Second {
			t.Errorf("it waited %s: %v", waited, err)
		}
	})
}

func TestAFullServiceDelaysNoOtherAndUsesNoTurns(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1, InFlight: 1}, func(t *testing.T, l *Limiter) {
		stuck, _ := l.Wait(t.Context(), arrive(read("a", "compute"), 0))
		var all sync.WaitGroup
		for range 5 {
			all.Go(func() {
				if waited, err := waitFor(t.Context(), l, write("a", "compute"), 10*time.Second); !errors.Is(err, errNoSlot) || waited != 10*time.Second {
					t.Errorf("it waited %s: %v", waited, err)
				}
			})
		}
		synctest.Wait()
		if waited, err := waitFor(t.Context(), l, read("a", "network"), time.Minute); err != nil || waited != time.Second {
			t.Errorf("another service's read waited %s: %v", waited, err)
		}
		all.Wait()
		stuck.Release()
		wantIdle(t, l)
		wantAdmitted(t, l, read("a", "compute"), 1)
	})
}

func TestALoginWaitsAMinuteForASlot(t *testing.T) {
	withLimiter(t, config.Limits{InFlight: 1}, func(t *testing.T, l *Limiter) {
		stuck, _ := l.Wait(t.Context(), arrive(login("a", "home", ""), 0))
		defer stuck.Release()
		if waited, err := waitFor(t.Context(), l, login("b", "home", ""), 0); !errors.Is(err, errNoSlot) || waited != time.Minute {
			t.Errorf("it waited %s: %v", waited, err)
		}
	})
}
