package proxy_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
)

// frontEnd stands before Keystone, and reports whether it has answered a request itself.
type frontEnd func(w http.ResponseWriter, r *http.Request, body string) (answered bool)

// guardedCloud is one Keystone under a public and an internal URL, and one state folder for all its proxies.
type guardedCloud struct {
	*testing.T
	*fakecloud.Cloud
	public, internal string
	stateDir, bob    string
}

func newGuardedCloud(t *testing.T, options fakecloud.Options, front frontEnd) *guardedCloud {
	t.Helper()
	t.Parallel()
	c := &guardedCloud{T: t, stateDir: t.TempDir()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if front == nil || !front(w, r, string(body)) {
			c.ServeHTTP(w, r)
		}
	}))
	origin := "http://" + server.Listener.Addr().String()
	c.Cloud = fakecloud.New(origin, options)
	c.public, c.internal = c.AuthURL(), strings.Replace(c.AuthURL(), "127.0.0.1", "localhost", 1)
	c.Register(fakecloud.Service{Type: "identity", Interface: "internal", URL: c.internal})
	c.bob = c.AddUser(fakecloud.User{Name: "bob", Password: "right"})
	server.Start()
	t.Cleanup(server.Close)
	return c
}

func (c *guardedCloud) wantFailures(want int) {
	c.Helper()
	if got := c.Failures(c.bob); got != want {
		c.Fatalf("Keystone counts %d failures, want %d", got, want)
	}
}

// guardedClient is a client of one proxy, which has all the real stages.
type guardedClient struct {
	*testing.T
	proxy         *proxy.Proxy
	log           *transcript
	user, address string
	header        http.Header
}

// run starts a proxy, as another command or replica would.
func (c *guardedCloud) run(authURL string, configure ...func(*proxy.Options)) guardedClient {
	c.Helper()
	log := &transcript{}
	o := proxy.Options{
		Config: new(config.Default()), Metrics: metrics.New(prometheus.NewRegistry()), Log: slog.New(slog.NewTextHandler(log, nil)), AccessLog: io.Discard,
	}
	o.Config.Upstream.AuthURL, o.Config.StateDir = authURL, c.stateDir
	for _, change := range configure {
		change(&o)
	}
	must(c, o.Config.Resolve())
	var err error
	o.Store, err = store.Open(o.Config)
	must(c, err)
	p, err := proxy.New(o)
	must(c, err)
	c.Cleanup(func() { must(c, p.Close()) })
	return guardedClient{T: c.T, proxy: p, log: log, user: "bob", address: "10.0.0.1", header: http.Header{}}
}

func givenThreshold(threshold int) func(*proxy.Options) {
	return func(o *proxy.Options) { o.Config.Lockout.Threshold, o.Config.Lockout.ThresholdGiven = threshold, true }
}

func (c guardedClient) as(user string) guardedClient {
	c.user = user
	return c
}

func (c guardedClient) from(address string) guardedClient {
	c.address = address
	return c
}

func (c guardedClient) with(name, value string) guardedClient {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c guardedClient) login(password string) *httptest.ResponseRecorder {
	body := strings.ReplaceAll(loginBody(c.user, password), `\x00`, `\u0000`)
	req := httptest.NewRequestWithContext(c.Context(), http.MethodPost, "/v3/auth/tokens", strings.NewReader(body))
	req.Host, req.RemoteAddr, req.Header = "127.0.0.1:8443", c.address+":1234", c.header.Clone()
	answer := httptest.NewRecorder()
	c.proxy.ServeHTTP(answer, req)
	return answer
}

// expect logs in with each password in turn, given as password=status, and returns the last answer.
func (c guardedClient) expect(script string) (last *httptest.ResponseRecorder) {
	c.Helper()
	for step := range strings.FieldsSeq(script) {
		password, want, _ := strings.Cut(step, "=")
		if last = c.login(password); !strings.HasPrefix(last.Result().Status, want) {
			c.Errorf("in %q: %q got %d %s", script, step, last.Code, last.Body)
		}
	}
	return last
}

func (c guardedClient) expectSaying(script string, phrases ...string) {
	c.Helper()
	said := c.expect(script).Body.String()
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			c.Errorf("no %q in %s", phrase, said)
		}
	}
}

func isCanary(body string) bool { return strings.Contains(body, "osproxy-canary") }

func hasPassword(body string) bool { return strings.Contains(body, `"password"`) && !isCanary(body) }

// likeKeystone fails as anyone can make the real one fail: on a NUL, and on too many headers.
func likeKeystone(w http.ResponseWriter, r *http.Request, body string) bool {
	fails := strings.Contains(body, `\u0000`) || len(r.Header) > 100
	if fails {
		w.WriteHeader(http.StatusBadGateway)
	}
	return fails
}
