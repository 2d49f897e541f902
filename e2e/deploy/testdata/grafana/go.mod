// A module of its own, which keeps Grafana's SDK out of the product's.
module grafanacheck

go 1.26.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
