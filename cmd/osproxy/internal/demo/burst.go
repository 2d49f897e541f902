package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const (
	ratePerSecond = 20
	burst         = 10
	requests      = 70
)

func (s stage) burst(ctx context.Context) error {
	s.say("\n2. A user sends %d requests at once. The limit is %d/s, after a burst of %d.\n", requests, ratePerSecond, burst)
	service := &meter{next: http.HandlerFunc(noServers)}
	s.cloud.Mount("compute", "/compute/v2.1", s.cloud.RequireToken(service))
	s.cloud.AddUser(fakecloud.User{Name: "carol", Password: "secret"})
	searches := reads{user: "carol", serviceType: "compute", service: service}
	for n := range requests {
		searches.paths = append(searches.paths, fmt.Sprint("servers?name=web-", n))
	}
	direct, proxied := searches.send(ctx, s.direct), searches.send(ctx, s.proxied)
	s.compare("", "direct", "through osproxy")
	s.compare("the cloud's busiest second", busiestSecond(direct.arrivals), busiestSecond(proxied.arrivals))
	s.compare("time taken", direct.took, proxied.took)
	s.compare("answered with 200, with no retry", len(direct.bodies), len(proxied.bodies))
	if err := errors.Join(direct.err, proxied.err); err != nil {
		return fmt.Errorf("a request failed: %w", err)
	}
	// Only the total time is judged: a busy machine can bunch arrivals, but cannot shorten that.
	if least := (requests - burst) * time.Second / ratePerSecond; proxied.took < least*9/10 {
		return fmt.Errorf("the proxy did not pace the burst: it took %s, not %s", proxied.took, least)
	}
	return nil
}

func noServers(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"servers": []}`)
}

// busiestSecond is the most arrivals within one second.
func busiestSecond(arrivals []time.Time) (most int) {
	for first, at := range arrivals {
		end, _ := slices.BinarySearchFunc(arrivals, at.Add(time.Second), time.Time.Compare)
		most = max(most, end-first)
	}
	return most
}
