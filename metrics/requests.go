package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth/keystone"
)

// Request is a request that has ended.
type Request struct {
	// Service comes from the catalog.
	Service, Method string
	Status          int
	Took            time.Duration
	// User is nil unless Keystone has vouched for one.
	User      *keystone.Entity
	UserAgent string
}

// Count counts a request. It allocates only for the first of its kind.
func (m *Metrics) Count(r Request) {
	series, caller := m.requests.of(r)
	series.count.Inc()
	series.seconds.Observe(r.Took.Seconds())
	caller.user.Inc()
	caller.client.Inc()
}

type requestKind struct {
	service, method string
	status          int
}

type requestMeters struct {
	count   prometheus.Counter
	seconds prometheus.Observer
}

// requestSeries remembers each series, since finding one by its labels costs
// more than counting in it.
type requestSeries struct {
	count   *prometheus.CounterVec
	seconds *prometheus.HistogramVec

	mu      sync.Mutex
	known   map[requestKind]requestMeters
	callers *callerSeries
}

func newRequestSeries(f factory) *requestSeries {
	return &requestSeries{
		count:   f.counters("requests_total", "Requests answered.", "service", "method", "code"),
		seconds: f.histograms("request_duration_seconds", "Time from a request's arrival to its last byte.", "service", "method"),
		known:   map[requestKind]requestMeters{},
		callers: newCallerSeries(f),
	}
}

func (s *requestSeries) of(r Request) (requestMeters, callerMeters) {
	kind, program := requestKind{r.Service, KnownMethod(r.Method), r.Status}, programOf(r.UserAgent)
	s.mu.Lock()
	defer s.mu.Unlock()
	meters, ok := s.known[kind]
	if !ok {
		meters = requestMeters{
			s.count.WithLabelValues(kind.service, kind.method, strconv.Itoa(kind.status)),
			s.seconds.WithLabelValues(kind.service, kind.method),
		}
		s.known[kind] = meters
	}
	return meters, s.callers.of(r.User, program)
}

// KnownMethod returns method, or "other" for an unusual one.
func KnownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, "COPY":
		return method
	}
	return other
}
