//go:build e2e

package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Proxy is `osproxy serve` as a process. Its fields may be changed before each Start.
type Proxy struct {
	Target   // set by Start
	*Process // the latest one

	Upstream                      Target
	Listen, AdminListen, StateDir string
	Flags                         []string
	Environ                       []string // beside BareEnv
}

// StartProxy starts a proxy in front of the lab.
func (l *Lab) StartProxy(t testing.TB, flags ...string) *Proxy {
	t.Helper()
	p := l.NewProxy(t, flags...)
	p.Start(t)
	return p
}

// NewProxy prepares a proxy, with free ports and an empty state folder.
func (l *Lab) NewProxy(t testing.TB, flags ...string) *Proxy {
	t.Helper()
	return &Proxy{
		Upstream: l.Target, Listen: FreeAddress(t), AdminListen: FreeAddress(t),
		StateDir: filepath.Join(t.TempDir(), "state"), Flags: flags,
	}
}

// YAML writes a config file, and returns the flag that names it.
func YAML(t testing.TB, config string) string {
	t.Helper()
	return "--config=" + WriteFile(t, "osproxy.yaml", config)
}

// Start starts the proxy; after Stop or Kill, on the same ports and state. A
// test that fails shows its log.
func (p *Proxy) Start(t testing.TB) {
	t.Helper()
	process := p.start(t, "serve")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("osproxy's log:\n%s", tail(process.Stderr(t)))
		}
	})
	p.Process = process
	p.Target = Target{AuthURL: "https://" + p.Listen + "/v3", CAFile: filepath.Join(p.StateDir, "ca.pem")}
	process.AwaitListener(t, p.AdminListen)
	p.Admin(t, "/healthz").Expect(t, http.StatusOK)
}

// Stop sends SIGTERM, after which the proxy must exit with 0.
func (p *Proxy) Stop(t testing.TB) {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	p.Wait(t).OK(t)
}

// Command runs another command, such as status, with the proxy's settings.
func (p *Proxy) Command(t testing.TB, command string, args ...string) Result {
	t.Helper()
	return p.start(t, command, args...).Wait(t)
}

func (p *Proxy) start(t testing.TB, command string, args ...string) *Process {
	t.Helper()
	settings := []string{
		command, "--auth-url=" + p.Upstream.AuthURL, "--upstream-ca=" + p.Upstream.CAFile,
		"--listen=" + p.Listen, "--admin-listen=" + p.AdminListen, "--state-dir=" + p.StateDir,
	}
	return Start(t, append(BareEnv(t), p.Environ...), Binary(t), slices.Concat(settings, p.Flags, args)...)
}

// Admin gets a path of the admin port.
func (p *Proxy) Admin(t testing.TB, path string) Response {
	return p.Upstream.Do(t, http.MethodGet, "http://"+p.AdminListen+path, "")
}

// Metric sums the series of a metric that have all the labels, or is 0 with none:
//
//	proxy.Metric(t, "osproxy_logins_total", `outcome="refused"`)
func (p *Proxy) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	var sum float64
	for line := range strings.Lines(p.Admin(t, "/metrics").Expect(t, http.StatusOK).Body) {
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if !named || slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Check(t, err)
		sum += value
	}
	return sum
}

// Binary is the path of osproxy: $E2E_OSPROXY, or else built once from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	Check(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("E2E_OSPROXY"); path != "" {
		return path, nil
	}
	test, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(test), "osproxy") // go test removes that folder
	if out, err := exec.Command("go", "build", "-C", Root(), "-o", path, "./cmd/osproxy").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building osproxy: %w\n%s", err, out)
	}
	return path, nil
})
