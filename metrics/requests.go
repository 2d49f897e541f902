package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Request counts one finished request. service comes from the catalog.
func (m *Metrics) Request(service, method string, status int, took time.Duration) {
	series := m.requests.of(requestKind{service, knownMethod(method), status})
	series.count.Inc()
	series.seconds.Observe(took.Seconds())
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

	mu    sync.Mutex
	known map[requestKind]requestMeters
}

func newRequestSeries(f factory) *requestSeries {
	return &requestSeries{
		count:   f.counters("requests_total", "Requests answered.", "service", "method", "code"),
		seconds: f.histograms("request_duration_seconds", "Time from a request's arrival to its last byte.", "service", "method"),
		known:   map[requestKind]requestMeters{},
	}
}

func (s *requestSeries) of(kind requestKind) requestMeters {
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
	return meters
}

func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, "COPY":
		return method
	}
	return "other"
}
