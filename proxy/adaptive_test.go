package proxy

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/testkit/throttle"
	"github.com/osproxy/osproxy/proxy/request"
)

// throttlingCloud notes when it accepted and throttled requests.
type throttlingCloud struct {
	limit      throttle.Limit
	retryAfter string
	latency    time.Duration

	mu                  sync.Mutex
	jitter              *rand.Rand
	began               time.Time
	accepted, throttled []time.Duration
}

func newThrottlingCloud(limit throttle.Limit, retryAfter string, latency time.Duration) *throttlingCloud {
	return &throttlingCloud{limit: limit, retryAfter: retryAfter, latency: latency, jitter: rand.New(rand.NewPCG(1, 2)), began: time.Now()}
}

// answer throttles faster than it serves, as a gateway does.
func (c *throttlingCloud) answer(*http.Request) *http.Response {
	c.mu.Lock()
	resp, latency := answerWith(http.StatusOK), c.latency/2+time.Duration(c.jitter.Int64N(int64(c.latency)))
	if c.limit() {
		c.accepted = append(c.accepted, time.Since(c.began))
	} else {
		c.throttled = append(c.throttled, time.Since(c.began))
		resp, latency = answerWith(http.StatusTooManyRequests, "Retry-After", c.retryAfter), latency/4
	}
	c.mu.Unlock()
	time.Sleep(latency)
	return resp
}

// perSecond is the rate of events between two whole seconds.
func perSecond(events []time.Duration, from, to int) float64 {
	count := 0
	for _, at := range events {
		if at >= time.Duration(from)*time.Second && at < time.Duration(to)*time.Second {
			count++
		}
	}
	return float64(count) / float64(to-from)
}

// keepBusy runs each worker's requests one after another.
func keepBusy(workers int, length time.Duration, send func(worker int)) {
	var all sync.WaitGroup
	end := time.Now().Add(length)
	for worker := range workers {
		all.Go(func() {
			for time.Now().Before(end) {
				send(worker)
			}
		})
	}
	all.Wait()
}

// cloudLimits make each kind of limit, for so many requests a second.
var cloudLimits = map[string]func(int) throttle.Limit{
	"bucket":               func(n int) throttle.Limit { return throttle.TokenBucket(float64(n), n) },
	"bucket with no burst": func(n int) throttle.Limit { return throttle.TokenBucket(float64(n), 1) },
	"fixed window":         func(n int) throttle.Limit { return throttle.FixedWindow(n, time.Second) },
	"sliding window":       func(n int) throttle.Limit { return throttle.SlidingWindow(n, time.Second) },
}

// throughProxy keeps workers busy behind the limits, and none may see an error.
func (c *throttlingCloud) throughProxy(t *testing.T, workers int, length time.Duration) {
	stages := pacedBefore(t, c.answer).withoutRate()
	keepBusy(workers, length, func(int) {
		if status := stages.send(described("a", "GET network /ports")); status != http.StatusOK {
			t.Errorf("a client got %d", status)
		}
	})
}

// directly keeps workers busy that go on after a 429, once any delay has ended.
func (c *throttlingCloud) directly(workers int, length time.Duration) {
	keepBusy(workers, length, func(int) {
		resp := c.answer(nil)
		defer resp.Body.Close()
		if resp.Header.Get("Retry-After") != "" {
			time.Sleep(time.Second)
		}
	})
}

func TestTheCloudsRateIsReachedWithinTenSeconds(t *testing.T) {
	for kind, newLimit := range cloudLimits {
		for _, test := range []struct {
			rate, workers int
			retryAfter    string
		}{
			{5, 10, ""}, {20, 10, ""}, {100, 10, ""},
			{5, 10, "1"}, {20, 10, "1"}, {100, 10, "1"},
			{5, 1, ""}, {20, 1, ""}, {50, 40, ""}, {50, 40, "1"},
		} {
			synctest.Test(t, func(t *testing.T) {
				cloud := newThrottlingCloud(newLimit(test.rate), test.retryAfter, 20*time.Millisecond)
				cloud.throughProxy(t, test.workers, 20*time.Second)
				reached := perSecond(cloud.accepted, 7, 10) / float64(test.rate)
				kept := perSecond(cloud.accepted, 10, 20) / float64(test.rate)
				throttled := perSecond(cloud.throttled, 10, 20) / float64(test.rate)
				if reached < 0.8 || kept < 0.8 || throttled > 0.1 {
					t.Errorf("%s %+v: reached %.2f of the rate and kept %.2f, with %.2f throttled", kind, test, reached, kept, throttled)
				}
			})
		}
	}
}

func TestAWindowOfSeveralSecondsIsFilled(t *testing.T) {
	for _, newLimit := range []func(int, time.Duration) throttle.Limit{throttle.FixedWindow, throttle.SlidingWindow} {
		for _, rate := range []int{5, 20, 100} {
			for _, retryAfter := range []string{"", "1"} {
				synctest.Test(t, func(t *testing.T) {
					cloud := newThrottlingCloud(newLimit(5*rate, 5*time.Second), retryAfter, 60*time.Millisecond)
					cloud.throughProxy(t, 10, 30*time.Second)
					reached, kept := perSecond(cloud.accepted, 5, 10)/float64(rate), perSecond(cloud.accepted, 10, 30)/float64(rate)
					if reached < 0.8 || kept < 0.8 {
						t.Errorf("%d/s, Retry-After %q: reached %.2f of the rate and kept %.2f", rate, retryAfter, reached, kept)
					}
				})
			}
		}
	}
}

// Each delay idles a lone client for a second, so it may stay under 80% of the rate.
func TestALoneClientThatGetsDelaysIsNearlyAsFastAsDirectly(t *testing.T) {
	for kind, newLimit := range cloudLimits {
		for _, rate := range []int{2, 5, 20} {
			synctest.Test(t, func(t *testing.T) {
				direct := newThrottlingCloud(newLimit(rate), "1", 20*time.Millisecond)
				direct.directly(1, 30*time.Second)
				cloud := newThrottlingCloud(newLimit(rate), "1", 20*time.Millisecond)
				cloud.throughProxy(t, 1, 30*time.Second)
				if got, want := len(cloud.accepted), len(direct.accepted); got < want*8/10 {
					t.Errorf("%s of %d/s: %d succeed, and %d directly", kind, rate, got, want)
				}
			})
		}
	}
}

func TestMethodsThatShareALimitFillItTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newThrottlingCloud(throttle.SlidingWindow(20, time.Second), "", 50*time.Millisecond)
		c := pacedBefore(t, cloud.answer)
		keepBusy(12, 30*time.Second, func(worker int) {
			method := []string{"GET", "GET", "POST", "DELETE"}[worker%4]
			if status := c.send(described("a", method+" network /ports")); status != http.StatusOK {
				t.Errorf("%s got %d", method, status)
			}
		})
		if accepted, throttled := perSecond(cloud.accepted, 10, 30), perSecond(cloud.throttled, 10, 30); accepted < 16 || throttled > accepted/2 {
			t.Errorf("%.1f a second are accepted, and %.1f throttled", accepted, throttled)
		}
	})
}

func TestRandomThrottlingCostsLittle(t *testing.T) {
	for share, least := range map[float64]float64{0.1: 0.8, 0.3: 0.8, 0.5: 0.5} {
		for seed := range uint64(10) {
			for _, retryAfter := range []string{"", "1"} {
				synctest.Test(t, func(t *testing.T) {
					direct := newThrottlingCloud(throttle.Random(share, seed), retryAfter, 200*time.Millisecond)
					direct.directly(10, 30*time.Second)
					cloud := newThrottlingCloud(throttle.Random(share, seed), retryAfter, 200*time.Millisecond)
					cloud.throughProxy(t, 10, 30*time.Second)
					if got, want := len(cloud.accepted), len(direct.accepted); float64(got) < least*float64(want) {
						t.Errorf("share %v, seed %d, Retry-After %q: %d succeed, and %d directly", share, seed, retryAfter, got, want)
					}
				})
			}
		}
	}
}

func TestALearntRateEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newThrottlingCloud(throttle.TokenBucket(5, 1), "", 20*time.Millisecond)
		c := pacedBefore(t, cloud.answer)
		keepBusy(10, 5*time.Second, func(int) { c.send(described("a", "GET network /ports")) })
		cloud.limit = func() bool { return true }
		wantNoWait := func(user string) {
			keepBusy(10, time.Nanosecond, func(int) { c.want(t, described(user, "GET network /ports"), http.StatusOK, 0) })
		}
		wantNoWait("b")
		time.Sleep(time.Minute)
		c.limits.sweep()
		wantNoWait("a")
	})
}

// throttlingOnce throttles the first request, and names a delay.
func throttlingOnce(status int, retryAfter string) func(*http.Request) *http.Response {
	var done atomic.Bool
	return func(*http.Request) *http.Response {
		if done.Swap(true) {
			return answerWith(http.StatusOK)
		}
		return answerWith(status, "Retry-After", retryAfter)
	}
}

func TestALongDelayStopsOneUsersOperationUntilItEnds(t *testing.T) {
	const action = "POST compute /servers/%036d/action"
	synctest.Test(t, func(t *testing.T) {
		c := pacedBefore(t, throttlingOnce(429, "3600"))
		c.want(t, described("a", fmt.Sprintf(action, 1)), 429, 0)
		c.limits.sweep()
		c.want(t, described("a", fmt.Sprintf(action, 2)), 429, 0)
		c.want(t, described("b", fmt.Sprintf(action, 1)), 200, 0)
		for _, call := range []string{"GET compute /servers", "DELETE compute /servers/1", "POST compute /os-keypairs", "POST network /ports"} {
			c.want(t, described("a", call), 200, 0)
		}
		time.Sleep(3590 * time.Second)
		c.limits.sweep()
		c.want(t, described("a", fmt.Sprintf(action, 1)), 200, 10*time.Second)
	})
}

func TestRequestsDoNotAllLeaveAsALongDelayEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newThrottlingCloud(throttle.TokenBucket(20, 1), "10", 20*time.Millisecond)
		c := pacedBefore(t, cloud.answer)
		keepBusy(10, time.Nanosecond, func(int) {
			d := described("a", "GET network /ports")
			if status := c.send(d); status != http.StatusOK || d.Trace.Retries.Load() > 1 {
				t.Errorf("got %d after %d retries", status, d.Trace.Retries.Load())
			}
		})
	})
}

func TestADelayForOneLoginStopsNoOtherAtItsAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := pacedBefore(t, throttlingOnce(429, "3600"))
		c.want(t, describedLogin(t, "a"), 429, 0)
		c.want(t, describedLogin(t, "b"), 200, 0)
		if d := describedLogin(t, "a"); c.send(d) == 200 || d.Trace.Waited() > 0 {
			t.Error("the login was not refused at once")
		}
	})
}

func TestAShortDelayIsForItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := pacedBefore(t, throttlingOnce(429, "2"))
		var first sync.WaitGroup
		d := described("a", "POST compute /servers")
		first.Go(func() { c.want(t, d, 200, 2*time.Second) })
		synctest.Wait()
		if reason := d.Trace.WaitReason(); reason != apierror.ReasonUpstream {
			t.Errorf("it waits for %q", reason)
		}
		c.want(t, described("a", "POST compute /servers"), 200, 0)
		first.Wait()
	})
}

func TestWhatIsMarkedSendOnceIsSentOnce(t *testing.T) {
	for _, status := range []int{429, 502} {
		synctest.Test(t, func(t *testing.T) {
			req := requestOf(described("a", "GET identity /v3/users"), nil)
			if got := pacedBefore(t, throttlingOnce(status, "1")).status(req.WithContext(request.SendOnce(req.Context()))); got != status {
				t.Errorf("after %d it was sent again", status)
			}
		})
	}
}

func TestAThrottledLoginBacksOffAndItsClientGetsADelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []time.Time
		c := pacedBefore(t, func(*http.Request) *http.Response {
			sent = append(sent, time.Now())
			return answerWith(http.StatusTooManyRequests)
		})
		resp, err := c.chain.RoundTrip(requestOf(describedLogin(t, "a"), nil))
		if err != nil || resp.StatusCode != http.StatusTooManyRequests || resp.Header.Get("Retry-After") != "1" {
			t.Fatalf("got %v, %v", resp, err)
		}
		discard(resp)
		last := len(sent) - 1
		if last < 2 || sent[last].Sub(sent[last-1]) < 2*sent[1].Sub(sent[0]) {
			t.Errorf("the pauses do not grow: it was sent at %v", sent)
		}
	})
}
