package limit

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

type sleeper struct{}

func (sleeper) Wait(ready <-chan struct{}, until time.Time) (bool, error) {
	select {
	case <-ready:
		return true, nil
	case <-time.After(time.Until(until)):
		return false, nil
	}
}

// waitBesideAFlood is how long one request waits for a seat while a user polls with 100 slow reads.
func waitBesideAFlood(t *testing.T, capacity int, owner string, read bool) (wait time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var seats Seats
		seats.Resize(capacity)
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() {
				if seat, err := seats.Take("nova", "flooder", true, sleeper{}, time.Now().Add(time.Minute)); err == nil {
					time.Sleep(time.Second)
					seats.Leave(seat)
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		seat, err := seats.Take("nova", owner, read, sleeper{}, start.Add(time.Hour))
		if wait = time.Since(start); err != nil {
			t.Fatal(err)
		}
		seats.Leave(seat)
		flood.Wait()
		if seats.Sweep(); len(seats.halls) != 0 {
			t.Error("a seat was never freed")
		}
	})
	return wait
}

func TestAFloodDelaysNeitherOtherUsersNorItsOwnWrites(t *testing.T) {
	for capacity, want := range map[int]time.Duration{8: 0, 1: time.Second} {
		if other, write := waitBesideAFlood(t, capacity, "other", true), waitBesideAFlood(t, capacity, "flooder", false); other != want || write != want {
			t.Errorf("with %d seats, another user waits %s and a write %s; want %s", capacity, other, write, want)
		}
	}
	if wait := waitBesideAFlood(t, 8, "flooder", true); wait != 25*time.Second {
		t.Errorf("the flood's own read waits %s, want 100 reads at 4 a second", wait)
	}
}

func TestPushbackIsToldFromQuota(t *testing.T) {
	const quota = -1
	for answer, want := range map[string]time.Duration{
		"429": 0, "498": 0, "429|Retry-After|soon": 0, "429|Retry-After|-4": 0, "429|Retry-After|NaN": 0,
		"429|Retry-After| 3": 3 * time.Second, "429|X-RateLimit-Retry-After|1.5": 1500 * time.Millisecond, "429|X-Retry-After|2": 2 * time.Second,
		"429|Retry-After|1e99": time.Hour, "503|Retry-After|Sat, 02 Jan 2021 10:00:07 GMT|Date|Sat, 02 Jan 2021 10:00:00 GMT": 7 * time.Second,
		"413|Retry-After|5": 5 * time.Second, "413|Retry-After|0": quota, "413": quota, "503": quota, "403|Retry-After|5": quota,
	} {
		fields := strings.Split(answer, "|")
		resp := &http.Response{StatusCode: map[string]int{"403": 403, "413": 413, "429": 429, "498": 498, "503": 503}[fields[0]], Header: http.Header{}}
		for i := 1; i < len(fields); i += 2 {
			resp.Header.Set(fields[i], fields[i+1])
		}
		if delay, ok := Pushback(resp); ok != (want != quota) || ok && delay != want {
			t.Errorf("%s: got %s, %t", answer, delay, ok)
		}
	}
}

func TestBrakesFindTheCloudsRate(t *testing.T) {
	for _, limit := range []float64{1, 5, 40} {
		synctest.Test(t, func(t *testing.T) {
			brakes, cloud, lane := NewBrakes(), rate.NewLimiter(rate.Limit(limit), 1), Lane{Owner: "a"}
			const each = 60
			var mu sync.Mutex
			var clients sync.WaitGroup
			refusals, start := 0, time.Now()
			for range 10 {
				clients.Go(func() {
					for done := 0; done < each; {
						if err := brakes.Await(lane, sleeper{}, time.Now().Add(25*time.Second)); err != nil {
							t.Error(err)
							return
						}
						sent, allowed := time.Now(), cloud.Allow()
						if time.Sleep(20 * time.Millisecond); allowed {
							brakes.Ease(lane, sent)
							done++
							continue
						}
						brakes.Slow(lane, sent, 0)
						mu.Lock()
						refusals++
						mu.Unlock()
					}
				})
			}
			clients.Wait()
			if used := 10 * each / limit / time.Since(start).Seconds(); used < 0.7 || refusals > 10*each/8 {
				t.Errorf("at %v/s: %.0f%% of the rate was used, for %d refusals", limit, 100*used, refusals)
			}
		})
	}
}

func TestBrakesHoldOneLaneAndLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		brakes, lane := NewBrakes(), Lane{Owner: "a", Service: "network"}
		passes := func(lane Lane) bool { return brakes.Await(lane, sleeper{}, time.Now()) == nil }
		brakes.Slow(lane, time.Now(), 40*time.Second)
		if passes(lane) || !passes(Lane{Owner: "b", Service: "network"}) || !passes(Lane{Owner: "a", Service: "compute"}) {
			t.Error("the wrong lanes are held")
		}
		time.Sleep(41*time.Second + releaseAfter)
		brakes.Ease(lane, time.Now())
		for range 2 {
			if !passes(lane) {
				t.Error("the brake stays on")
			}
		}
	})
}
