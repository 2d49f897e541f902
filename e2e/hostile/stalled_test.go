//go:build e2e

package hostile_test

import (
	"context"
	"fmt"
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

// An HTTP/2 client may send 1 MiB on each connection before anything reads it.
func TestWaitingHTTP2UploadsCostLittle(t *testing.T) {
	const connections, onOneConnection, size = 400, 40, 2 << 20
	s := newStage(t, "--rate=20/s", "--burst=1")
	images := s.mount(t, "image", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusNoContent)
	})
	upload := func(client rig.Client, size int64) int {
		return client.Do(rig.NewRequest(t.Context(), http.MethodPut, images+"/images/1/file", rig.Object(size))).Status
	}
	s.run(t, 128, func() {
		var refused atomic.Int64
		crowd(t, connections, connections, func(int) error {
			own := rig.Client{Transport: s.clients[1].Transport.Clone()}
			defer own.Transport.CloseIdleConnections()
			if upload(own, size) == http.StatusServiceUnavailable {
				refused.Add(1)
			}
			return nil
		})
		if refused.Load() == 0 {
			t.Error("none was refused")
		}

		// The room comes back, and uploads that share a connection count once.
		harness.Eventually(t, "the address to upload again", func() bool { return upload(s.clients[1], 1) == http.StatusNoContent })
		crowd(t, onOneConnection, onOneConnection, func(int) error {
			if status := upload(s.clients[1], 8<<10); status != http.StatusNoContent {
				return fmt.Errorf("got %d", status)
			}
			return nil
		})
	})
}
