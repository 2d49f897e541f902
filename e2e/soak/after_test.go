//go:build e2e && soak

package soak_test

import (
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// The heap may keep each token's user, and what is made once: metric series, account records.
const (
	heapPerToken = 512
	heapSlack    = rig.MiB
)

var (
	// tokenPattern fits every token of the cloud's, even those that only the proxy has seen.
	tokenPattern  = regexp.MustCompile(`gAAAAA[A-Z2-7]{26}`)
	secretPattern = regexp.MustCompile(`planted|` + tokenPattern.String())
)

// checkCoverage keeps a soak from passing because something never happened.
func (s *soak) checkCoverage() {
	for _, event := range [][2]string{
		{"login", right}, {"stale login", right}, {"password", "changed"}, {"list", right}, {"gzipped list", right},
		{"create", right}, {"upload", right}, {"download", right}, {"abandoned", "in time"}, {"port", right},
		{"exec login", right}, {"exec port", right}, {"exec upload", right}, {"exec download", right}, {"tunnel upload", right}, {"tunnel download", right},
		{"throttled by proxy", right}, {"throttled by proxy", refused}, {"throttled by cloud", right},
		{"reload", "success"}, {"reload", "failure"}, {"certificate", "swapped"}, {"restart", "keystone"}, {"restart", "services"},
	} {
		if s.tally.count(event[0], event[1]) == 0 {
			s.t.Errorf("the soak never saw %s", event)
		}
	}
	if s.Metric(s.t, "osproxy_merged_requests_total") == 0 {
		s.t.Error("the soak never saw a merged read")
	}
}

func (s *soak) checkAccounts() {
	// Nobody has this user's right password, so nothing ever lowers its count.
	failures := s.cloud.Failures(s.cloud.users["forgotten"].ID)
	s.t.Logf("Keystone counts %d failures for the user with only a stale password", failures)
	if failures < 1 || failures > 2 {
		s.t.Error("want 1 or 2")
	}
}

type usage struct{ goroutines, files, heap float64 }

// measure takes the least of each over three collections, which the scrapes themselves bring about.
func (s *soak) measure() usage {
	metric := func(name string) float64 { return s.Metric(s.t, name) }
	least := usage{math.Inf(1), math.Inf(1), math.Inf(1)}
	for until := metric("go_gc_duration_seconds_count") + 3; metric("go_gc_duration_seconds_count") <= until; {
		least = usage{min(least.goroutines, metric("go_goroutines")), min(least.files, metric("process_open_fds")), min(least.heap, metric("go_memstats_heap_alloc_bytes"))}
	}
	return least
}

func (s *soak) checkLeaks(baseline usage) {
	for _, client := range s.clients {
		client.Transport.CloseIdleConnections()
	}
	// Idle connections to the cloud are kept for up to a minute.
	for end := time.Now().Add(rig.HangTimeout); time.Now().Before(end) && s.Metric(s.t, "process_open_fds") > baseline.files; {
		time.Sleep(time.Second)
	}
	after, tokens := s.measure(), s.Metric(s.t, "osproxy_logins_total", `outcome="accepted"`)
	s.t.Logf("goroutines %.0f to %.0f, open files %.0f to %.0f, heap %.0f to %.0f KiB with %.0f tokens",
		baseline.goroutines, after.goroutines, baseline.files, after.files, baseline.heap/1024, after.heap/1024, tokens)
	if after.goroutines > baseline.goroutines || after.files > baseline.files || after.heap > baseline.heap+heapSlack+heapPerToken*tokens {
		s.t.Error("the proxy is not back at its baseline")
	}
	for _, gauge := range []string{"osproxy_requests_in_flight", "osproxy_requests_held"} {
		if value := s.Metric(s.t, gauge); value != 0 {
			s.t.Errorf("%s is %v at rest", gauge, value)
		}
	}
}

func (s *soak) checkSecrets(metrics string) {
	var stored strings.Builder
	harness.Check(s.t, filepath.WalkDir(s.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			stored.WriteString(path + "\n" + harness.ReadFile(s.t, path) + "\n")
		}
		return err
	}))
	log := s.Stderr(s.t)
	for place, text := range map[string]string{"log": log, "access log": s.Stdout(s.t), "metrics": metrics, "state folder": stored.String()} {
		s.t.Logf("searched %d KiB in the %s", len(text)>>10, place)
		if !strings.Contains(text, "@Default") && !strings.Contains(text, "alice") {
			s.t.Errorf("no user is named in the %s, so it is not what should be searched", place)
		}
		if at := secretPattern.FindStringIndex(text); at != nil {
			s.t.Errorf("a secret is in the %s: %s", place, text[max(0, at[0]-200):at[1]])
		}
	}
	if strings.Contains(log, "panic") {
		s.t.Error("the log tells of a panic")
	}
}
