//go:build e2e && soak

package soak_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// grace covers a login that joins a proof which is just failing.
const grace = 250 * time.Millisecond

// A call is a request and its one right answer. Only these may come instead:
//
//   - If the server that it needs was down at some time during the call, or up to
//     grace before it: the proxy's own 502; its 503, for a login; a visible cut
//     in a body that the proxy streams, either way. Keystone's outage excuses
//     no request with a token, nor the services' outage a login.
//   - If its user is being throttled: a 429 with a Retry-After in whole seconds.
//
// A reload or a new certificate excuses nothing.
type call struct {
	kind    string
	request *http.Request
	status  int
	check   func(harness.Response) error // may be nil

	login, streamed, throttled bool
}

// The verdicts that are not wrong.
const (
	right   = "right"
	refused = "429"
	outage  = "outage"
)

func (s *soak) judge(client rig.Client, c call) (harness.Response, string) {
	needs := s.cloud.services
	if c.login {
		needs = s.cloud.keystone
	}
	began := time.Now()
	got := client.Do(c.request)
	verdict, err := c.verdict(got, needs.wasDownSince(began.Add(-grace)))
	if err != nil {
		s.t.Errorf("%s: %s on %s, sent %s ago: %.400v", time.Now().Format(time.StampMilli), c.kind, client.Name, time.Since(began), err)
	}
	s.tally.add(c.kind, verdict)
	return got, verdict
}

func (c call) verdict(got harness.Response, down bool) (string, error) {
	own := strings.Contains(got.Body, `"message":"osproxy: `)
	seconds, _ := strconv.Atoi(got.Header.Get("Retry-After"))
	switch {
	case got.Status == c.status && c.check == nil:
		return right, nil
	case got.Status == c.status:
		if err := c.check(got); err != nil {
			return "WRONG", err
		}
		return right, nil
	case c.throttled && got.Status == http.StatusTooManyRequests && seconds > 0:
		return refused, nil
	case down && own && (got.Status == http.StatusBadGateway || c.login && got.Status == http.StatusServiceUnavailable):
		return fmt.Sprint(outage, " ", got.Status), nil
	case down && c.streamed && got.Status == 0 && !strings.Contains(got.Body, "Client.Timeout"):
		return outage + " cut", nil
	}
	return "WRONG", fmt.Errorf("got %d, want %d: %s", got.Status, c.status, got.Body)
}

// tally counts the outcomes of each kind of event.
type tally struct {
	mu     sync.Mutex
	counts map[string]map[string]int
}

func (y *tally) add(kind, outcome string) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.counts == nil {
		y.counts = map[string]map[string]int{}
	}
	if y.counts[kind] == nil {
		y.counts[kind] = map[string]int{}
	}
	y.counts[kind][outcome]++
}

func (y *tally) count(kind, outcome string) int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.counts[kind][outcome]
}

func (y *tally) table() string {
	y.mu.Lock()
	defer y.mu.Unlock()
	var rows []string
	for _, kind := range slices.Sorted(maps.Keys(y.counts)) {
		rows = append(rows, fmt.Sprintf("%-20s %s", kind, strings.TrimPrefix(fmt.Sprint(y.counts[kind]), "map")))
	}
	return strings.Join(rows, "\n")
}
