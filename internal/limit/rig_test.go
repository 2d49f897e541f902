package limit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

func newLimiter(shared store.Buckets, limits config.Limits) *Limiter {
	l := New(shared, Meters{prometheus.NewGauge(prometheus.GaugeOpts{}), prometheus.NewCounter(prometheus.CounterOpts{})})
	l.Configure(limits)
	return l
}

func withLimiter(t *testing.T, limits config.Limits, test func(*testing.T, *Limiter)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newLimiter(nil, limits)) })
}

func wantIdle(t *testing.T, l *Limiter) {
	t.Helper()
	synctest.Wait()
	l.Sweep()
	if len(l.queues) != 0 || l.waiting != 0 || len(l.slots.pools) != 0 || len(l.calls) != 0 {
		t.Errorf("%d queues, %d waiters, %d pools and %d groups are kept", len(l.queues), l.waiting, len(l.slots.pools), len(l.calls))
	}
}

func read(user, service string) *Request {
	return &Request{
		Method: "GET", Address: "10.0.0.1",
		User: Entity{ID: user, Name: "name-" + user, DomainID: "default", DomainName: "Default"}, Project: Entity{ID: "p"},
		Route: catalog.Route{Site: new(catalog.Site), Clean: "/api/v2/things/1", Endpoint: &catalog.Endpoint{Type: service, Root: "/api"}},
	}
}

func write(user, service string) *Request {
	r := read(user, service)
	r.Method = "POST"
	return r
}

// login names the user claim. known is who last logged in so from the address.
func login(claim, address, known string) *Request {
	r := write(known, "identity")
	r.Login, r.Claim, r.Address = true, claim, address
	return r
}

type lastRule struct{ name string }

func (r *lastRule) SetRule(name string) { r.name = name }
func (*lastRule) BeginWait(string)      {}
func (*lastRule) EndWait()              {}

// arrive returns a copy of a request, as if it had just come.
func arrive(r *Request, maxWait time.Duration) *Request {
	arrived := *r
	arrived.Arrived, arrived.Deadline, arrived.Trace = time.Now(), time.Now().Add(maxWait), new(lastRule)
	return &arrived
}

// waitFor returns how long a request waits. The cloud answers it at once.
func waitFor(ctx context.Context, l *Limiter, r *Request, maxWait time.Duration) (time.Duration, error) {
	r = arrive(r, maxWait)
	pass, err := l.Wait(ctx, r)
	if err == nil {
		pass.Release()
	}
	return time.Since(r.Arrived).Round(time.Millisecond), err
}
