//go:build e2e && soak

package soak_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// execRun is `osproxy exec` around a command that only waits. The soak's clients use its HTTPS_PROXY.
type execRun struct {
	*harness.Process
	stopFile string
	// intercepted reaches the cloud, and tunnelled reaches site, which is no cloud.
	intercepted, tunnelled rig.Client
	site                   *server
}

const waitingCommand = `printf '%s\n' "$HTTPS_PROXY" "$SSL_CERT_FILE" ready; until [ -e "$0" ]; do sleep 1; done`

func (s *soak) startExec() *execRun {
	t, siteCA, routes := s.t, newAuthority(s.t), http.NewServeMux()
	routes.HandleFunc("GET /swift/v1/objects/{size}", s.cloud.download)
	routes.HandleFunc("PUT /swift/v1/objects/{size}", s.cloud.upload)
	run := &execRun{
		stopFile: filepath.Join(t.TempDir(), "stop"),
		site:     &server{address: harness.FreeAddress(t), certificate: siteCA.issue(t), handler: routes},
	}
	run.site.start(t)
	t.Cleanup(func() { run.site.stop(0) })

	// The cloud is left to discovery: one that is named on loopback would have its URLs rewritten.
	run.Process = harness.Start(t, []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, harness.Binary(t),
		"exec", "--upstream-ca", harness.WriteFile(t, "cloud.pem", string(s.cloud.ca.pem)), "--rate=20/s", "--burst=2", "--max-wait=5s",
		"--", "sh", "-c", waitingCommand, run.stopFile)
	harness.Eventually(t, "the command to start", func() bool {
		if !run.Running() {
			t.Fatalf("exec has ended:\n%s", run.Stderr(t))
		}
		return strings.HasSuffix(run.Stdout(t), "ready\n")
	})
	lines := strings.Split(run.Stdout(t), "\n")
	proxyURL, err := url.Parse(lines[0])
	harness.Check(t, err)

	run.tunnelled = clientOf("a tunnel", proxyURL, string(siteCA.pem))
	run.intercepted = clientOf("exec", proxyURL, harness.ReadFile(t, lines[1]))
	run.intercepted.Transport.TLSClientConfig.VerifyConnection = func(state tls.ConnectionState) error {
		if state.PeerCertificates[0].CheckSignatureFrom(s.cloud.ca.root.Leaf) == nil {
			return errors.New("the cloud was tunnelled")
		}
		return nil
	}
	return run
}

func clientOf(name string, proxyURL *url.URL, trusted string) rig.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(trusted))
	return rig.Client{Name: name, Transport: &http.Transport{
		Proxy: http.ProxyURL(proxyURL), TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true,
	}}
}

func (s *soak) execJobs(run *execRun) []job {
	who := &session{user: s.cloud.users["runner"]}
	renew := func(rig.Client) {
		login := at(s.cloud.AuthURL(), s.AuthURL, "exec", s.login(who.user))
		login.check = nil // its catalog is the cloud's own
		if got, verdict := s.judge(run.intercepted, login); verdict == right {
			who.token.Store(new(got.Token()))
		}
	}
	if renew(run.intercepted); s.t.Failed() {
		s.t.FailNow()
	}
	services := s.URL(s.cloud.services.url())
	intercepted := func(c call) call { return at(s.cloud.services.url(), services, "exec", c) }
	tunnelled := func(c call) call {
		c.streamed = false // the site is never down, so nothing excuses a cut
		return at(run.site.url(), services, "tunnel", c)
	}
	return []job{
		{2 * time.Second, renew},
		{time.Second, func(rig.Client) { s.plan(run.intercepted, func() call { return intercepted(s.readPort(who)) }) }},
		{time.Second, func(rig.Client) { s.judge(run.intercepted, intercepted(s.upload(who))) }},
		{time.Second, func(rig.Client) { s.judge(run.intercepted, intercepted(s.download(who))) }},
		{time.Second, func(rig.Client) { s.judge(run.tunnelled, tunnelled(s.upload(who))) }},
		{time.Second, func(rig.Client) { s.judge(run.tunnelled, tunnelled(s.download(who))) }},
		{2 * time.Second, func(rig.Client) {
			run.intercepted.Transport.CloseIdleConnections()
			run.tunnelled.Transport.CloseIdleConnections()
		}},
	}
}

// at is a call to another base URL than the one it was made for, which is counted apart.
func at(base, madeFor, label string, c call) call {
	c.kind = label + " " + c.kind
	c.request.URL, _ = url.Parse(strings.Replace(c.request.URL.String(), madeFor, base, 1)) // both are URLs
	c.request.Host = ""
	return c
}

// finishExec ends the command, and checks what exec has to say.
func (s *soak) finishExec(run *execRun) {
	harness.Check(s.t, os.WriteFile(run.stopFile, nil, 0o600))
	result := run.Wait(s.t)
	result.OK(s.t)
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	s.t.Logf("exec ends with %q", lines[len(lines)-1])
	if !strings.Contains(result.Stderr, "saved by merging") || strings.Contains(result.Stderr, "panic") || secretPattern.MatchString(result.Stderr) {
		s.t.Errorf("want merged reads, no panic and no secret in:\n%s", result.Stderr)
	}
}
