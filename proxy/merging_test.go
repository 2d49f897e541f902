package proxy

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/testkit/throttle"
	"github.com/osproxy/osproxy/proxy/request"
)

// A plan of 150 reads by id, ten at a time, takes 29 s at 5/s unless they are merged.
func TestAMergedPlanEndsSooner(t *testing.T) {
	const reads, workers, perSecond, burst = 150, 10, 5, 5
	var (
		noLimit = func() throttle.Limit { return func() bool { return true } }
		bucket  = func() throttle.Limit { return throttle.TokenBucket(perSecond, burst) }
		fixed   = func() throttle.Limit { return throttle.FixedWindow(perSecond, time.Second) }
		sliding = func() throttle.Limit { return throttle.SlidingWindow(perSecond, time.Second) }
	)
	for name, test := range map[string]struct {
		ownRate    bool
		cloudLimit func() throttle.Limit
		retryAfter string
		sooner     int
	}{
		"our rate":                         {true, noLimit, "", 6},
		"the cloud's bucket":               {false, bucket, "", 6},
		"its bucket, with a delay":         {false, bucket, "1", 6},
		"its fixed window":                 {false, fixed, "", 6},
		"its fixed window, with a delay":   {false, fixed, "1", 6},
		"its sliding window":               {false, sliding, "", 6},
		"its sliding window, with a delay": {false, sliding, "1", 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			var (
				ports          fakecloud.Ports
				calls, refused atomic.Int64
				allowed        = test.cloudLimit()
			)
			cloud := roundTripperFunc(func(req *http.Request) (*http.Response, error) {
				if !allowed() {
					refused.Add(1)
					time.Sleep(5 * time.Millisecond)
					return answerWith(http.StatusTooManyRequests, "Retry-After", test.retryAfter), nil
				}
				calls.Add(1)
				time.Sleep(60 * time.Millisecond)
				answer := httptest.NewRecorder()
				ports.ServeHTTP(answer, req)
				return answer.Result(), nil
			})
			c, cfg := chainBefore(t, cloud), config.Default().Limits
			if test.ownRate {
				cfg.Rate, cfg.Burst = config.Rate{Count: perSecond, Window: time.Second}, burst
			}
			c.limits.configure(cfg)

			began := time.Now()
			var plan sync.WaitGroup
			var started atomic.Int64
			for worker := range workers {
				plan.Go(func() {
					for started.Add(1) <= reads {
						time.Sleep(time.Duration(worker) * 3 * time.Millisecond) // a client's own work
						readPort(t, c.chain, ports.Add())
					}
				})
			}
			plan.Wait()
			took, unmerged := time.Since(began), (reads-burst)*time.Second/perSecond
			t.Logf("%s: %s, with %d calls and %d refused", name, took, calls.Load(), refused.Load())
			if took > unmerged/time.Duration(test.sooner) {
				t.Errorf("%s: the plan took %s, want %s at most", name, took, unmerged/time.Duration(test.sooner))
			}
		})
	}
}

func TestADelayIsForTheReadThatGotItAndNotForThoseThatItTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ports fakecloud.Ports
		var calls atomic.Int64
		cloud := roundTripperFunc(func(req *http.Request) (*http.Response, error) {
			if calls.Add(1) == 2 {
				return answerWith(http.StatusTooManyRequests, "Retry-After", "4"), nil
			}
			answer := httptest.NewRecorder()
			ports.ServeHTTP(answer, req)
			return answer.Result(), nil
		})
		c := chainBefore(t, cloud)
		c.limits.configure(config.Limits{Rate: config.Rate{Count: 1, Window: time.Second}, Burst: 1})

		id, began := ports.Add(), time.Now()
		var took [3]time.Duration
		var reads sync.WaitGroup
		for i := range took {
			reads.Go(func() {
				readPort(t, c.chain, id)
				took[i] = time.Since(began)
			})
			synctest.Wait()
		}
		reads.Wait()
		if want := [...]time.Duration{0, 5 * time.Second, 2 * time.Second}; took != want {
			t.Errorf("the reads took %v, want %v", took, want)
		}
	})
}

func readPort(t *testing.T, stages http.RoundTripper, id string) {
	d := described("a", "GET network /v2.0/ports/"+id)
	d.Identity.Project.ID = fakecloud.ProjectID(fakecloud.Project)
	req, _ := http.NewRequestWithContext(request.NewContext(context.Background(), d), d.Method, "https://cloud.test"+d.Route.Clean, nil)
	resp, err := stages.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("got %v, %v", resp, err)
		return
	}
	_ = resp.Body.Close()
}
