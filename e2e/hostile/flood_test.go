//go:build e2e

package hostile_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// turnedAway accepts the cloud's 401, or one of the proxy's refusals that says when to come back.
func turnedAway(got harness.Response) error {
	busy := got.Status == http.StatusTooManyRequests || got.Status == http.StatusServiceUnavailable
	if got.Status == http.StatusUnauthorized || busy && got.Header.Get("Retry-After") != "" {
		return nil
	}
	return fmt.Errorf("got %d %s", got.Status, got.Body)
}

// wantAtMost checks a count against a bucket, for however long the flood has taken.
func wantAtMost(t *testing.T, what string, got, burst int, perSecond float64, since time.Time) {
	t.Helper()
	if most := burst + int(perSecond*time.Since(since).Seconds()); got == 0 || got > most {
		t.Errorf("%d %s, want 1 to %d", got, what, most)
	}
}

func (s *stage) wantNoSeriesFor(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(s.Admin(t, "/metrics").Expect(t, http.StatusOK).Body, text) {
		t.Errorf("%q is in the metrics", text)
	}
}

func TestAFloodOfMadeUpTokens(t *testing.T) {
	s := newStage(t, "--max-wait=0")
	var arrived atomic.Int64
	nova := s.mount(t, "compute", func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	})
	s.run(t, flat, func() {
		began, padding := time.Now(), strings.Repeat("a", 8<<10) // 80 MiB, if they were kept
		crowd(t, 10_000, 32, func(i int) error {
			token := fmt.Sprint("made-up-", i, padding)
			return turnedAway(s.clients[i%2].Do(rig.NewRequest(t.Context(), http.MethodGet, nova+"/servers", nil, "X-Auth-Token", token)))
		})
		wantAtMost(t, "lookups reached Keystone", s.cloud.Validations(), 40, 2, began)
		wantAtMost(t, "requests reached the service", int(arrived.Load()), 100, 50, began)
		s.wantNoSeriesFor(t, "made-up")
	})
}

func TestAFloodOfMadeUpUsers(t *testing.T) {
	const logins = 200
	s := newStage(t, "--max-wait=0")
	bob := rig.AddUser(s.cloud.Cloud, "bob").WithPassword("stale")
	s.run(t, 128, func() {
		s.login(t, bob).Expect(t, http.StatusUnauthorized)
		// Each password takes 7 MiB to hash, and the names are short, at their limit or far past it.
		crowd(t, logins, logins, func(i int) error {
			stranger := bob
			stranger.Name = fmt.Sprint("made-up-", i, strings.Repeat("a", []int{0, 1000, 100_000}[i%3]))
			got := s.clients[i%2].Do(s.LoginRequest(t.Context(), stranger))
			if got.Status == http.StatusBadRequest && len(stranger.Name) > 1024 {
				return nil
			}
			return turnedAway(got)
		})
		harness.Eventually(t, "the address to get its turn", func() bool { return s.login(t, bob).Status == http.StatusUnauthorized })
		if failures := s.cloud.Failures(bob.ID); failures != 1 {
			t.Errorf("a refusal from before the flood is forgotten: Keystone counts %d failures", failures)
		}
		s.wantNoSeriesFor(t, "made-up")
		if logged := len(s.Stderr(t)); logged > logins<<10 {
			t.Errorf("the log has grown to %d bytes", logged)
		}
		if stored := sizeOf(t, filepath.Join(s.StateDir, "store")); stored > logins*8<<10 {
			t.Errorf("the store has grown to %d bytes", stored)
		}
	})
}

func sizeOf(t *testing.T, folder string) (size int64) {
	t.Helper()
	harness.Check(t, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err == nil { // drafts come and go
			size += info.Size()
		}
		return nil
	}))
	return size
}
