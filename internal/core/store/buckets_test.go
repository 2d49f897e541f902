//go:build e2e

package store

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// These buckets gain a token an hour, and waits are rounded to hours, so a test's own speed plays no part.
const anyWait = 100_000 * time.Hour

type turn struct{ hours, slowest int }

func reserve(t *testing.T, b Buckets, maxWait time.Duration, charges ...Charge) turn {
	wait, slowest, err := b.Reserve(t.Context(), charges, maxWait)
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

	must(t, s.Refund(t.Context(), []Charge{project, user}))
	want(turn{1, 0}, 0, user)
	want(turn{}, 0, project)

	for range 9 {
		must(t, s.Refund(t.Context(), []Charge{user})) // never beyond the burst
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
			wait, _, err := s.Reserve(t.Context(), []Charge{{"user", interval, 1}}, 0)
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
	replicas := []Buckets{sharedAt(t, url, testCloud), sharedAt(t, url, testCloud)}
	turns := make([]int, 4*batchCharges)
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

func BenchmarkReserve(b *testing.B) {
	s := sharedAt(b, valkeytest.Start(b).URL(), testCloud)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for charges := []Charge{{"user", time.Microsecond, 1000}}; pb.Next(); {
			if _, _, err := s.Reserve(b.Context(), charges, 0); err != nil {
				b.Error(err)
			}
		}
	})
}
