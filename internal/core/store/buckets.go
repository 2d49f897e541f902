package store

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"
)

//go:embed buckets.lua
var luaBuckets string

const (
	// bucketTimeout is how long the server gets to answer a batch.
	bucketTimeout = 100 * time.Millisecond
	// bucketRest is how long calls fail at once after a failure.
	bucketRest = time.Second
	// batchCharges keeps one script call, during which the server does nothing else, near a millisecond.
	batchCharges = 256
	// maxBatches bounds the wait behind a server that answers in time, but too slowly for the load.
	maxBatches = 8

	refund = -time.Microsecond // as a request's longest wait
)

var errBacklog = errors.New("too many requests are waiting for it")

// buckets has one script call in flight. Requests that arrive meanwhile share
// the next, so the busier a replica is, the less each request costs.
type buckets struct {
	link    *link
	prefix  string
	script  *valkey.Lua
	timeout time.Duration

	mu       sync.Mutex
	queue    []*batch
	sending  bool
	failure  error
	failedAt time.Time
}

// batch is the arguments of one script call, and its reply once done is closed.
type batch struct {
	keys              []string
	keyIndex          map[string]int // from 1, as in Lua
	packed            []byte
	requests, charges int

	done  chan struct{}
	reply []int64
	err   error
}

func newBuckets(link *link, prefix string) *buckets {
	return &buckets{link: link, prefix: prefix, script: valkey.NewLuaScript(luaNow + luaBuckets), timeout: bucketTimeout}
}

func (b *buckets) Reserve(ctx context.Context, charges []Charge, maxWait time.Duration) (time.Duration, int, error) {
	return b.request(ctx, charges, max(maxWait, 0))
}

func (b *buckets) Refund(ctx context.Context, charges []Charge) error {
	_, _, err := b.request(ctx, charges, refund)
	return err
}

// request heeds a deadline but no cancellation: the answer is near, and without
// it the caller would not know that it has tokens to give back.
func (b *buckets) request(ctx context.Context, charges []Charge, maxWait time.Duration) (time.Duration, int, error) {
	if len(charges) == 0 {
		return 0, 0, nil
	}
	joined, place, err := b.enqueue(charges, maxWait)
	if err != nil {
		return 0, 0, err
	}
	var expired <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		expired = time.After(time.Until(deadline))
	}
	select {
	case <-joined.done:
	case <-expired:
		return 0, 0, named(b.link.name, context.DeadlineExceeded)
	}
	if joined.err != nil {
		return 0, 0, joined.err
	}
	return time.Duration(joined.reply[2*place]) * time.Microsecond, int(joined.reply[2*place+1]), nil
}

func (b *buckets) enqueue(charges []Charge, maxWait time.Duration) (joined *batch, place int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure != nil && time.Since(b.failedAt) < bucketRest {
		return nil, 0, b.failure
	}
	b.failure = nil
	if len(b.queue) == 0 || b.queue[len(b.queue)-1].charges >= batchCharges {
		if len(b.queue) == maxBatches {
			return nil, 0, named(b.link.name, errBacklog)
		}
		b.queue = append(b.queue, &batch{
			keyIndex: map[string]int{},
			packed:   make([]byte, 0, 512),
			done:     make(chan struct{}),
		})
	}
	if !b.sending {
		b.sending = true
		go b.send()
	}
	joined = b.queue[len(b.queue)-1]
	return joined, joined.add(b.prefix, charges, maxWait), nil
}

// add packs a request as buckets.lua reads it, and returns its place in the batch.
func (t *batch) add(prefix string, charges []Charge, maxWait time.Duration) int {
	t.pack(micros(maxWait), float64(len(charges)))
	for _, charge := range charges {
		index, known := t.keyIndex[charge.Key]
		if !known {
			t.keys = append(t.keys, prefix+charge.Key)
			index = len(t.keys)
			t.keyIndex[charge.Key] = index
		}
		t.pack(float64(index), micros(max(charge.Interval, 1)), float64(charge.Burst))
	}
	t.charges += len(charges)
	t.requests++
	return t.requests - 1
}

func (t *batch) pack(numbers ...float64) {
	for _, number := range numbers {
		t.packed = binary.LittleEndian.AppendUint64(t.packed, math.Float64bits(number))
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// send works off the queue.
func (b *buckets) send() {
	for {
		runtime.Gosched() // requests that are ready to run join first
		next := b.dequeue()
		if next == nil {
			return
		}
		ctx, cancel := withPatience(b.timeout)
		next.reply, next.err = b.link.evalInts(ctx, b.script, 2*next.requests, next.keys, valkey.BinaryString(next.packed))
		cancel()
		if next.err != nil {
			b.rest(next.err)
		}
		close(next.done)
	}
}

func (b *buckets) dequeue() *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending = len(b.queue) > 0; !b.sending {
		return nil
	}
	next := b.queue[0]
	b.queue = b.queue[1:]
	return next
}

// rest fails what is queued, and whatever comes within bucketRest.
func (b *buckets) rest(failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure, b.failedAt = failure, time.Now()
	for _, queued := range b.queue {
		queued.err = failure
		close(queued.done)
	}
	b.queue = nil
}
