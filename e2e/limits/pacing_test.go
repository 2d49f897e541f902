//go:build e2e

// Package limits_test checks that unmodified clients survive the proxy's limits and the cloud's.
package limits_test

import (
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

const rate, burst = 5, 5

// fivePerSecond are the flags for rate and burst.
func fivePerSecond(more ...string) []string {
	return append([]string{"--rate=5/s", "--burst=5"}, more...)
}

// paced runs a command, and returns how long it took and the least that the limit allows for it.
func paced(t testing.TB, proxy *harness.Proxy, command func(testing.TB)) (took, least time.Duration) {
	t.Helper()
	requests := func() float64 { return proxy.Metric(t, "osproxy_requests_total", `service="network"`) }
	before, began := requests(), time.Now()
	command(t)
	return time.Since(began), time.Duration(requests()-before-burst) * time.Second / rate
}

func TestSixtyPortsAtFivePerSecond(t *testing.T) {
	t.Parallel()
	for _, provider := range []harness.Provider{harness.Provider3, harness.Provider1} {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			proxy := lab.StartProxy(t, fivePerSecond()...)
			stack := proxy.As(lab.NewUser(t)).Stack(t, provider, "ports=60", "servers=0")
			for _, command := range []func(testing.TB){stack.Apply, stack.Destroy} {
				took, least := paced(t, proxy, command)
				t.Logf("took %v; the limit allows %v", took, least)
				if took < least || least < 60*time.Second/rate {
					t.Error("the limit did not hold, or the requests were not counted")
				}
			}
			if proxy.Metric(t, "osproxy_hold_duration_seconds_count") == 0 {
				t.Error("no request was held")
			}
			if refused := proxy.Metric(t, "osproxy_refusals_total"); refused != 0 {
				t.Errorf("%v requests were refused", refused)
			}
		})
	}
}

// BenchmarkPacedPlan reports a plan's time as a multiple of the least that the limit allows.
func BenchmarkPacedPlan(b *testing.B) {
	lab := harness.FindLab(b)
	user := lab.NewUser(b)
	stack := lab.As(user).Stack(b, harness.Provider3, "ports=60", "servers=0")
	stack.Apply(b)
	var total, allowed time.Duration
	for b.Loop() {
		proxy := lab.StartProxy(b, fivePerSecond()...) // with a full bucket
		stack.Client = proxy.As(user)
		took, least := paced(b, proxy, stack.PlanClean)
		total, allowed = total+took, allowed+least
	}
	b.ReportMetric(total.Seconds()/allowed.Seconds(), "x-allowed")
}
