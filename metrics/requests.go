package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Request is a request that has ended.
type Request struct {
	// Service comes from the catalog.
	Service, Method string
	Status          int
	Took            time.Duration
	// UserID, and UserName as name@domain, are empty unless Keystone has vouched for a user.
	UserID, UserName string
	UserAgent        string
}

// Count counts a request.
func (m *Metrics) Count(r Request) {
	s, method := m.requests, KnownMethod(r.Method)
	s.count.WithLabelValues(r.Service, method, strconv.Itoa(r.Status)).Inc()
	s.seconds.WithLabelValues(r.Service, method).Observe(r.Took.Seconds())

	s.mu.Lock()
	user, client := s.users.of(r.UserName), s.clients.of(programOf(r.UserAgent), r.UserID)
	s.mu.Unlock()
	s.byUser.WithLabelValues(user).Inc()
	s.byClient.WithLabelValues(client).Inc()
}

type requestSeries struct {
	count, byUser, byClient *prometheus.CounterVec
	seconds                 *prometheus.HistogramVec

	mu      sync.Mutex
	users   userLabels
	clients clientLabels
}

func newRequestSeries(f factory) *requestSeries {
	return &requestSeries{
		count:    f.counters("requests_total", "Requests answered.", "service", "method", "code"),
		byUser:   f.counters("user_requests_total", "Requests answered, by user.", "user"),
		byClient: f.counters("client_requests_total", "Requests answered, by the program in their User-Agent.", "client"),
		seconds:  f.histograms("request_duration_seconds", "Time from a request's arrival to its last byte.", "service", "method"),
		users:    userLabels{},
		clients:  clientLabels{named: map[string]bool{}, addedBy: map[string]int{}},
	}
}

// KnownMethod returns method, or "other" for an unusual one.
func KnownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions, "COPY":
		return method
	}
	return other
}
