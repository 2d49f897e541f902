package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/request"
)

// pacedCloud is a proxy's own chain in front of a function. It has no sockets, so it can run on a fake clock.
type pacedCloud struct {
	limits *limits
	chain  http.RoundTripper
}

func pacedBefore(t *testing.T, answer func(*http.Request) *http.Response, configure ...func(*config.Config)) *pacedCloud {
	t.Helper()
	return chainBefore(t, func(req *http.Request) (*http.Response, error) { return answer(req), nil }, configure...)
}

func chainBefore(t *testing.T, cloud roundTripperFunc, configure ...func(*config.Config)) *pacedCloud {
	t.Helper()
	cfg := new(config.Default())
	cfg.Upstream.AuthURL, cfg.StateDir = "https://cloud.test/identity/v3", t.TempDir()
	for _, change := range configure {
		change(cfg)
	}
	if err := cfg.Resolve(); err != nil {
		t.Fatal(err)
	}
	st, err := store.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(Options{
		Config: cfg, UpstreamTLS: &tls.Config{}, Store: st, KeepURLs: true,
		Metrics: metrics.New(prometheus.NewRegistry()), Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	p.stop() // its upkeep would read the store at each second of a simulated hour
	t.Cleanup(func() { _ = p.Close() })
	return &pacedCloud{p.limits, p.newChain(cfg, cloud)}
}

func (c *pacedCloud) withoutRate() *pacedCloud {
	c.limits.configure(config.Limits{InFlight: config.Default().Limits.InFlight})
	return c
}

var oneOrigin = new(catalog.Site)

// described is a request that has just arrived. call is like "GET compute /servers".
func described(user, call string) *request.Description {
	fields := strings.Fields(call)
	return &request.Description{
		Arrived: time.Now(), Deadline: time.Now().Add(config.Default().Limits.MaxWait), Address: "10.0.0.1", Method: fields[0],
		Route:    catalog.Route{Site: oneOrigin, Clean: fields[2], Endpoint: &catalog.Endpoint{Type: fields[1]}},
		Identity: &keystone.Identity{User: keystone.Entity{ID: user}}, Trace: new(request.Trace),
	}
}

func describedLogin(t *testing.T, user string) *request.Description {
	t.Helper()
	d := described("", "POST identity /v3/auth/tokens")
	d.Deadline, d.Call = d.Arrived.Add(maxShortWait), keystone.Recognise(d.Method, d.Route.Clean)
	body := `{"auth":{"identity":{"methods":["password"],"password":{"user":{"id":"` + user + `","password":"p"}}}}}`
	d.Login, d.LoginError = auth.ReadLogin(d.Call, "", http.Header{"Content-Type": {"application/json"}}, []byte(body))
	if d.LoginError != nil {
		t.Error(d.LoginError)
	}
	return d
}

var requestsMade atomic.Int64

// requestOf gives each request a URL of its own, so that none is merged.
func requestOf(d *request.Description, body io.ReadCloser) *http.Request {
	target := fmt.Sprintf("https://cloud.test%s?n=%d", d.Route.Clean, requestsMade.Add(1))
	req, _ := http.NewRequestWithContext(request.NewContext(context.Background(), d), d.Method, target, nil)
	req.Body = body
	return req
}

// status is the cloud's, or that of the proxy's refusal.
func (c *pacedCloud) status(req *http.Request) int {
	resp, err := c.chain.RoundTrip(req)
	if refusal, ok := errors.AsType[*apierror.Error](err); ok {
		return refusal.Status
	} else if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func (c *pacedCloud) send(d *request.Description) int { return c.status(requestOf(d, nil)) }

// want checks a request's status, and how long it waited.
func (c *pacedCloud) want(t *testing.T, d *request.Description, status int, waited time.Duration) {
	t.Helper()
	if got := c.send(d); got != status || d.Trace.Waited() != waited {
		t.Errorf("%s %s got %d after %s, want %d after %s", d.Method, d.Route.Clean, got, d.Trace.Waited(), status, waited)
	}
}

func answerWith(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp
}
