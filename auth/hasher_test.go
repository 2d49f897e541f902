package auth

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// HashCheaply lasts until the test ends.
func HashCheaply(t *testing.T) {
	released := argonKiB
	argonKiB = 8
	t.Cleanup(func() { argonKiB = released })
}

func TestAFloodOfMadeUpNamesIsOnlyAFewHashesAhead(t *testing.T) {
	const flooders, each = 6, 100
	for _, victim := range []hashQueue{{address: "elsewhere"}, {address: "0", confirmed: true}} {
		HashCheaply(t)
		synctest.Test(t, func(t *testing.T) {
			h := newHasher("cloud")
			_ = h.slots.Acquire(t.Context(), maxHashesAtOnce)
			var all sync.WaitGroup
			var done, ahead atomic.Int32
			for i := range flooders * each {
				all.Go(func() {
					_, _ = h.hash(t.Context(), hashQueue{address: fmt.Sprint(i % flooders)}, fmt.Sprint(i), "x")
					done.Add(1)
				})
			}
			synctest.Wait()
			all.Go(func() {
				_, _ = h.hash(t.Context(), victim, "bob", "right")
				ahead.Store(done.Load())
			})
			synctest.Wait()
			h.slots.Release(1) // one at a time, so that the order is the queue's
			all.Wait()
			if ahead.Load() > flooders*each/2 {
				t.Errorf("%d hashes went first", ahead.Load())
			}
		})
	}
}
