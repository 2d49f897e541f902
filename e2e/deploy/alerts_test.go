//go:build e2e

package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

type alertGroups struct {
	Groups []struct {
		Rules []struct {
			Alert, Expr, For    string
			Labels, Annotations map[string]string
		}
	}
}

func shippedAlerts(t *testing.T) alertGroups {
	t.Helper()
	return fromYAML[alertGroups](t, harness.ReadFile(t, source("deploy/prometheus/alerts.yaml")))
}

func TestPromtoolAcceptsTheConfigAndTheAlerts(t *testing.T) {
	t.Parallel()
	checked := tool(t, "promtool", "check", "config", "--lint-fatal", source("deploy/prometheus/prometheus.yaml")).OK(t)
	mustContain(t, "promtool's report", checked, "alerts.yaml")
	tool(t, "promtool", "test", "rules", source("deploy/prometheus/alerts_test.yaml")).OK(t)
}

func TestEveryAlertHasBothCasesAndARunbookSection(t *testing.T) {
	t.Parallel()
	type ruleTests struct {
		Tests []struct {
			Input []struct{ Series string } `yaml:"input_series"`
			Cases []struct {
				Alertname string
				Expected  []struct {
					Labels map[string]string `yaml:"exp_labels"`
				} `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range fromYAML[ruleTests](t, harness.ReadFile(t, source("deploy/prometheus/alerts_test.yaml"))).Tests {
		hasInnocent := strings.Contains(fmt.Sprint(test.Input), `="innocent`)
		for _, c := range test.Cases {
			if len(c.Expected) == 0 {
				quiet[c.Alertname] = true
			} else if hasInnocent && !strings.Contains(fmt.Sprint(c.Expected), "innocent") {
				firing[c.Alertname] = true
			}
		}
	}
	runbook, alerts := harness.ReadFile(t, source("docs/runbook.md")), 0
	for _, group := range shippedAlerts(t).Groups {
		for _, rule := range group.Rules {
			alerts++
			if !firing[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s needs a quiet case, and one that fires beside an innocent", rule.Alert)
			}
			mustContain(t, "the runbook", runbook, "\n## "+rule.Alert+"\n")
			if url := rule.Annotations["runbook_url"]; !strings.HasSuffix(url, "/docs/runbook.md#"+strings.ToLower(rule.Alert)) {
				t.Errorf("%s links to %q", rule.Alert, url)
			}
		}
	}
	if sections := strings.Count(runbook, "\n## Osproxy"); sections != alerts {
		t.Errorf("the runbook has %d alerts, and the rules have %d", sections, alerts)
	}
}
