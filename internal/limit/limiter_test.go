package limit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

type takesAll struct{}

func (takesAll) Take(Read) bool { return true }

// Users read and write at random, often hang up, and meet a cloud that throttles.
func TestNoLimitIsExceededAndNothingIsLeftBehind(t *testing.T) {
	const rate, burst, inFlight, clients, requestsEach = 40, 10, 20, 60, 30
	rule := config.Rule{Name: "r", Per: config.PerAll, Rate: perSecond(rate), Burst: burst}
	for seed := range uint64(10) {
		withLimiter(t, config.Limits{InFlight: inFlight, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
			var sent, merged, unanswered atomic.Int64
			began := time.Now()
			try := func(random *rand.Rand) {
				upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
				r := arrive(read(fmt.Sprint(random.IntN(3)), "network"), upTo(3*time.Second))
				if random.IntN(3) == 0 {
					r.Method = http.MethodPost
				} else {
					r.Group = Group{Key: GroupKey{1}, Size: 100, Capped: true, Read: takesAll{}}
				}
				ctx, hangUp := context.WithTimeout(t.Context(), upTo(3*time.Second))
				defer hangUp()
				pass, err := l.Wait(ctx, r)
				if time.Now().After(r.Deadline) {
					t.Errorf("seed %d: a request waited past its deadline", seed)
				}
				if err != nil {
					return
				}
				if pass.Merged {
					merged.Add(1)
					return
				}
				if float64(sent.Add(1)) > burst+rate*(time.Since(began)+time.Millisecond).Seconds() || unanswered.Add(1) > inFlight {
					t.Errorf("seed %d: %d were sent in %s, and %d are in flight", seed, sent.Load(), time.Since(began), unanswered.Load())
				}
				time.Sleep(upTo(time.Second))
				status := []int{http.StatusOK, http.StatusOK, http.StatusOK, http.StatusTooManyRequests}[random.IntN(4)]
				pass.Answered(&http.Response{StatusCode: status})
				unanswered.Add(-1)
				pass.Release()
			}
			var all sync.WaitGroup
			for client := range uint64(clients) {
				all.Go(func() {
					random := rand.New(rand.NewPCG(seed, client))
					for range requestsEach {
						try(random)
					}
				})
			}
			all.Wait()
			if sent.Load() == 0 || merged.Load() == 0 {
				t.Errorf("seed %d: %d were sent and %d merged", seed, sent.Load(), merged.Load())
			}
			time.Sleep(crowdedFor)
			wantIdle(t, l)
		})
	}
}
