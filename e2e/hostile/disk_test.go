//go:build e2e

package hostile_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

const diskSize = 2 * rig.MiB

// mountSmallDisk puts a file system of its own on a folder, for the length of the test.
func mountSmallDisk(t *testing.T, folder string) {
	t.Helper()
	if err := syscall.Mount("tmpfs", folder, "tmpfs", 0, "size=2m,mode=0700"); err != nil {
		t.Fatalf("cannot mount a tmpfs, which takes root: %v", err)
	}
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
}

// fillDisk returns once the proxy has noticed. A file that the proxy was
// replacing may free a page later, so it takes more than one go.
func (s *stage) fillDisk(t *testing.T) (free func()) {
	t.Helper()
	filler, err := os.Create(filepath.Join(s.StateDir, "filler"))
	harness.Check(t, err)
	harness.Eventually(t, "the store to be down", func() bool {
		if _, err := filler.Write(make([]byte, diskSize)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		var disk syscall.Statfs_t
		return s.Metric(t, "osproxy_store_up") == 0 && syscall.Statfs(s.StateDir, &disk) == nil && disk.Bfree == 0
	})
	return func() {
		harness.Check(t, errors.Join(filler.Close(), os.Remove(filler.Name())))
		harness.Eventually(t, "the store to be back", func() bool { return s.Metric(t, "osproxy_store_up") == 1 })
	}
}

func (s *stage) wantFailures(t *testing.T, user harness.User, want int) {
	t.Helper()
	if got := s.cloud.Failures(user.ID); got != want {
		t.Errorf("Keystone counts %d failures for %s, want %d", got, user.Name, want)
	}
}

func TestAFullDiskStopsOnlyNewPasswords(t *testing.T) {
	s := newStage(t)
	mountSmallDisk(t, s.StateDir)
	known, newcomer, stale := rig.AddUser(s.cloud.Cloud, "known"), rig.AddUser(s.cloud.Cloud, "newcomer"), rig.AddUser(s.cloud.Cloud, "stale").WithPassword("old")
	s.run(t, flat, func() {
		token := s.login(t, known).Expect(t, http.StatusCreated).Token()
		s.login(t, stale).Expect(t, http.StatusUnauthorized)

		free := s.fillDisk(t)
		for range 6 {
			for _, user := range []harness.User{known.WithPassword("wrong"), newcomer, newcomer.WithPassword("wrong"), stale.WithPassword("older")} {
				got := s.login(t, user).Expect(t, http.StatusServiceUnavailable)
				if !strings.Contains(got.Body, "store") || got.Header.Get("Retry-After") != "" {
					t.Errorf("the refusal lacks its cause, or has a Retry-After though nobody knows its end: %v %s", got.Header, got.Body)
				}
			}
		}
		s.wantFailures(t, known, 0)
		s.wantFailures(t, newcomer, 0)
		s.wantFailures(t, stale, 1)
		s.clients[1].Do(s.listNetworks(t, token)).Expect(t, http.StatusOK)
		s.login(t, known).Expect(t, http.StatusCreated)
		s.awaitBystander(t)
		if !strings.Contains(s.Stderr(t), syscall.ENOSPC.Error()) {
			t.Error("the log does not name the cause")
		}

		free()
		s.login(t, newcomer).Expect(t, http.StatusCreated)
		s.login(t, known.WithPassword("wrong")).Expect(t, http.StatusUnauthorized)
		s.wantFailures(t, known, 1)
		s.login(t, stale).Expect(t, http.StatusUnauthorized)
		s.wantFailures(t, stale, 1)
	})
}

func TestTheProxyRestartsOnAFullDisk(t *testing.T) {
	s := newStage(t)
	mountSmallDisk(t, s.StateDir)
	s.run(t, flat, func() {})
	free := s.fillDisk(t)
	s.Stop(t)
	s.Start(t)
	s.clients = s.Clients(t)
	s.clients[0].Do(s.listNetworks(t, s.token)).Expect(t, http.StatusOK)
	s.login(t, s.alice).Expect(t, http.StatusServiceUnavailable) // this process has not seen it accepted
	free()
	s.login(t, s.alice).Expect(t, http.StatusCreated)
}
