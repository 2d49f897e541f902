//go:build e2e

package exec_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// BenchmarkExec reports what exec adds to a command, from its start to its exit.
func BenchmarkExec(b *testing.B) {
	for name, s := range map[string]shell{
		"variables":   newShell(b, harness.BareEnv(b)).with("OS_AUTH_URL="+harness.FindLab(b).AuthURL, "OS_CACERT="+harness.FindLab(b).CAFile),
		"clouds.yaml": withCloud(b, nobody()),
	} {
		timed := func(args ...string) time.Duration {
			cmd, start := exec.Command(args[0], args[1:]...), time.Now()
			cmd.Env, cmd.Dir = s.env, s.home
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			return time.Since(start)
		}
		binary := harness.Binary(b)
		b.Run(name, func(b *testing.B) {
			var added time.Duration
			for b.Loop() {
				added += timed(binary, "exec", "--", "true") - timed("true")
			}
			b.ReportMetric(added.Seconds()*1000/float64(b.N), "added-ms/op")
		})
	}
}

// BenchmarkLauncher reports what a launcher adds to each start of its program.
func BenchmarkLauncher(b *testing.B) {
	s := newShell(b, harness.BareEnv(b)).with("PATH=" + shellAs(b, "tofu") + ":/usr/bin:/bin")
	s.write(b, ".config/openstack/clouds.yaml", "clouds: {lab: "+cloudEntry(harness.FindLab(b).Named(harness.CloudHost), nobody(), "")+"}")
	const starts = 50
	timed := func(program string) time.Duration {
		start := time.Now()
		s.exec(b, "sh", "-c", fmt.Sprintf("for i in $(seq %d); do %s -c :; done", starts, program)).OK(b)
		return time.Since(start)
	}
	var added time.Duration
	for b.Loop() {
		added += timed("tofu") - timed("sh")
	}
	b.ReportMetric(added.Seconds()*1000/float64(starts*b.N), "added-ms/start")
}

// startExec runs a command that only waits, and returns the transport that its clients would have.
func startExec(b *testing.B, flags ...string) (*harness.Process, *http.Transport) {
	p := withNoCloud(b).start(b, slices.Concat([]string{"exec"}, flags, []string{"sh", "-c", `echo "$HTTPS_PROXY $SSL_CERT_FILE"; exec sleep 3600`})...)
	harness.Eventually(b, "the command", func() bool { return strings.HasSuffix(p.Stdout(b), "\n") })
	exported := strings.Fields(p.Stdout(b))
	proxy, err := url.Parse(exported[0])
	harness.Check(b, err)
	transport := harness.Target{CAFile: exported[1]}.HTTPClient(b).Transport.(*http.Transport)
	transport.Proxy = http.ProxyURL(proxy)
	return p, transport
}

func fetch(b *testing.B, transport http.RoundTripper, url string) {
	answer, err := (&http.Client{Transport: transport}).Get(url)
	harness.Check(b, err)
	defer answer.Body.Close()
	if _, err := io.Copy(io.Discard, answer.Body); err != nil || answer.StatusCode != http.StatusOK {
		b.Fatal(answer.Status, err)
	}
}

// cpuTime is what a process has used, in the kernel too.
func cpuTime(b *testing.B, p *harness.Process) time.Duration {
	var user, system int64
	fields := strings.Fields(harness.ReadFile(b, fmt.Sprintf("/proc/%d/stat", p.PID())))
	_, err := fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	harness.Check(b, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}

// BenchmarkRequestCPU reports the proxy's CPU time for a read of 2 KB of JSON, with TLS on both sides.
func BenchmarkRequestCPU(b *testing.B) {
	lab := harness.FindLab(b)
	document := []byte(`{"ports": "` + strings.Repeat("x", 2000) + `"}`)
	cloud := harness.WithHost(lab.StartFront(b, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(document)
	})), harness.CloudHost)
	measure := func(name string, p *harness.Process, transport http.RoundTripper, authURL string) {
		b.Run(name, func(b *testing.B) {
			fetch(b, transport, authURL+"/ports")
			before := cpuTime(b, p)
			for b.Loop() {
				fetch(b, transport, authURL+"/ports")
			}
			b.ReportMetric(float64((cpuTime(b, p)-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
	serve := lab.NewProxy(b, "--rate=off")
	serve.Upstream.AuthURL = cloud
	serve.Start(b)
	measure("serve", serve.Process, serve.HTTPClient(b).Transport, serve.AuthURL)
	p, transport := startExec(b, "--rate=off", "--auth-url="+cloud)
	measure("exec", p, transport, cloud+"/v3")
}

// BenchmarkTunnel reports the speed of a download over TLS from a server that is no cloud.
func BenchmarkTunnel(b *testing.B) {
	download := make([]byte, 64<<20)
	site := startSite(b, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(download) }))
	_, tunnelled := startExec(b)
	for name, transport := range map[string]*http.Transport{"direct": {}, "tunnel": tunnelled} {
		transport.TLSClientConfig = site.client
		b.Run(name, func(b *testing.B) {
			fetch(b, transport, site.url)
			b.SetBytes(int64(len(download)))
			for b.Loop() {
				fetch(b, transport, site.url)
			}
		})
	}
}
