//go:build e2e

package merge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

func BenchmarkRulesAndPorts(b *testing.B) {
	benchmarkPlans(b, newStack(b, "rules=120", "ports=30"))
}

func BenchmarkMixedStack(b *testing.B) {
	benchmarkPlans(b, newMixedStack(b), harness.Nova, harness.Keystone)
}

func newMixedStack(b *testing.B) stack {
	return newStack(b, "groups=11", "rules=203", "ports=40", "servers=8", "volumes=5")
}

var limitFlags = []string{fmt.Sprintf("--rate=%d/s", perSecond), fmt.Sprintf("--burst=%d", burst)}

// benchmarkPlans plans a stack under the proxy's limit, and then under the cloud's own.
func benchmarkPlans(b *testing.B, s stack, otherServices ...harness.Offset) {
	defer s.Destroy(b)
	defer s.moveTo(b, "RegionOne")
	direct := s.plan(b, s.lab.As(s.user))
	b.Run("direct", func(b *testing.B) {
		measure(b, direct, func() plan { return s.plan(b, s.lab.As(s.user)) })
	})
	b.Run("our limit", func(b *testing.B) {
		measure(b, direct, func() plan {
			proxy := s.lab.StartProxy(b, limitFlags...)
			return s.plan(b, proxy.As(s.user))
		})
	})
	for name, retryAfter := range map[string][]string{"the cloud's limit": nil, "the cloud's limit, with Retry-After": {"1"}} {
		b.Run(name, func(b *testing.B) {
			region := newThrottledRegion(b, s.lab, retryAfter, otherServices...)
			s.moveTo(b, region.name)
			measure(b, direct, func() plan { return s.plan(b, s.lab.StartProxy(b).As(s.user).In(region.name)) })
			b.ReportMetric(float64(region.refused.Load())/float64(b.N), "refused/plan")
		})
	}
}

// measure reports how many times sooner a plan ends than the limit allows for its unmerged calls.
func measure(b *testing.B, direct plan, run func() plan) {
	var took time.Duration
	var calls int
	for b.Loop() {
		got := run()
		if got.changes != direct.changes {
			b.Fatalf("the plan is\n%s\nbut directly it is\n%s", got.changes, direct.changes)
		}
		took, calls = took+got.took, calls+got.calls
	}
	plans, allowed := float64(b.N), float64(direct.calls-burst)/perSecond
	b.ReportMetric(0, "ns/op") // it would count the proxy's start
	b.ReportMetric(took.Seconds()/plans, "s/plan")
	b.ReportMetric(float64(calls)/plans, "calls/plan")
	b.ReportMetric(allowed*plans/took.Seconds(), "x-sooner")
}
