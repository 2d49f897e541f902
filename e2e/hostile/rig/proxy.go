//go:build e2e

// Package rig runs the real binary in front of a test's own servers. It needs no lab.
package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// MiB is a mebibyte.
const MiB = 1 << 20

// Proxy is a harness.Proxy that starts with no lab.
type Proxy struct{ harness.Proxy }

// NewProxy prepares a proxy, with free ports and an empty state folder.
func NewProxy(t testing.TB, authURL string, caPEM []byte, flags ...string) *Proxy {
	t.Helper()
	p := &Proxy{harness.Proxy{
		Upstream: harness.Target{AuthURL: authURL, CAFile: harness.WriteFile(t, "cloud.pem", string(caPEM))},
		Listen:   harness.FreeAddress(t), AdminListen: harness.FreeAddress(t), StateDir: t.TempDir(), Flags: flags,
	}}
	p.AuthURL = "https://" + p.Listen + "/v3"
	return p
}

// Start starts the proxy. A test that fails shows the end of its log.
func (p *Proxy) Start(t testing.TB) {
	t.Helper()
	// What a process takes in memory grows with its threads, and the caps must be right on any machine.
	env := []string{"HOME=" + t.TempDir(), "GOMAXPROCS=2"}
	process := harness.Start(t, env, harness.Binary(t), append([]string{
		"serve", "--auth-url", p.Upstream.AuthURL, "--upstream-ca", p.Upstream.CAFile,
		"--listen", p.Listen, "--admin-listen", p.AdminListen, "--state-dir", p.StateDir,
	}, p.Flags...)...)
	t.Cleanup(func() {
		if log := process.Stderr(t); t.Failed() {
			t.Logf("osproxy's log ends:\n%s", log[max(0, len(log)-3000):])
		}
	})
	if p.Process = process; p.CAFile == "" {
		p.CAFile = filepath.Join(p.StateDir, "ca.pem")
	}
	process.AwaitListener(t, p.AdminListen)
	p.Admin(t, "/healthz").Expect(t, http.StatusOK)
}

// URL is the proxy's name for https://HOST:PORT/PATH of any service but Keystone.
func (p *Proxy) URL(upstream string) string {
	return "https://" + p.Listen + "/https_" + strings.Replace(strings.TrimPrefix(upstream, "https://"), ":", "_", 1)
}

// PeakMiB is the most memory that the process has ever had resident, by the kernel's count.
func (p *Proxy) PeakMiB(t testing.TB) int {
	t.Helper()
	peak, err := p.peakMiB()
	if err != nil {
		t.Fatalf("osproxy has ended: %v", err)
	}
	return peak
}

func (p *Proxy) peakMiB() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(line, &kib)
	return kib >> 10, err
}

// EnforceCap kills the proxy if it passes a cap before ctx ends, as a container's limit would.
func (p *Proxy) EnforceCap(ctx context.Context, t testing.TB, capMiB int) {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if peak, _ := p.peakMiB(); peak > capMiB { // the test itself notices a proxy that has ended
			t.Errorf("the proxy is killed at %d MiB; the cap is %d", peak, capMiB)
			p.Kill()
			return
		}
	}
}
