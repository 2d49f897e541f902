// Package fix has the optional repairs of a cloud's behaviour, one to a file.
// Each acts on its own few requests, and passes on whatever it does not understand.
package fix

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// Set is the fixes that are turned on.
type Set struct {
	enabled []config.Fix
	vault   *vault
	metrics *metrics.Metrics
	log     *slog.Logger
}

// New does no I/O.
func New(cfg *config.Config, st store.Store, m *metrics.Metrics, log *slog.Logger) *Set {
	for _, name := range cfg.Fixes {
		m.Fixes.WithLabelValues(string(name)) // starts the series at zero
	}
	return &Set{enabled: cfg.Fixes, vault: newVault(st, cfg.StateDir), metrics: m, log: log}
}

// Sleep keeps a request waiting for a while. It fails if the client leaves, or if too many wait.
type Sleep = func(ctx context.Context, pause time.Duration) error

// Stage passes each request through the fix that concerns it, if any.
func (s *Set) Stage(sleep Sleep) func(next http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		if len(s.enabled) == 0 {
			return next
		}
		return &stage{Set: s, sleep: sleep, next: next}
	}
}

type stage struct {
	*Set
	sleep Sleep
	next  http.RoundTripper
}

func (s *stage) RoundTrip(req *http.Request) (*http.Response, error) {
	switch d := request.From(req.Context()); {
	case s.has(config.DeleteInUse) && deletesWhatPortsUse(d, req):
		return s.repeatDelete(d, req)
	case s.has(config.PortOrder) && returnsPorts(d):
		return s.orderPorts(req)
	case s.has(config.Kubeconfig) && readsKubeconfig(d, req):
		return s.keepKubeconfig(d, req)
	}
	return s.next.RoundTrip(req)
}

// send asks for an answer that a fix can read: one that is not compressed.
func (s *stage) send(req *http.Request) (*http.Response, error) {
	delete(req.Header, "Accept-Encoding")
	return s.next.RoundTrip(req)
}

func (s *Set) has(name config.Fix) bool { return slices.Contains(s.enabled, name) }

func (s *Set) count(name config.Fix) { s.metrics.Fixes.WithLabelValues(string(name)).Inc() }
