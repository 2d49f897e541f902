//go:build e2e

package hostile_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// stall is a body that sends nothing more until its request ends.
type stall struct {
	reached chan struct{}
	closed  chan struct{}
	once    sync.Once
}

func (s *stall) Read([]byte) (int, error) {
	close(s.reached)
	<-s.closed
	return 0, io.ErrClosedPipe
}

func (s *stall) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

func TestStalledHTTP2LoginsCostLittle(t *testing.T) {
	const count, sent, declared = 5000, 100 << 10, 110 << 10
	s := newStage(t)
	s.run(t, 128, func() {
		ctx, hangUp := context.WithCancel(t.Context())
		var logins sync.WaitGroup
		var refused atomic.Int64
		start := strings.Repeat(" ", sent)
		crowd(t, count, 32, func(i int) error {
			rest := &stall{reached: make(chan struct{}), closed: make(chan struct{})}
			context.AfterFunc(ctx, func() { _ = rest.Close() })
			login := rig.NewRequest(ctx, http.MethodPost, s.AuthURL+"/auth/tokens", struct {
				io.Reader
				io.Closer
			}{io.MultiReader(strings.NewReader(start), rest), rest})
			if i%2 == 0 { // the others do not say how long they are
				login.ContentLength = declared
			}
			answered := make(chan struct{})
			logins.Go(func() {
				defer close(answered)
				if s.clients[1].Do(login).Status == http.StatusTooManyRequests {
					refused.Add(1)
				}
			})
			select {
			case <-rest.reached:
			case <-answered:
			}
			return nil
		})
		s.awaitBystander(t)
		hangUp()
		logins.Wait()
		if refused.Load() < count/2 {
			t.Errorf("only %d of %d were refused", refused.Load(), count)
		}
		harness.Eventually(t, "the address to log in again", func() bool { return s.login(t, s.alice).Status == http.StatusCreated })
	})
}
