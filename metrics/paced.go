package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Paced counts a request that a rule made wait ("held") or "refused", or in observe mode "would_hold" or
// "would_refuse". user is name@domain as Keystone gave it, or empty for a request with no identity.
func (m *Metrics) Paced(rule, user, outcome string) {
	m.paced.mu.Lock()
	user = m.paced.users.of(user)
	m.paced.mu.Unlock()
	m.paced.byUser.WithLabelValues(user, outcome).Inc()
	m.paced.byRule.WithLabelValues(rule, user, outcome).Inc()
}

type pacedSeries struct {
	byUser, byRule *prometheus.CounterVec

	mu sync.Mutex
	// users is apart from requestSeries', or those who never wait would take all the names.
	users userLabels
}

func newPacedSeries(f factory) *pacedSeries {
	return &pacedSeries{
		byUser: f.counters("user_paced_requests_total", "Requests that a limit delayed or refused, by user.", "user", "outcome"),
		byRule: f.counters("rule_paced_requests_total", "Requests that a limit delayed or refused, by rule and user.", "rule", "user", "outcome"),
		users:  userLabels{},
	}
}
