package server

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
)

const adminTimeout = 30 * time.Second

// admin is the admin port.
type admin struct {
	server   *http.Server
	listener net.Listener
	address  string // to dial
}

// listenAdmin binds the port, and serves nothing yet.
func listenAdmin(address string, registry *prometheus.Registry, draining *atomic.Bool, log *slog.Logger) (*admin, error) {
	listener, address, err := listen(address, "--admin-listen", maxAdminConnections)
	if err != nil {
		return nil, err
	}
	server := newHTTPServer(adminHandler(registry, draining), log, &connections{room: maxAdminConnections})
	server.ReadTimeout, server.WriteTimeout = adminTimeout, adminTimeout
	return &admin{server, listener, address}, nil
}

// ServeMetrics returns new metrics, which the admin port at address shows until stop, unless that port is off.
func ServeMetrics(address, version string, log *slog.Logger) (_ *metrics.Metrics, stop func(), err error) {
	registry := newRegistry(version)
	if address == config.AdminOff {
		return metrics.New(registry), func() {}, nil
	}
	port, err := listenAdmin(address, registry, new(atomic.Bool), log)
	if err != nil {
		return nil, nil, err
	}
	go func() { _ = port.server.Serve(port.listener) }() // until stop
	return metrics.New(registry), func() { _ = port.server.Close() }, nil
}

func newRegistry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "osproxy_build_info",
			Help:        "Always 1; the labels name the build.",
			ConstLabels: prometheus.Labels{"version": cmp.Or(version, "unknown"), "goversion": runtime.Version()},
		}, func() float64 { return 1 }),
	)
	return registry
}

// adminHandler asks neither Keystone nor the store: an outage of either would
// take every replica out of service at once, though requests with a token still work.
func adminHandler(registry *prometheus.Registry, draining *atomic.Bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if draining.Load() {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}
