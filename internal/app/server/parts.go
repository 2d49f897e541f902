package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/metrics"
)

// NewHTTPServer is for a command that has listeners of its own, with the limits of a Server's.
func NewHTTPServer(handler http.Handler, log *slog.Logger) *http.Server {
	return newHTTPServer(handler, log)
}

// ServeMetrics returns new metrics, which the admin port at address shows until stop, unless that port is off.
func ServeMetrics(address, version string, log *slog.Logger) (_ *metrics.Metrics, stop func(), err error) {
	registry := newRegistry(version)
	if address == config.AdminOff {
		return metrics.New(registry), func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("--admin-listen: %w", err)
	}
	admin := newHTTPServer(adminHandler(registry, new(atomic.Bool)), log)
	go func() { _ = admin.Serve(listener) }() // until stop
	return metrics.New(registry), func() { _ = admin.Close() }, nil
}
