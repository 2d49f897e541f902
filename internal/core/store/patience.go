package store

import (
	"context"
	"time"
)

// withPatience is a timeout that runs in steps, each begun when the last has
// ended. A pause of this process, as under a CPU quota or a flood, thus uses up
// one step, and is not blamed on a server whose answer is waiting to be read.
func withPatience(timeout time.Duration) (context.Context, context.CancelFunc) {
	const steps = 10
	ctx, cancel := context.WithCancelCause(context.Background())
	rest := time.AfterFunc(timeout/steps, func() {
		for range steps - 1 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(timeout / steps):
			}
		}
		cancel(context.DeadlineExceeded)
	})
	return ctx, func() {
		rest.Stop()
		cancel(nil)
	}
}
