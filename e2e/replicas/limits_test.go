//go:build e2e

package replicas

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestThreeReplicasAdmitOneLimit(t *testing.T) {
	t.Parallel()
	const rate, burst, maxWait, offered = 5, 10, 2, 60
	lab := harness.FindLab(t)
	// Merged reads would share their turns, and so not show the rate.
	f := startFleet(t, lab.Target, 3, "--rate=5/s", "--burst=10", "--max-wait=2s", "--merge=false")
	for name, replicas := range map[string][]*harness.Proxy{"spread evenly": f.replicas, "all to one": f.replicas[:1]} {
		t.Run(name, func(t *testing.T) {
			var statuses map[int]int
			var elapsed time.Duration
			// On a starved machine the store can miss its deadline. Such a round says nothing of sharing.
			harness.Eventually(t, "a round with no fallback", func() bool {
				send := listRegions(t, lab.As(lab.NewUser(t)).RawLogin(t).Expect(t, http.StatusCreated).Token())
				// Looking a token up counts against the longest wait, so that comes first, and the bucket then refills.
				atOnce(replicas, len(replicas), send)
				time.Sleep(time.Second)
				before := f.fallbacks(t)
				start := time.Now()
				statuses = atOnce(replicas, offered, send)
				elapsed = time.Since(start)
				return f.fallbacks(t) == before
			})
			// Nothing is refused before the burst and the whole wait are booked, and nothing is admitted ahead of its turn.
			least, most := float64(burst+rate*maxWait), burst+rate*elapsed.Seconds()
			admitted := statuses[http.StatusOK]
			t.Logf("admitted %d in %v; the limit allows %.0f to %.0f", admitted, elapsed, least, most)
			if float64(admitted) < 0.9*least || float64(admitted) > 1.1*most || admitted+statuses[http.StatusTooManyRequests] != offered {
				t.Errorf("got %v", statuses)
			}
		})
	}
}

func TestAWriteGetsThroughBesidePollingAtEveryReplica(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	f := startFleet(t, lab.Target, 2, "--rate=4/s", "--burst=1", "--max-wait=5s", "--merge=false")
	user := lab.NewUser(t)
	poll := listRegions(t, lab.As(user).RawLogin(t).Expect(t, http.StatusCreated).Token())
	var done atomic.Bool
	var pollers sync.WaitGroup
	defer pollers.Wait()
	defer done.Store(true)
	for _, replica := range f.replicas {
		for range 40 { // four times as many as max_wait has room for
			pollers.Go(func() {
				for ; !done.Load(); time.Sleep(200 * time.Millisecond) {
					poll(replica.Target)
				}
			})
		}
	}
	for _, replica := range f.replicas {
		harness.Eventually(t, "the polling to fill its queue", func() bool { return replica.Metric(t, "osproxy_refusals_total", `reason="rate"`) > 0 })
	}
	f.replicas[0].As(user).OpenStack(t, "server", "group", "create", "beside-polling").OK(t)
}
