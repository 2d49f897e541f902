package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// MaxUsers caps the values of each label that names a user or an account.
const MaxUsers = 100

// Paced counts a request that a limit "held" or "refused", or in observe mode
// "would_hold" or "would_refuse". user is name@domain
// as Keystone gave it, or empty for a request with no identity.
func (m *Metrics) Paced(user, outcome string) {
	m.users.paced.WithLabelValues(m.users.label(user), outcome).Inc()
}

type userSeries struct {
	paced *prometheus.CounterVec

	mu    sync.Mutex
	named map[string]bool
}

func newUserSeries(f factory) *userSeries {
	return &userSeries{
		paced: f.counters("user_paced_requests_total", "Requests that a limit held or refused, by user.", "user", "outcome"),
		named: map[string]bool{},
	}
}

func (s *userSeries) label(user string) string {
	if user == "" {
		return "anonymous"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.named[user] && len(s.named) >= MaxUsers {
		return "other"
	}
	s.named[user] = true
	return user
}
