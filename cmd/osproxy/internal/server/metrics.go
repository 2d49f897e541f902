package server

import (
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/metrics"
)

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
	admin := NewHTTPServer(adminHandler(registry, new(atomic.Bool)), log)
	go func() { _ = admin.Serve(listener) }() // until stop
	return metrics.New(registry), func() { _ = admin.Close() }, nil
}
