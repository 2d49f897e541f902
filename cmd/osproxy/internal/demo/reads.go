package demo

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// reads are GETs that one user sends at once.
type reads struct {
	user, serviceType string
	paths             []string
	service           *meter
}

// answers is how reads went.
type answers struct {
	bodies map[string]string // by path
	// arrivals are the times of the requests that reached the cloud.
	arrivals []time.Time
	took     time.Duration
	err      error
}

func (r reads) send(ctx context.Context, via route) answers {
	provider, err := via.login(ctx, r.user, "secret")
	if err != nil {
		return answers{err: err}
	}
	endpoint, err := provider.EndpointLocator(gophercloud.EndpointOpts{Type: r.serviceType, Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		return answers{err: err}
	}

	var (
		got   = answers{bodies: map[string]string{}}
		mu    sync.Mutex
		all   sync.WaitGroup
		start = time.Now()
	)
	for _, path := range r.paths {
		all.Go(func() {
			body, err := get(ctx, provider, endpoint+path)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				got.err = err
			} else {
				got.bodies[path] = string(body)
			}
		})
	}
	all.Wait()
	got.took, got.arrivals = time.Since(start).Round(time.Millisecond), r.service.takeArrivals()
	return got
}

func get(ctx context.Context, provider *gophercloud.ProviderClient, url string) ([]byte, error) {
	resp, err := provider.Request(ctx, http.MethodGet, url, &gophercloud.RequestOpts{KeepResponseBody: true})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// meter notes when each request to a service arrives.
type meter struct {
	next http.Handler

	mu       sync.Mutex
	arrivals []time.Time
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.arrivals = append(m.arrivals, time.Now())
	m.mu.Unlock()
	m.next.ServeHTTP(w, r)
}

// takeArrivals also starts the count afresh.
func (m *meter) takeArrivals() []time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	arrivals := m.arrivals
	m.arrivals = nil
	return arrivals
}
