package store

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"
)

//go:embed buckets.lua
var luaBuckets string

var bucketsScript = valkey.NewLuaScript(luaNow + luaBuckets)

const (
	// bucketTimeout is how long a request waits for the server.
	bucketTimeout = 100 * time.Millisecond
	// bucketRest is how long calls fail at once after a failure.
	bucketRest = time.Second

	refund = -time.Microsecond // as a request's longest wait
)

var errResting = errors.New("the store has just failed")

// buckets are token buckets on the server. The library sends calls that overlap in one write.
type buckets struct {
	server   *server
	prefix   string
	timeout  time.Duration
	leases   leases
	failedAt atomic.Pointer[time.Time]
}

func newBuckets(server *server, prefix string) *buckets {
	return &buckets{server: server, prefix: prefix, timeout: bucketTimeout, leases: leases{byKey: map[string]lease{}}}
}

func (b *buckets) Reserve(ctx context.Context, charges []Charge, maxWait time.Duration) (time.Duration, int, error) {
	now := time.Now()
	wanted, taken := b.leases.take(charges, now)
	if taken {
		return 0, 0, nil
	}
	reply, err := b.call(ctx, charges, wanted, max(maxWait, 0))
	if err != nil {
		return 0, 0, err
	}
	for i, tokens := range reply[2:] {
		b.leases.add(charges[i].Key, int(tokens), now)
	}
	return time.Duration(reply[0]) * time.Microsecond, int(reply[1]), nil
}

func (b *buckets) Refund(ctx context.Context, charges []Charge) error {
	if len(charges) == 0 {
		return nil
	}
	_, err := b.call(ctx, charges, make([]int, len(charges)), refund)
	return err
}

// call runs buckets.lua. It ignores cancellation: the answer is near, and
// without it the caller would not know that it has tokens to give back.
func (b *buckets) call(ctx context.Context, charges []Charge, wanted []int, maxWait time.Duration) ([]int64, error) {
	if at := b.failedAt.Load(); at != nil && time.Since(*at) < bucketRest {
		return nil, errResting
	}
	keys, args := []string{b.prefix + clockKey}, []string{micros(maxWait)}
	for i, charge := range charges {
		keys = append(keys, b.prefix+charge.Key)
		args = append(args, micros(max(charge.Interval, 1)), strconv.Itoa(charge.Burst), strconv.Itoa(wanted[i]))
	}
	ctx, cancel := withRunningTimeout(context.WithoutCancel(ctx), b.timeout)
	defer cancel()
	reply, err := b.server.eval(ctx, bucketsScript, keys, args...).AsIntSlice()
	if err == nil && len(reply) != 2 && len(reply) != 2+len(charges) {
		err = named(b.server.name, errOddReply)
	}
	if err != nil {
		b.failedAt.Store(new(time.Now()))
	}
	return reply, err
}

func micros(d time.Duration) string {
	return strconv.FormatFloat(float64(d)/float64(time.Microsecond), 'f', -1, 64)
}

// withRunningTimeout counts only the time in which this process runs, by waiting in
// steps. A pause, as under a CPU quota, uses up one step, and is not blamed on a
// server whose answer is waiting to be read.
func withRunningTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	const steps = 10
	ctx, cancel := context.WithCancelCause(parent)
	rest := time.AfterFunc(timeout/steps, func() {
		for i := 1; i < steps && ctx.Err() == nil; i++ {
			time.Sleep(timeout / steps)
		}
		cancel(context.DeadlineExceeded)
	})
	return ctx, func() {
		rest.Stop()
		cancel(nil)
	}
}
