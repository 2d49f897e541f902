package store

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// Its link never finishes connecting, which to a caller is a silent server.
func silentBuckets() *buckets {
	return newBuckets(&link{name: "store", tried: make(chan struct{})}, "")
}

func TestBucketsBoundTheirOwnWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := silentBuckets()
		failsAfter := func(ctx context.Context, want time.Duration) {
			start := time.Now()
			if _, _, err := b.Reserve(ctx, []Charge{{"user", time.Second, 1}}, 0); err == nil || time.Since(start) != want {
				t.Errorf("got %v after %v, want an error after %v", err, time.Since(start), want)
			}
		}
		go failsAfter(t.Context(), bucketTimeout)
		time.Sleep(bucketTimeout / 2)
		failsAfter(t.Context(), bucketTimeout/2) // queued behind the first

		time.Sleep(bucketRest - time.Nanosecond)
		failsAfter(t.Context(), 0)
		time.Sleep(time.Nanosecond)
		failsAfter(t.Context(), bucketTimeout)

		time.Sleep(bucketRest)
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		failsAfter(hurried, time.Millisecond)
		time.Sleep(bucketTimeout)
	})
}

func TestBacklogIsBounded(t *testing.T) {
	b := silentBuckets()
	b.sending = true // and stuck
	for queued := range maxBatches*batchCharges + 1 {
		_, _, err := b.enqueue([]Charge{{"user", time.Second, 1}}, 0)
		if errors.Is(err, errBacklog) != (queued == maxBatches*batchCharges) {
			t.Fatalf("with %d queued: %v", queued, err)
		}
	}
}
