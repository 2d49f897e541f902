// Package fix holds the optional repairs of a cloud's behaviour, one to a file.
// Each acts on its own few requests, and passes on whatever it does not understand.
package fix

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

// Call is a request on its way upstream.
type Call struct {
	// Request has an absolute URL, and is only read.
	Request *http.Request
	// Body is the request's body, if it was small enough to keep.
	Body []byte
	// Replayable says that the request may be sent more than once.
	Replayable bool
	// Service is the catalog's type, or "unknown".
	Service string
	// UserID and ProjectID are empty with no valid token.
	UserID, ProjectID string
	// Deadline is the end of max_wait.
	Deadline time.Time
	// Hold keeps the request waiting for a while. It fails if the client leaves, or if too many are held.
	Hold func(time.Duration) error
}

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

// Concerns reports whether a fix that is turned on acts on the call.
func (s *Set) Concerns(call Call) bool { return s.find(call) != nil }

// Do sends the call, through the fix that concerns it, if any. send's answers must not be compressed.
func (s *Set) Do(call Call, send func() (*http.Response, error)) (*http.Response, error) {
	if apply := s.find(call); apply != nil {
		return apply(call, send)
	}
	return send()
}

func (s *Set) find(call Call) func(Call, func() (*http.Response, error)) (*http.Response, error) {
	switch {
	case s.has(config.DeleteInUse) && deletesPortHolder(call):
		return s.outwaitPorts
	case s.has(config.PortOrder) && returnsPorts(call):
		return s.orderPorts
	case s.has(config.Kubeconfig) && readsKubeconfig(call):
		return s.keepKubeconfig
	}
	return nil
}

func (s *Set) has(name config.Fix) bool { return slices.Contains(s.enabled, name) }

func (s *Set) count(name config.Fix) { s.metrics.Fixes.WithLabelValues(string(name)).Inc() }

// peek returns the whole body, or nil if it is broken or longer than limit.
// Either way the answer reads afterwards as if it had not been touched.
func peek(answer *http.Response, limit int) []byte {
	start, err := io.ReadAll(io.LimitReader(answer.Body, int64(limit)+1))
	var rest io.Reader = answer.Body
	if err != nil {
		rest = failedReader{err}
	}
	readFrom(answer, io.MultiReader(bytes.NewReader(start), rest))
	if err != nil || len(start) > limit {
		return nil
	}
	return start
}

// readFrom replaces what an answer's body reads, but not what it closes.
func readFrom(answer *http.Response, content io.Reader) {
	answer.Body = struct {
		io.Reader
		io.Closer
	}{content, answer.Body}
}

// failedReader repeats an error, which a response's body reports only once.
type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// None reports whether every fix is turned off.
func (s *Set) None() bool { return len(s.enabled) == 0 }
