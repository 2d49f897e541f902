//go:build e2e

package store

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

func sharedWith(t testing.TB, cfg config.Config) *shared {
	t.Helper()
	opened, err := Open(&cfg)
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	s := opened.(*shared)
	s.buckets.timeout = time.Minute // so that a busy machine fails no test
	return s
}

func sharedAt(t testing.TB, url, cloud string) *shared {
	t.Helper()
	return sharedWith(t, config.Config{Store: url, Upstream: config.Upstream{AuthURL: cloud}})
}

func testSharedContract(t *testing.T, url string) {
	testContract(t, func(cloud string) Store { return sharedAt(t, url, cloud) })
}

func awaitHealth(t *testing.T, s Store) (h Health) {
	t.Helper()
	harness.Eventually(t, "a healthy store", func() bool {
		var err error
		h, err = s.Health(t.Context())
		return err == nil
	})
	return h
}

func TestSharedContract(t *testing.T) {
	testSharedContract(t, valkeytest.Start(t).URL())
}

func TestKeysOfFormatOne(t *testing.T) {
	server := valkeytest.Start(t)
	s := sharedAt(t, server.URL(), testCloud)
	health(t, s)
	must(t, s.Update(t.Context(), "accounts", "bob", set("value")))
	reserve(t, s, 0, Charge{"user", time.Hour, 1})

	const prefix = "osproxy:v1:c9d1f04bd6c9a50d:"
	want := []string{prefix + "{buckets}:user", prefix + "{records}:accounts:81", prefix + "{records}:founded"}
	if got := slices.Sorted(slices.Values(server.Strings(t, "KEYS", "*"))); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if got := server.Text(t, "HGET", want[1], digest("bob")); got != "value" {
		t.Fatalf("stored %q", got)
	}
}

func TestServerThatComesAndGoes(t *testing.T) {
	t.Parallel()
	server := valkeytest.New(t)
	s := sharedAt(t, server.URL(), testCloud)
	wantError(t, s.Update(t.Context(), "accounts", "bob", increment), server.Address, "unavailable")

	server.Start(t)
	founded := awaitHealth(t, s).Founded
	refounded := func(event string) {
		t.Helper()
		before := founded
		if founded = awaitHealth(t, s).Founded; !founded.After(before) {
			t.Fatalf("%s went unnoticed", event)
		}
	}
	server.Do(t, "FLUSHALL")
	refounded("a flush")

	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	server.Do(t, "SAVE")
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	server.Kill()
	_, err := s.Health(t.Context())
	wantError(t, err, server.Address)
	server.Start(t)
	refounded("a restart from an old snapshot")
	wantRecord(t, s, "accounts", "bob", "1")

	must(t, s.Close())
	if _, err := s.Health(t.Context()); !errors.Is(err, errClosed) {
		t.Fatalf("got %v after Close", err)
	}
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t)
	s := sharedAt(t, server.URL(), testCloud)
	s.buckets.timeout = bucketTimeout
	founded := health(t, s).Founded
	server.Signal(t, syscall.SIGSTOP)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := s.Update(ctx, "accounts", "bob", increment); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	charges := []Charge{{"user", time.Millisecond, 1}}
	_, _, err := s.Buckets().Reserve(t.Context(), charges, 0)
	wantError(t, err, server.Address)
	if _, _, err := s.Buckets().Reserve(t.Context(), charges, 0); !errors.Is(err, errResting) && !errors.Is(err, errSilent) {
		t.Errorf("the next request waited too: %v", err)
	}
	harness.Eventually(t, "calls to fail without trying", func() bool {
		_, err := s.Health(t.Context())
		return errors.Is(err, errSilent)
	})

	server.Signal(t, syscall.SIGCONT)
	if !awaitHealth(t, s).Founded.Equal(founded) {
		t.Error("a pause was taken for a loss")
	}
	harness.Eventually(t, "buckets to work again", func() bool { return s.Buckets().Refund(t.Context(), charges) == nil })
}

func TestServerThatRefusesWritesIsIll(t *testing.T) {
	server := valkeytest.Start(t)
	s := sharedAt(t, server.URL(), testCloud)
	health(t, s)
	server.Do(t, "CONFIG", "SET", "maxmemory", "1")
	_, err := s.Health(t.Context())
	wantError(t, err, "OOM")
	wantError(t, s.Update(t.Context(), "accounts", "bob", increment), "OOM")
	server.Do(t, "CONFIG", "SET", "maxmemory", "0")
	health(t, s)
}

// lossyWriter fails once after lose is set.
type lossyWriter struct {
	io.Writer
	lose *atomic.Bool
}

func (w lossyWriter) Write(p []byte) (int, error) {
	if w.lose.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	return w.Writer.Write(p)
}

// relay passes connections on to address, and hangs up in place of the first answer after lose is set.
func relay(t *testing.T, address *atomic.Pointer[string], lose *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", *address.Load()); err == nil {
					defer server.Close()
					go func() { _, _ = io.Copy(server, client) }()
					_, _ = io.Copy(lossyWriter{client, lose}, server)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestWriteWithALostAnswerIsNotRepeated(t *testing.T) {
	var lose atomic.Bool
	var target atomic.Pointer[string]
	target.Store(&valkeytest.Start(t).Address)
	s := sharedAt(t, "redis://"+relay(t, &target, &lose), testCloud)
	must(t, s.Update(t.Context(), "accounts", "bob", increment))
	err := s.Update(t.Context(), "accounts", "bob", func(old []byte, now time.Time) ([]byte, error) {
		lose.Store(string(old) == "1")
		return increment(old, now)
	})
	if err == nil {
		t.Fatal("a write with no answer was reported as done")
	}
	awaitHealth(t, s)
	wantRecord(t, s, "accounts", "bob", "2")
}
