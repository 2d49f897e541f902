//go:build e2e

package deploy_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

type accessLine struct {
	Time                                                       time.Time
	Method, Path, User, Project, Service, Address, Traceparent string
	RequestID                                                  string `json:"request_id"`
	UserAgent                                                  string `json:"user_agent"`
	Rule                                                       string
	Status                                                     int
	Duration, Wait                                             float64
}

func TestAccessLogNamesTheRequestAndNoSecret(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, harness.YAML(t, `
log: {access: true}
limits: {rules: [{name: ports, match: {service: [network], path: ["*/ports"]}, rate: 30/m}]}`))
	client := proxy.As(lab.NewUser(t))
	network := client.Service(t, openstack.NewNetworkV2)
	answers := make(chan harness.Response)
	for i := range 2 { // at once, so that one must wait, and different, so that they do not merge
		go func() {
			answers <- client.Do(t, http.MethodGet, network.ServiceURL("ports")+"?name=hush"+strconv.Itoa(i), "", "X-Auth-Token", network.Token(), "traceparent", traceparent, "User-Agent", "audit/1")
		}()
	}
	ids := map[string]bool{}
	for range 2 {
		ids[(<-answers).Expect(t, http.StatusOK).Header.Get("X-Openstack-Request-Id")] = true
	}
	proxy.Stop(t)

	log, longestWait := proxy.Stdout(t), 0.0
	for text := range strings.Lines(log) {
		line := fromJSON[accessLine](t, text)
		if !ids[line.RequestID] {
			continue
		}
		delete(ids, line.RequestID)
		longestWait = max(longestWait, line.Wait)
		if line.Method != http.MethodGet || !strings.HasSuffix(line.Path, "/v2.0/ports") || line.Status != http.StatusOK ||
			line.Service != "network" || line.User != client.Name+"@Default" || line.Project != client.Project+"@Default" ||
			line.Address != "127.0.0.1" || line.Traceparent != traceparent || line.Time.IsZero() || line.Duration < line.Wait ||
			line.UserAgent != "audit/1" || (line.Rule == "ports") != (line.Wait > 0) {
			t.Errorf("wrong line: %s", text)
		}
	}
	if len(ids) > 0 || longestWait <= 0 || longestWait > 25 {
		t.Errorf("the log lacks the requests %v, or a wait in seconds:\n%s", ids, log)
	}
	for _, secret := range []string{client.Password, network.Token(), "hush"} {
		if strings.Contains(log+proxy.Stderr(t), secret) {
			t.Errorf("the logs hold the secret %q", secret)
		}
	}
}

func TestTraceparentReachesTheCloud(t *testing.T) {
	t.Parallel()
	cloud, proxy := startOnFakeCloud(t, "")
	cloud.Mount("echo", "/echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("Traceparent")+" "+r.Header.Get("Tracestate"))
	}))
	got := logIn(t, proxy, addUser(cloud, "alice")).get(t, "echo", "", "traceparent", traceparent, "tracestate", "a=b")
	if seen := got.Expect(t, http.StatusOK).Header.Get("Seen"); seen != traceparent+" a=b" {
		t.Errorf("the cloud saw %q", seen)
	}
	if out := proxy.Stdout(t); strings.Contains(out, traceparent) {
		t.Errorf("the access log is on by default: %s", out)
	}
}
