// Command grafanacheck holds dashboards to Grafana's schema: no unknown field, none missing, and none of a wrong type.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

func main() {
	// Only the kinds in use, since the SDK's others take long to compile.
	schemas := cog.NewRuntime()
	schemas.RegisterPanelcfgVariant(bargauge.VariantConfig())
	schemas.RegisterPanelcfgVariant(stat.VariantConfig())
	schemas.RegisterPanelcfgVariant(timeseries.VariantConfig())
	schemas.RegisterDataqueryVariant(prometheus.VariantConfig())

	for _, file := range os.Args[1:] {
		if err := check(file); err != nil {
			log.Fatalf("%s:\n%v", file, err)
		}
	}
}

func check(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var board dashboard.Dashboard
	// For a good dashboard the SDK returns an empty list of errors, which is not nil.
	if err := board.UnmarshalJSONStrict(content); err != nil && err.Error() != "" {
		return err
	}
	for _, item := range board.Panels {
		if item.Panel == nil {
			continue // a row
		}
		if _, known := cog.ConfigForPanelcfgVariant(item.Panel.Type); !known {
			return fmt.Errorf("no schema is registered for a panel of type %q", item.Panel.Type)
		}
		for _, query := range item.Panel.Targets {
			if query.DataqueryType() != "prometheus" {
				return fmt.Errorf("a query names no Prometheus data source, so no schema applies: %v", query)
			}
		}
	}
	return board.Validate()
}
