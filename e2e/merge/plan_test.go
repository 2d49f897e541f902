//go:build e2e

package merge_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// slowLimit is far below what any machine can send, so that reads wait.
var slowLimit = []string{"--rate=4/s", "--burst=1"}

func TestPlansAreTheSameInFewerCalls(t *testing.T) {
	t.Parallel()
	s := newStack(t, "rules=24", "ports=6")
	direct, proxy := s.lab.As(s.user), s.lab.StartProxy(t, slowLimit...)
	compare := func(name string, got, want plan) {
		t.Helper()
		t.Logf("%s: %d calls, and %d directly", name, got.calls, want.calls)
		if got.changes != want.changes {
			t.Errorf("%s: the plan is\n%s\nbut directly it is\n%s", name, got.changes, want.changes)
		}
		if got.calls == 0 || 4*got.calls > 3*want.calls {
			t.Errorf("%s: want three quarters of the calls at most", name)
		}
	}

	clean, merged := s.plan(t, direct), s.plan(t, proxy.As(s.user))
	compare("serve", merged, clean)
	if !strings.Contains(clean.changes, "No changes") {
		t.Errorf("the first plan has changes:\n%s", clean.changes)
	}
	if counted := int(proxy.Metric(t, "osproxy_merged_requests_total")); counted != clean.calls-merged.calls {
		t.Errorf("the metrics count %d merged requests, but %d calls were saved", counted, clean.calls-merged.calls)
	}

	neutron := newNeutron(t, direct)
	rules, ports := s.ids(t, "secgroup_rule"), s.ids(t, "port")
	neutron.do(t, http.MethodDelete, "security-group-rules/"+rules[3], "").Expect(t, http.StatusNoContent)
	neutron.do(t, http.MethodDelete, "ports/"+ports[1], "").Expect(t, http.StatusNoContent)
	neutron.do(t, http.MethodPut, "ports/"+ports[4], `{"port": {"name": "renamed"}}`).Expect(t, http.StatusOK)
	changed := s.plan(t, direct)
	if !strings.Contains(changed.changes, "2 to add, 1 to change, 0 to destroy") {
		t.Fatalf("the outside changes do not show:\n%s", changed.changes)
	}

	merged = s.plan(t, direct, append([]string{harness.Binary(t), "exec"}, append(slowLimit, "--")...)...)
	compare("exec, after outside changes", merged, changed)
	if !regexp.MustCompile(`\b[1-9]\d* calls? saved by merging`).MatchString(merged.stderr) {
		t.Errorf("the closing line counts no merged requests:\n%s", merged.stderr)
	}

	region := newThrottledRegion(t, s.lab, []string{"1"})
	s.moveTo(t, region.name)
	merged = s.plan(t, s.lab.StartProxy(t, "--rate=off").As(s.user).In(region.name))
	merged.changes = strings.ReplaceAll(merged.changes, region.name, "RegionOne")
	// A slow machine may stay within the cloud's limit, and then nothing waits.
	t.Logf("behind the cloud's own limit: %d calls, and %d refused", merged.calls, region.refused.Load())
	if merged.changes != changed.changes {
		t.Errorf("behind the cloud's own limit the plan is\n%s\nbut directly it is\n%s", merged.changes, changed.changes)
	}
}
