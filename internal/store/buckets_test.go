//go:build e2e

package store

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// These buckets gain a token an hour, and waits are rounded to hours, so a test's own speed plays no part.
const anyWait = 100_000 * time.Hour

type turn struct{ hours, slowest int }

func reserve(t *testing.T, s Store, maxWait time.Duration, charges ...Charge) turn {
	wait, slowest, err := s.Buckets().Reserve(t.Context(), charges, maxWait)
	if err != nil {
		t.Error(err)
	}
	return turn{int(wait.Round(time.Hour).Hours()), slowest}
}

func TestBuckets(t *testing.T) {
	s := sharedAt(t, valkeytest.Start(t).URL(), testCloud)
	want := func(want turn, maxWait time.Duration, charges ...Charge) {
		t.Helper()
		if got := reserve(t, s, maxWait, charges...); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	user, project := Charge{"user", time.Hour, 2}, Charge{"project", time.Hour, 4}
	want(turn{}, 0)
	want(turn{}, 0, project, user)
	want(turn{}, 0, project, user)
	for range 3 {
		want(turn{1, 1}, 0, project, user) // refused, so neither is charged
	}
	want(turn{}, 0, project)
	want(turn{1, 1}, time.Hour, project, user)
	want(turn{2, 0}, time.Hour, user, project)
	want(turn{1, 0}, 0, project)

	must(t, s.Buckets().Refund(t.Context(), []Charge{project, user}))
	want(turn{1, 0}, 0, user)
	want(turn{}, 0, project)

	for range 9 {
		must(t, s.Buckets().Refund(t.Context(), []Charge{user})) // never beyond the burst
	}
	want(turn{}, 0, user)
	want(turn{}, 0, user)
	want(turn{1, 0}, 0, user)

	want(turn{5, 0}, 0, Charge{"user", 5 * time.Hour, 2}) // a changed rate keeps the tokens
	want(turn{}, 0, Charge{"user", time.Microsecond, 2})
}

func TestBucketRefillsAndItsKeyExpires(t *testing.T) {
	server := valkeytest.Start(t)
	s := sharedAt(t, server.URL(), testCloud)
	const interval, tokens = 20 * time.Millisecond, 5
	start := time.Now()
	for range tokens {
		harness.Eventually(t, "a token", func() bool {
			wait, _, err := s.Buckets().Reserve(t.Context(), []Charge{{"user", interval, 1}}, 0)
			return err == nil && wait == 0
		})
	}
	if took := time.Since(start); took < (tokens-1)*interval {
		t.Errorf("%d tokens in %v", tokens, took)
	}
	harness.Eventually(t, "the key to expire", func() bool { return len(server.Strings(t, "KEYS", "*")) == 0 })
}

func TestConcurrentRequestsEachGetTheirOwnTurn(t *testing.T) {
	url := valkeytest.Start(t).URL()
	replicas := []Store{sharedAt(t, url, testCloud), sharedAt(t, url, testCloud)}
	turns := make([]int, 1000)
	var requests sync.WaitGroup
	for i := range turns {
		requests.Go(func() {
			charges := []Charge{{fmt.Sprint("own", i), time.Hour, 1}, {"all", time.Hour, 1}}
			if i%3 == 0 {
				charges = charges[1:]
			}
			got := reserve(t, replicas[i%2], anyWait, charges...)
			if turns[i] = got.hours; got.hours > 0 && got.slowest != len(charges)-1 {
				t.Errorf("request %d got another's answer: %+v", i, got)
			}
		})
	}
	requests.Wait()
	slices.Sort(turns)
	for want, got := range turns {
		if got != want {
			t.Fatalf("turn %d waits %d hours", want, got)
		}
	}
}

// scriptCalls counts the calls that reached the server.
func scriptCalls(t *testing.T, server *valkeytest.Server) (calls int) {
	_, stats, _ := strings.Cut(server.Text(t, "INFO", "commandstats"), "cmdstat_mget:")
	_, err := fmt.Sscanf(stats, "calls=%d", &calls)
	must(t, err)
	return calls
}

func TestLeasesSaveCallsAndKeepTheSharedRate(t *testing.T) {
	server := valkeytest.Start(t)
	replicas := []Store{sharedAt(t, server.URL(), testCloud), sharedAt(t, server.URL(), testCloud), sharedAt(t, server.URL(), testCloud)}
	const rate, burst = 50, 1000
	admitted, start := 0, time.Now()
	offer := func(requests int) {
		for i := range requests {
			wait, _, err := replicas[i%3].Buckets().Reserve(t.Context(), []Charge{{"user", time.Second / rate, burst}}, 0)
			must(t, err)
			if wait == 0 {
				admitted++
			}
		}
	}
	offer(burst / 3)
	if calls := scriptCalls(t, server); admitted != burst/3 || calls > admitted/4 {
		t.Errorf("a full bucket admitted %d in %d calls", admitted, calls)
	}
	offer(burst)
	if most := burst + rate*time.Since(start).Seconds(); admitted < burst*9/10 || float64(admitted) > most {
		t.Errorf("admitted %d, and the limit allows %d to %.0f", admitted, burst, most)
	}
}

// A burst of 1 is never leased from, so each request is a call.
func BenchmarkReserve(b *testing.B) {
	s := sharedAt(b, valkeytest.Start(b).URL(), testCloud)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for charges := []Charge{{"user", time.Nanosecond, 1}}; pb.Next(); {
			if _, _, err := s.Buckets().Reserve(b.Context(), charges, time.Hour); err != nil {
				b.Error(err)
			}
		}
	})
}
