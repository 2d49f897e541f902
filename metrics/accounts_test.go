package metrics_test

import (
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/metrics"
)

func TestEachAccountHasTheTimeOfItsOwnLastStaleLogin(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	stale := func(name string, left int, at int64) metrics.Account {
		return metrics.Account{Name: name, AttemptsLeft: left, StaleClients: 1, LastStaleLogin: time.Unix(at, 0)}
	}
	metrics.New(registry).Accounts.Set("cloud", []metrics.Account{
		stale("ci@Default", 3, 900), stale("ann@Default", 3, 100), {Name: "bob@Default", AttemptsLeft: 3},
		stale("", 1, 500), stale("", 2, 700), {AttemptsLeft: 3},
	})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		if family.GetName() == "osproxy_account_stale_login_timestamp_seconds" {
			for _, series := range family.GetMetric() {
				got[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
	}
	if want := map[string]float64{"ci@Default": 900, "ann@Default": 100, "other": 700}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
