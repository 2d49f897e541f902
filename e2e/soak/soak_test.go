//go:build e2e && soak

// Package soak_test keeps the real binary under mixed traffic for SOAK_TIME (10m), while
// its config is reloaded, its certificate swapped and its cloud restarted. Some of the traffic
// goes through `osproxy exec`. See verdict_test.go for what counts as a wrong answer.
package soak_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

type soak struct {
	*rig.Proxy
	t       *testing.T
	cloud   *cloud
	tally   tally
	clients [2]rig.Client

	ca     *authority // of the proxy's certificates
	folder string     // holds them, and the config
}

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK_TIME"), "10m"))
	if err != nil || length < time.Minute {
		t.Fatalf("SOAK_TIME is %q, want 1m or more", os.Getenv("SOAK_TIME"))
	}
	s := start(t)
	baseline := s.measure()
	run := s.startExec()

	running, stop := context.WithTimeout(t.Context(), length)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for _, job := range append(s.jobs(), s.execJobs(run)...) {
		workers.Go(func() {
			for pause(running, job.every) && !t.Failed() {
				job.do(s.clients[rand.N(2)])
			}
		})
	}
	s.disturb(running)
	workers.Wait()
	s.finishExec(run)

	t.Logf("in %s, with %.0f requests, %.0f s of the proxy's CPU and %d MiB at its peak:\n%s",
		length, s.Metric(t, "osproxy_requests_total"), s.Metric(t, "process_cpu_seconds_total"), s.PeakMiB(t), s.tally.table())
	s.checkCoverage()
	s.checkAccounts()
	s.checkLeaks(baseline)
	metrics := s.Admin(t, "/metrics").Expect(t, http.StatusOK).Body
	s.Stop(t)
	s.checkSecrets(metrics)
}

func start(t *testing.T) *soak {
	t.Helper()
	s := &soak{t: t, cloud: startCloud(t), ca: newAuthority(t), folder: t.TempDir()}
	s.writeConfig(0)
	s.writeCertificate()
	s.Proxy = rig.NewProxy(t, s.cloud.AuthURL(), s.cloud.ca.pem,
		"--config", s.path("osproxy.yaml"), "--tls-cert", s.path("tls.crt"), "--tls-key", s.path("tls.key"))
	s.CAFile = harness.WriteFile(t, "ca.pem", string(s.ca.pem))
	s.Start(t)
	s.clients = s.Clients(t)
	return s
}

func (s *soak) path(name string) string { return filepath.Join(s.folder, name) }

// pause sleeps for about that long, and reports whether the soak goes on.
func pause(running context.Context, about time.Duration) bool {
	select {
	case <-running.Done():
	case <-time.After(about/2 + rand.N(about)):
	}
	return running.Err() == nil
}
