package server

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/textfile"
)

const pollInterval = time.Second

// Reload applies next, but for the keys that need a restart. On an error nothing changes.
func (s *Server) Reload(next *config.Config) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, pending := s.config.Reloaded(next)

	if sum := upstreamFiles(next); sum != s.upstreamSum {
		upstreamTLS, err := pki.UpstreamTLS(next.Upstream)
		if err == nil {
			err = s.certs.SetUpstream(next.Upstream)
		}
		if err != nil {
			s.reloadFailed(err)
			return err
		}
		s.upstreamTLS, s.upstreamSum = upstreamTLS, sum
	}
	s.config = next
	s.proxy.Reload(next, s.upstreamTLS)
	if s.logLevel != nil {
		s.logLevel.Set(next.Log.SlogLevel())
	}

	s.log.Info("config reloaded")
	s.logWarnings()
	if len(pending) > 0 {
		s.log.Warn("these keys keep their old values until a restart", "keys", strings.Join(pending, ","))
	}
	s.metrics.Reloads.WithLabelValues("config", "success").Inc()
	return nil
}

func (s *Server) logWarnings() {
	for _, warning := range s.config.Warnings() {
		s.log.Warn("check the config", "warning", warning)
	}
}

func (s *Server) reloadFailed(err error) {
	s.log.Error("config not reloaded: the last good one stays in use", "error", err)
	s.metrics.Reloads.WithLabelValues("config", "failure").Inc()
}

// Watch reloads on each signal, and whenever load's result or an upstream
// certificate file changes, until ctx ends.
func (s *Server) Watch(ctx context.Context, load func() (*config.Config, error), signals <-chan os.Signal) {
	s.mu.Lock()
	start := reading{config: s.config, files: s.upstreamSum}
	s.logWarnings()
	s.mu.Unlock()

	watch(ctx, start, load, signals, func(r reading) {
		if r.err != nil {
			s.reloadFailed(r.err)
		} else {
			_ = s.Reload(r.config) // It reports its own failure.
		}
	})
}

// watch compares content, not names or times, so it needs to know nothing of
// how a file was replaced: in place, by a rename or by Kubernetes' symlink swap.
func watch(ctx context.Context, applied reading, load func() (*config.Config, error), signals <-chan os.Signal, apply func(reading)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for previous := applied; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-signals:
			asked = true
		case <-ticker.C:
		}
		// A change must be read twice, since a file half written can be a valid one.
		current := read(load)
		if asked || current.equal(previous) && !current.equal(applied) {
			apply(current)
			applied = current
		}
		previous = current
	}
}

// A reading is all that a reload depends on, at one moment.
type reading struct {
	config *config.Config
	files  string
	err    error
}

func read(load func() (*config.Config, error)) reading {
	cfg, err := load()
	if err != nil {
		return reading{err: err}
	}
	return reading{config: cfg, files: upstreamFiles(cfg)}
}

func (r reading) equal(other reading) bool {
	return r.files == other.files && fmt.Sprint(r.err) == fmt.Sprint(other.err) && reflect.DeepEqual(r.config, other.config)
}

// upstreamFiles stands for the files behind pki.UpstreamTLS.
func upstreamFiles(cfg *config.Config) string {
	return textfile.Digest(cfg.Upstream.CAFile, cfg.Upstream.CertFile, cfg.Upstream.KeyFile)
}
