package proxy

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
)

// twoWorkers serves a cloud at the speed of a small Keystone.
func twoWorkers(cloud http.Handler) http.RoundTripper {
	workers := make(chan struct{}, 2)
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(req.Body)
		workers <- struct{}{}
		defer func() { <-workers }()
		if bytes.Contains(body, []byte(`"password"`)) {
			time.Sleep(250 * time.Millisecond)
		}
		time.Sleep(15 * time.Millisecond)
		received, w := httptest.NewRequest(req.Method, req.URL.String(), bytes.NewReader(body)), httptest.NewRecorder()
		received.Header = req.Header.Clone()
		cloud.ServeHTTP(w, received)
		return w.Result(), err
	})
}

// newDefaultProxy is a whole proxy with no sockets, so that it can run on a fake clock.
func newDefaultProxy(t *testing.T, authURL string, cloud http.RoundTripper) http.Handler {
	cfg := new(config.Default())
	cfg.Upstream.AuthURL, cfg.StateDir = authURL, t.TempDir()
	if err := cfg.Resolve(); err != nil {
		t.Fatal(err)
	}
	st, err := store.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(Options{
		Config: cfg, UpstreamTLS: &tls.Config{}, Store: st, Metrics: metrics.New(prometheus.NewRegistry()), Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p.newHandler(cfg, cloud)
}

// A hash takes no time on this clock. auth/crowd_test.go has the crowds that wait for hashes.
func TestACrowdAtOneAddressGetsInAsFastAsKeystoneAllows(t *testing.T) {
	const users = 200
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.New("https://cloud.test", fakecloud.Options{})
		for i := range users {
			cloud.AddUser(fakecloud.User{Name: fmt.Sprint("user", i), Password: "right"})
		}
		proxy := newDefaultProxy(t, cloud.AuthURL(), twoWorkers(cloud))
		for _, round := range []string{"first", "second"} {
			began := time.Now()
			var crowd sync.WaitGroup
			for i := range users {
				crowd.Go(func() {
					body := fmt.Sprintf(`{"auth":{"identity":{"methods":["password"],
						"password":{"user":{"name":"user%d","domain":{"id":"default"},"password":"right"}}},
						"scope":{"project":{"name":"demo","domain":{"id":"default"}}}}}`, i)
					req, w := httptest.NewRequest(http.MethodPost, "/v3/auth/tokens", strings.NewReader(body)), httptest.NewRecorder()
					req.Header.Set("Content-Type", "application/json")
					proxy.ServeHTTP(w, req)
					if w.Code != http.StatusCreated {
						t.Errorf("the %s login of user %d got %d %s", round, i, w.Code, w.Body)
					}
				})
			}
			crowd.Wait()
			// Keystone needs 28 s for the proofs and the trades.
			if took := time.Since(began); took > 29*time.Second {
				t.Errorf("the %s logins took %s", round, took)
			}
		}
		if checks := cloud.PasswordChecks(); checks != 2*users {
			t.Errorf("Keystone checked %d passwords for %d logins", checks, 2*users)
		}
	})
}
