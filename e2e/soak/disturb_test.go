//go:build e2e && soak

package soak_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// disturb takes one turn after another, and sees each take effect.
func (s *soak) disturb(running context.Context) {
	turns := []func(round int){
		s.reload,
		func(round int) { s.restart("services", s.cloud.services, round) },
		s.swapCertificate,
		s.breakConfig,
		func(round int) { s.restart("keystone", s.cloud.keystone, round) },
		s.swapUpstreamCA,
	}
	for i := 0; pause(running, 2*time.Second) && !s.t.Failed(); i++ {
		turns[i%len(turns)](1 + i/len(turns))
	}
}

func (s *soak) replace(path string, content []byte) {
	harness.Check(s.t, os.WriteFile(path+".new", content, 0o600))
	harness.Check(s.t, os.Rename(path+".new", path))
}

func (s *soak) writeConfig(round int) {
	s.replace(s.path("osproxy.yaml"), fmt.Appendf(nil, `
limits:
  burst: %d
  in_flight: %d
  max_wait: 5s
  rules:
    - {name: greedy, match: {user: greedy@Default, service: compute}, rate: 4/s, burst: 2}
    - {name: planner, match: {user: planner@Default, service: network}, rate: 10/s, burst: 2}
login: {reuse: %s}
log: {access: true, level: debug}
`, 100+round, 32<<(round%3), []string{"0", "5s"}[round%2]))
}

// awaitReload makes a change, and waits until the proxy has reloaded with that result.
func (s *soak) awaitReload(result string, change func()) {
	reloads := func() float64 { return s.Metric(s.t, "osproxy_reloads_total", `what="config"`, result) }
	before := reloads()
	change()
	harness.Eventually(s.t, "a reload's "+result, func() bool { return reloads() > before })
	s.tally.add("reload", result)
}

func (s *soak) reload(round int) {
	s.awaitReload("success", func() {
		if s.writeConfig(round); round%2 == 0 {
			s.Signal(s.t, syscall.SIGHUP)
		}
	})
	harness.Eventually(s.t, "the new burst", func() bool {
		return s.Metric(s.t, "osproxy_limit_burst_requests", `rule="default"`) == float64(100+round)
	})
}

func (s *soak) breakConfig(round int) {
	s.awaitReload("failure", func() { s.replace(s.path("osproxy.yaml"), []byte("limits: {rate: [")) })
	s.awaitReload("success", func() { s.writeConfig(round) })
}

// swapUpstreamCA makes the proxy replace its connections to the cloud.
func (s *soak) swapUpstreamCA(int) {
	s.awaitReload("success", func() { s.replace(s.Upstream.CAFile, append(newAuthority(s.t).pem, s.cloud.ca.pem...)) })
}

// writeCertificate leaves the files mismatched for a while, as a renewal by hand does.
func (s *soak) writeCertificate() *x509.Certificate {
	next := s.ca.issue(s.t)
	key, err := fakecloud.KeyPEM(next)
	harness.Check(s.t, err)
	s.replace(s.path("tls.crt"), fakecloud.CertificatePEM(next))
	time.Sleep(rand.N(time.Second))
	s.replace(s.path("tls.key"), key)
	return next.Leaf
}

func (s *soak) swapCertificate(int) {
	next, config := s.writeCertificate(), s.TLS(s.t)
	harness.Eventually(s.t, "the new certificate", func() bool {
		conn, err := tls.Dial("tcp", s.Listen, config)
		harness.Check(s.t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Equal(next)
	})
	s.tally.add("certificate", "swapped")
}

// restart is a crash two times in three. The longest outage outlasts max_wait.
func (s *soak) restart(name string, upstream *server, round int) {
	var notice time.Duration
	if round%3 == 0 {
		notice = time.Second
	}
	upstream.stop(notice)
	time.Sleep([]time.Duration{6 * time.Second, 0, 300 * time.Millisecond, time.Second}[round%4])
	upstream.start(s.t)
	s.tally.add("restart", name)
}
