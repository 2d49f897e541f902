//go:build e2e

// Package replicas tests several proxies that share one store on Valkey.
package replicas

import (
	"net/http"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// fleet is replicas with one certificate and one store, and a state folder each.
type fleet struct {
	lab      *harness.Lab
	store    *valkeytest.Server
	replicas []*harness.Proxy
}

func startFleet(t *testing.T, upstream harness.Target, size int, flags ...string) *fleet {
	t.Helper()
	f := &fleet{lab: harness.FindLab(t), store: valkeytest.Start(t)}
	for range size {
		replica := f.lab.NewProxy(t, append([]string{
			"--store=" + f.store.URL(), "--tls-cert=" + f.lab.CertFile, "--tls-key=" + f.lab.KeyFile,
		}, flags...)...)
		replica.Upstream = upstream
		f.start(t, replica)
		f.replicas = append(f.replicas, replica)
	}
	return f
}

func (f *fleet) start(t *testing.T, replica *harness.Proxy) {
	t.Helper()
	replica.Start(t)
	replica.CAFile = f.lab.CAFile
}

// awaitStore waits until every replica has noticed that the store is up (1) or down (0).
func (f *fleet) awaitStore(t *testing.T, up float64) {
	t.Helper()
	for _, replica := range f.replicas {
		harness.Eventually(t, "osproxy_store_up to change", func() bool { return replica.Metric(t, "osproxy_store_up") == up })
	}
}

func (f *fleet) fallbacks(t *testing.T) (sum float64) {
	for _, replica := range f.replicas {
		sum += replica.Metric(t, "osproxy_limit_fallbacks_total")
	}
	return sum
}

// atOnce sends count requests, to each of replicas in turn, and counts the answers by status.
func atOnce(replicas []*harness.Proxy, count int, send func(harness.Target) harness.Response) map[int]int {
	answers := make([]harness.Response, count)
	var requests sync.WaitGroup
	for i := range answers {
		requests.Go(func() { answers[i] = send(replicas[i%len(replicas)].Target) })
	}
	requests.Wait()
	statuses := map[int]int{}
	for _, answer := range answers {
		statuses[answer.Status]++
	}
	return statuses
}

// listRegions is a cheap request that the token's user pays for.
func listRegions(t *testing.T, token string) func(harness.Target) harness.Response {
	return func(at harness.Target) harness.Response {
		return at.Do(t, http.MethodGet, at.AuthURL+"/regions", "", "X-Auth-Token", token)
	}
}
