package metrics_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/metrics"
)

type entry struct{ kind, labels string }

// inventory is a registry that also knows the metrics that have no series yet.
type inventory struct {
	*prometheus.Registry
	entries map[string]entry
}

func (in inventory) MustRegister(collectors ...prometheus.Collector) {
	in.Registry.MustRegister(collectors...)
	description := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{([\w,]*)\}`)
	for _, collector := range collectors {
		kind := "gauge"
		switch collector.(type) {
		case *prometheus.CounterVec:
			kind = "counter"
		case *prometheus.HistogramVec:
			kind = "histogram"
		}
		descs := make(chan *prometheus.Desc, 100)
		collector.Describe(descs)
		close(descs)
		for desc := range descs {
			parts := description.FindStringSubmatch(desc.String())
			in.entries[parts[1]] = entry{kind, parts[2]}
		}
	}
}

func TestDocsListEveryMetricAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	registry := inventory{prometheus.NewRegistry(), map[string]entry{}}
	metrics.New(registry)

	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if !strings.Contains(string(page), "`"+label.GetValue()+"`") {
					t.Errorf("the page does not explain %s{%s=%q}", family.GetName(), label.GetName(), label.GetValue())
				}
			}
		}
	}

	row := regexp.MustCompile("(?m)^\\| `(osproxy_\\w+)` \\| (\\w+) \\|([^|]*)\\|")
	for _, cells := range row.FindAllStringSubmatch(string(page), -1) {
		name, listed := cells[1], entry{cells[2], strings.NewReplacer("`", "", " ", "").Replace(cells[3])}
		if actual, ok := registry.entries[name]; !ok {
			t.Errorf("the page lists %s twice, or there is no such metric", name)
		} else if listed != actual {
			t.Errorf("the page has %s as %v, but it is %v", name, listed, actual)
		}
		delete(registry.entries, name)
	}
	for name, missing := range registry.entries {
		t.Errorf("the page lacks %s %v", name, missing)
	}
}
