package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const (
	ratePerSecond = 20
	burst         = 10
	requests      = 70
)

// volley is how a burst of requests went.
type volley struct {
	answered int
	// busiest is the most requests that the cloud saw within one second.
	busiest int
	took    time.Duration
	err     error
}

func (s stage) burst(ctx context.Context) error {
	s.say("\n2. A user sends %d requests at once. The limit is %d/s, after a burst of %d.\n", requests, ratePerSecond, burst)
	service := &meter{}
	s.cloud.Mount("compute", "/compute/v2.1", s.cloud.RequireToken(service))
	s.cloud.AddUser(fakecloud.User{Name: "carol", Password: "secret"})
	direct, proxied := fire(ctx, s.direct, service), fire(ctx, s.proxied, service)
	s.compare("", "direct", "through osproxy")
	s.compare("the cloud's busiest second", direct.busiest, proxied.busiest)
	s.compare("time taken", direct.took, proxied.took)
	s.compare("answered with 200, with no retry", direct.answered, proxied.answered)
	if err := errors.Join(direct.err, proxied.err); err != nil {
		return fmt.Errorf("a request failed: %w", err)
	}
	// Only the total time is judged: a busy machine can bunch arrivals, but cannot shorten that.
	if least := (requests - burst) * time.Second / ratePerSecond; proxied.took < least*9/10 {
		return fmt.Errorf("the proxy did not pace the burst: it took %s, not %s", proxied.took, least)
	}
	return nil
}

func fire(ctx context.Context, via route, service *meter) (result volley) {
	client, err := via.login(ctx, "carol", "secret")
	if err != nil {
		return volley{err: err}
	}
	url, err := client.EndpointLocator(gophercloud.EndpointOpts{Type: "compute", Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		return volley{err: err}
	}
	compute := &gophercloud.ServiceClient{ProviderClient: client, Endpoint: url}

	start, outcomes := time.Now(), make(chan error)
	for range requests {
		go func() {
			_, err := compute.Get(ctx, compute.ServiceURL("servers"), nil, nil)
			outcomes <- err
		}()
	}
	for range requests {
		if err := <-outcomes; err != nil {
			result.err = err
		} else {
			result.answered++
		}
	}
	result.took, result.busiest = time.Since(start).Round(time.Millisecond), service.takeBusiestSecond()
	return result
}

// meter is a compute service with no servers, which notes when each request arrives.
type meter struct {
	mu       sync.Mutex
	arrivals []time.Time
}

func (m *meter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	m.arrivals = append(m.arrivals, time.Now())
	m.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"servers": []}`)
}

// takeBusiestSecond also starts the count afresh.
func (m *meter) takeBusiestSecond() (most int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for first, at := range m.arrivals {
		end, _ := slices.BinarySearchFunc(m.arrivals, at.Add(time.Second), time.Time.Compare)
		most = max(most, end-first)
	}
	m.arrivals = nil
	return most
}
