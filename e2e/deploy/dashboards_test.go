//go:build e2e

package deploy_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Type, Title, Description string
		Datasource               struct{ UID string }
		FieldConfig              struct{ Defaults struct{ Unit string } }
		Targets                  []struct{ Expr, LegendFormat string }
	}
}

func dashboardFiles(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob(source("deploy/grafana/*.json"))
	if len(files) == 0 {
		t.Fatalf("no dashboards: %v", err)
	}
	return files
}

func TestDashboardsFitGrafanasSchema(t *testing.T) {
	t.Parallel()
	check := filepath.Join(t.TempDir(), "grafanacheck")
	// Unoptimised, the SDK compiles in half the time.
	harness.Run(t, os.Environ(), "go", "build", "-C", source("e2e/deploy/testdata/grafana"),
		"-gcflags=github.com/grafana/...=-N -l -dwarf=false", "-buildvcs=false", "-o", check).OK(t)
	tool(t, check, dashboardFiles(t)...).OK(t)

	good := harness.ReadFile(t, source("deploy/grafana/overview.json"))
	for _, field := range []string{"graphTooltip", "colorMode", "fillOpacity", "legendFormat"} {
		misspelt := strings.Replace(good, `"`+field+`"`, `"`+field+`s"`, 1)
		tool(t, check, harness.WriteFile(t, field+".json", misspelt)).Fails(t, "unexpected field '"+field+"s'")
	}
}

// A query must give a value above zero, in a series that has all these labels.
type query struct {
	expr   string
	labels []string
}

// dashboardQueries returns the queries of every panel and variable, by where they stand.
func dashboardQueries(t *testing.T) map[string]query {
	t.Helper()
	variables := strings.NewReplacer("$job", "osproxy", "$instance", ".+", "$__rate_interval", "10s", "$__range", "5m")
	queries := map[string]query{}
	for _, file := range dashboardFiles(t) {
		board, name := fromJSON[dashboard](t, harness.ReadFile(t, file)), filepath.Base(file)
		if first := board.Templating.List[0]; first.Name != "datasource" || first.Type != "datasource" {
			t.Errorf("%s has no datasource variable", name)
		}
		for _, variable := range board.Templating.List[1:] {
			parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query)
			queries[name+": $"+variable.Name] = query{variables.Replace(parts[1]), parts[2:]}
		}
		for _, panel := range board.Panels {
			if panel.Type != "row" && (panel.Description == "" || panel.FieldConfig.Defaults.Unit == "" ||
				panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0) {
				t.Errorf("%s: %s needs a description, a unit, the datasource variable and a query", name, panel.Title)
			}
			for i, target := range panel.Targets {
				q := query{expr: variables.Replace(target.Expr)}
				for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
					q.labels = append(q.labels, label[1])
				}
				queries[fmt.Sprintf("%s: %s, query %d", name, panel.Title, i+1)] = q
			}
		}
	}
	return queries
}

// startPrometheus runs the shipped config, only faster and with other targets.
func startPrometheus(t *testing.T, targets ...string) (address string) {
	t.Helper()
	// The guard notes a stale login every 10 s at most, so that window stays longer.
	alerts := strings.NewReplacer("[5m]", "[10s]", "< 10 * 60", "< 15").Replace(harness.ReadFile(t, source("deploy/prometheus/alerts.yaml")))
	config := strings.NewReplacer(
		"15s", "500ms", "alerts.yaml", harness.WriteFile(t, "alerts.yaml", alerts), "127.0.0.1:5444", strings.Join(targets, `", "`),
	).Replace(harness.ReadFile(t, source("deploy/prometheus/prometheus.yaml")))
	address = harness.FreeAddress(t)
	harness.Start(t, harness.BareEnv(t), "prometheus", "--web.listen-address="+address, "--storage.tsdb.path="+t.TempDir(),
		"--config.file="+harness.WriteFile(t, "prometheus.yaml", config)).AwaitListener(t, address)
	harness.Eventually(t, "Prometheus", func() bool {
		return harness.FindLab(t).Do(t, http.MethodGet, "http://"+address+"/-/ready", "").Status == http.StatusOK
	})
	return address
}

func (q query) hasData(t *testing.T, prometheus string) bool {
	t.Helper()
	type answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	form := url.Values{"query": {"max_over_time(((" + q.expr + ") > 0)[30s:500ms])"}}
	body := harness.FindLab(t).Do(t, http.MethodGet, "http://"+prometheus+"/api/v1/query?"+form.Encode(), "").Expect(t, http.StatusOK).Body
	for _, series := range fromJSON[answer](t, body).Data.Result {
		if !slices.ContainsFunc(q.labels, func(label string) bool { return series.Metric[label] == "" }) {
			return true
		}
	}
	return false
}

func TestEveryPanelAndAlertSeesABadDay(t *testing.T) {
	t.Parallel()
	day := startBadDay(t)
	down := harness.FreeAddress(t)
	prometheus := startPrometheus(t, day.enforcing.AdminListen, day.observing.AdminListen, down)
	await := func(waiting map[string]query) {
		for deadline := time.Now().Add(2 * time.Minute); len(waiting) > 0; {
			if time.Now().After(deadline) {
				t.Fatalf("no data for:\n%s", strings.Join(slices.Sorted(maps.Keys(waiting)), "\n"))
			}
			day.round(t)
			maps.DeleteFunc(waiting, func(_ string, q query) bool { return q.hasData(t, prometheus) })
		}
	}
	await(dashboardQueries(t))

	day.worsen(t)
	alerts := map[string]query{}
	for _, rule := range shippedAlerts(t).Groups[0].Rules {
		// Pending will do: promtool's cases cover how long each waits.
		alerts[rule.Alert] = query{expr: fmt.Sprintf("ALERTS{alertname=%q}", rule.Alert)}
	}
	alerts["a stale password's alert for its own account alone"] = query{expr: `
		ALERTS{alertname="OsproxyStalePassword", account="ci@Default"}
			and on () osproxy_account_stale_clients{account="innocent@Default"} > 0
			unless on () ALERTS{account="innocent@Default"}`}
	await(alerts)

	scrape := day.enforcing.Admin(t, "/metrics").Expect(t, http.StatusOK).Body
	tool(t, "sh", "-c", `promtool check metrics <"$0"`, harness.WriteFile(t, "metrics", scrape)).OK(t)
	page := harness.ReadFile(t, source("docs/metrics.md"))
	for _, name := range regexp.MustCompile(`# TYPE (osproxy_\w+)`).FindAllStringSubmatch(scrape, -1) {
		mustContain(t, "docs/metrics.md", page, "`"+name[1]+"`")
	}
}
