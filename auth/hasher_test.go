package auth

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/argon2"
)

// HashCheaply lasts until the test ends.
func HashCheaply(t *testing.T) { HashTakes(t, 0) }

// HashTakes makes each hash take time on the clock instead of the processor, until the test ends. It counts them.
func HashTakes(t *testing.T, each time.Duration) *atomic.Int32 {
	released, hashes := idKey, new(atomic.Int32)
	idKey = func(password, salt []byte, passes, _ uint32, threads uint8, length uint32) []byte {
		hashes.Add(1)
		time.Sleep(each)
		return argon2.IDKey(password, salt, passes, 8, threads, length)
	}
	t.Cleanup(func() { idKey = released })
	return hashes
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
