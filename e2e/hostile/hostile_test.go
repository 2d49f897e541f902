//go:build e2e

// Package hostile_test treats the real binary badly. Each test has a process of
// its own, a cap on that process's peak memory, and a bystander who must be served throughout.
package hostile_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// flat is the cap, in MiB, where the abuse should cost no memory to speak of. A
// proxy that has hashed one password has peaked at about half of it.
const flat = 64

// oneClient is the cap for what one client can make a proxy with default settings take.
const oneClient = 128

type stage struct {
	*rig.Proxy
	cloud   *fakecloud.Server
	clients [2]rig.Client
	alice   harness.User // the bystander
	token   string       // hers
	served  atomic.Int64 // her rounds so far
}

// newStage returns a cloud, and a proxy that has not started.
func newStage(t *testing.T, flags ...string) *stage {
	t.Helper()
	t.Parallel()
	cloud, err := fakecloud.Start(fakecloud.Options{})
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	return &stage{Proxy: rig.NewProxy(t, cloud.AuthURL(), cloud.CAPEM, flags...), cloud: cloud, alice: rig.AddUser(cloud.Cloud, "alice")}
}

// mount adds a service, and returns its URL at the proxy.
func (s *stage) mount(t *testing.T, serviceType string, handler http.HandlerFunc) string {
	t.Helper()
	url, err := s.cloud.MountApart(serviceType, "/v1", handler)
	harness.Check(t, err)
	return s.URL(url)
}

// run starts the proxy, and calls abuse while the bystander works.
func (s *stage) run(t *testing.T, capMiB int, abuse func()) {
	t.Helper()
	s.Start(t)
	s.clients = s.Clients(t)
	s.token = s.login(t, s.alice).Expect(t, http.StatusCreated).Token()
	before := s.PeakMiB(t)

	done, stop := context.WithCancel(t.Context())
	var bystander sync.WaitGroup
	defer bystander.Wait()
	defer stop()
	clients := s.Clients(t)
	for _, client := range clients {
		// Logins are charged to the address, so she needs one of her own.
		client.Transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext
	}
	bystander.Go(func() {
		for ; done.Err() == nil; time.Sleep(200 * time.Millisecond) {
			s.logInAndList(t, clients[s.served.Load()%2])
		}
	})
	bystander.Go(func() { s.EnforceCap(done, t, capMiB) })
	abuse()
	s.awaitBystander(t)

	peak := s.PeakMiB(t)
	t.Logf("peak memory: %d MiB, from %d; the cap is %d", peak, before, capMiB)
	if peak > capMiB {
		t.Error("the proxy took too much memory")
	}
}

// logInAndList logs in on a new connection, and lists networks.
func (s *stage) logInAndList(t *testing.T, client rig.Client) {
	defer s.served.Add(1)
	defer client.Transport.CloseIdleConnections()
	login := client.Do(s.LoginRequest(t.Context(), s.alice))
	list := client.Do(s.listNetworks(t, login.Token()))
	if login.Status != http.StatusCreated || list.Status != http.StatusOK {
		t.Errorf("the bystander got %d %.200s and %d %.200s", login.Status, login.Body, list.Status, list.Body)
	}
}

// awaitBystander returns once she has logged in and listed on each version of HTTP.
func (s *stage) awaitBystander(t *testing.T) {
	t.Helper()
	from := s.served.Load()
	harness.Eventually(t, "the bystander", func() bool { return s.served.Load() >= from+3 })
}

func (s *stage) login(t *testing.T, user harness.User) harness.Response {
	return s.clients[0].Do(s.LoginRequest(t.Context(), user))
}

func (s *stage) listNetworks(t *testing.T, token string) *http.Request {
	return rig.NewRequest(t.Context(), http.MethodGet, s.URL(s.cloud.URL())+"/network/v2.0/networks", nil, "X-Auth-Token", token)
}

func (s *stage) request(t *testing.T, method, url string, body io.Reader, header ...string) *http.Request {
	return rig.NewRequest(t.Context(), method, url, body, append(header, "X-Auth-Token", s.token)...)
}

// crowd does a job count times, so many at once. A failed test ends it early.
func crowd(t *testing.T, count, atOnce int, job func(i int) error) {
	t.Helper()
	var next atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && !t.Failed(); i = int(next.Add(1)) - 1 {
				if err := job(i); err != nil {
					t.Errorf("job %d: %.400v", i, err)
				}
			}
		})
	}
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}
