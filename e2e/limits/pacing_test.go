//go:build e2e

// Package limits_test checks that unmodified clients survive the proxy's limits and the cloud's.
package limits_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

const rate, burst = 5, 5

func startPacedProxy(t testing.TB, lab *harness.Lab) *harness.Proxy {
	t.Helper()
	return lab.StartProxy(t, fmt.Sprintf("--rate=%d/s", rate), fmt.Sprintf("--burst=%d", burst))
}

// paced runs a command, and returns how long it took and the least that the limit allows for it.
func paced(t testing.TB, proxy *harness.Proxy, command func(testing.TB)) (took, least time.Duration) {
	t.Helper()
	calls := func() float64 { // a limit counts only what reaches the cloud
		return proxy.Metric(t, "osproxy_requests_total", `service="network"`) - proxy.Metric(t, "osproxy_merged_requests_total")
	}
	before, began := calls(), time.Now()
	command(t)
	return time.Since(began), time.Duration(calls()-before-burst) * time.Second / rate
}

func TestSixtyPortsAtFivePerSecond(t *testing.T) {
	t.Parallel()
	for _, provider := range []harness.Provider{harness.Provider3, harness.Provider1} {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			proxy := startPacedProxy(t, lab)
			stack := proxy.As(lab.NewUser(t)).Ports(t, provider, 60)
			for _, command := range []func(testing.TB){stack.Apply, stack.Destroy} {
				took, least := paced(t, proxy, command)
				t.Logf("took %v; the limit allows %v", took, least)
				if took < least || least < 60*time.Second/rate {
					t.Error("the limit was exceeded, or the requests were not counted")
				}
			}
			if proxy.Metric(t, "osproxy_hold_duration_seconds_count") == 0 {
				t.Error("no request waited")
			}
			if refused := proxy.Metric(t, "osproxy_refusals_total"); refused != 0 {
				t.Errorf("%v requests were refused", refused)
			}
		})
	}
}
