package proxy_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/request"
)

// awaitLogLine waits for a line with all the texts, since a request is logged after its answer has left.
func (r *rig) awaitLogLine(texts ...string) {
	r.Helper()
	for range 3000 {
		for line := range strings.Lines(r.log.String()) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				return
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.Fatalf("no line with %q in\n%s", texts, r.log)
}

func TestRequestsAreCountedAndLoggedByUserAndClient(t *testing.T) {
	r := newRig(t)
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) {})
	r.want(r.get(nova+"/servers", "User-Agent", `Backup/1 "x"`+strings.Repeat("y", 1000)), 200)
	r.awaitLogLine(`"user":"bob@Default"`, `"rule":""`, `"user_agent":"Backup/1 \"x\"`+strings.Repeat("y", 244)+`"`)
	r.want(r.get(nova+"/servers", "User-Agent", "stranger/1", "X-Auth-Token", "made-up"), 200)
	r.awaitMetric(`osproxy_client_requests_total{client="backup"} 1`)
	r.awaitMetric(`osproxy_client_requests_total{client="other"} 1`)
	r.awaitMetric(`osproxy_user_requests_total{user="bob@Default"} 2`) // with the login
	r.awaitMetric(`osproxy_user_requests_total{user="anonymous"} 1`)
}

func TestTheRuleIsWhatRefusedOrWasWaitedFor(t *testing.T) {
	for _, c := range []struct{ rule, wait, refusal, want string }{
		{"", "", "", ""},
		{"ports", "", "", "ports"}, // observe mode
		{"ports", apierror.ReasonRate, "", "ports"},
		{"ports", "", apierror.ReasonRate, "ports"},
		{"ports", apierror.ReasonRate, apierror.ReasonInFlight, "(in_flight)"},
		{"", apierror.ReasonUpstream, "", "(upstream_throttling)"},
		{"", "", apierror.ReasonLockout, ""},
	} {
		f := proxy.Finished{Description: &request.Description{Trace: new(request.Trace)}}
		f.Trace.Rule.Store(&c.rule)
		if c.wait != "" {
			f.Trace.BeginWait(c.wait)
			f.Trace.EndWait()
		}
		if c.refusal != "" {
			f.Error = apierror.New(http.StatusTooManyRequests, c.refusal, "no")
		}
		if got := f.Rule(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestARefusalIsCountedAndLoggedWithItsRule(t *testing.T) {
	r := newRig(t, func(c *config.Config) {
		c.Limits.Rules = []config.Rule{{Name: "servers", Match: config.Match{Service: []string{"compute"}}, Rate: config.Rate{Count: 1, Window: time.Hour}}}
	})
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) {})
	r.want(r.get(nova+"/servers"), 200)
	r.want(r.get(nova+"/servers"), 429)
	r.awaitLogLine(`"status":429`, `"rule":"servers"`)
	r.awaitMetric(`osproxy_rule_paced_requests_total{outcome="refused",rule="servers",user="bob@Default"} 1`)
}
