package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth/keystone"
)

// maxCallers bounds the memory of callerSeries.known. Forgetting it changes no label.
const maxCallers = 20_000

type caller struct{ userID, program string }

type callerMeters struct{ user, client prometheus.Counter }

// callerSeries counts requests by user and by client program. It finds both counters in one lookup.
type callerSeries struct {
	byUser, byClient *prometheus.CounterVec

	users   userLabels
	clients clientLabels
	known   map[caller]callerMeters
}

func newCallerSeries(f factory) *callerSeries {
	return &callerSeries{
		byUser:   f.counters("user_requests_total", "Requests answered, by user.", "user"),
		byClient: f.counters("client_requests_total", "Requests answered, by the program in their User-Agent.", "client"),
		users:    userLabels{},
		clients:  clientLabels{named: map[string]bool{}, addedBy: map[string]int{}},
		known:    map[caller]callerMeters{},
	}
}

var nobody keystone.Entity

func (s *callerSeries) of(user *keystone.Entity, program string) callerMeters {
	if user == nil {
		user = &nobody
	}
	if meters, ok := s.known[caller{user.ID, program}]; ok {
		return meters
	}
	program = strings.Clone(program) // or the whole header would be kept
	client, added := s.clients.of(program, user.ID)
	if added || len(s.known) >= maxCallers { // others may have had this program as "other"
		clear(s.known)
	}
	meters := callerMeters{s.byUser.WithLabelValues(s.users.of(user.String())), s.byClient.WithLabelValues(client)}
	s.known[caller{user.ID, program}] = meters
	return meters
}
