package proxy_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
)

// transcript is a log that several goroutines write.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// rig is the proxy, over plain HTTP, in front of the built-in cloud.
type rig struct {
	testing.TB
	cloud    *fakecloud.Server
	config   *config.Config
	server   *httptest.Server
	proxy    *proxy.Proxy
	registry *prometheus.Registry
	log      *transcript
	keepURLs bool
	bob      string
	token    string
	// catalog has the proxy's URL of each service, as of the last login.
	catalog map[string]string
}

func newRig(tb testing.TB, configure ...func(*config.Config)) *rig {
	tb.Helper()
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	cloud, err := fakecloud.Start(fakecloud.Options{})
	must(tb, err)
	tb.Cleanup(cloud.Close)
	r := &rig{TB: tb, cloud: cloud, config: new(config.Default()), log: &transcript{}}
	r.bob = cloud.AddUser(fakecloud.User{Name: "bob", Password: "hunter2"})
	r.config.Upstream.AuthURL, r.config.StateDir, r.config.Log.Access = cloud.AuthURL(), tb.TempDir(), true
	for _, change := range configure {
		change(r.config)
	}
	must(tb, r.config.Resolve())
	r.start()
	return r
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// start runs a new proxy, as a restart or another replica would.
func (r *rig) start() {
	st, err := store.Open(r.config)
	must(r, err)
	r.registry = prometheus.NewRegistry()
	p, err := proxy.New(proxy.Options{
		Config: r.config, UpstreamTLS: r.cloud.TLSConfig(), Store: st, KeepURLs: r.keepURLs,
		Metrics: metrics.New(r.registry), Log: slog.New(slog.NewTextHandler(r.log, nil)), AccessLog: r.log,
	})
	must(r, err)
	server := httptest.NewServer(p)
	server.Client().Transport = &http.Transport{DisableCompression: true, ExpectContinueTimeout: time.Minute}
	server.Client().CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.server, r.proxy = server, p
	r.Cleanup(func() {
		server.Close()
		must(r, p.Close())
	})
}

// overHTTP2 sends the rig's later requests by HTTP/2.
func (r *rig) overHTTP2() {
	r.server = httptest.NewUnstartedServer(r.proxy)
	r.server.EnableHTTP2 = true
	r.server.StartTLS()
	r.Cleanup(r.server.Close)
}

// mount adds a service on an origin of its own, and returns its URL there and its path on the proxy.
func (r *rig) mount(service, path string, handler http.HandlerFunc) (upstream, proxied string) {
	r.Helper()
	upstream, err := r.cloud.MountApart(service, path, handler)
	must(r, err)
	r.want(r.login("/v3/auth/tokens", "hunter2"), 201)
	proxied, rewritten := strings.CutPrefix(r.catalog[service], r.server.URL)
	if !r.proxy.KnowsToken(r.token) || !rewritten && !r.keepURLs { // or a test might wait for a request that never arrives
		r.Fatalf("the proxy has not learnt the token, or has not rewritten %s", r.catalog[service])
	}
	return upstream, proxied
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error // in reading the body
}

func (r *rig) request(method, target string, body io.Reader, header ...string) *http.Request {
	r.Helper()
	req, err := http.NewRequestWithContext(r.Context(), method, r.server.URL+target, body)
	must(r, err)
	if r.token != "" {
		req.Header.Set("X-Auth-Token", r.token)
	}
	for i := 0; i < len(header); i += 2 {
		req.Header[header[i]] = []string{header[i+1]}
	}
	return req
}

func (r *rig) send(req *http.Request) reply {
	resp, err := r.server.Client().Do(req)
	return read(resp, err)
}

func read(resp *http.Response, err error) reply {
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(body), err}
}

func (r *rig) do(method, target, body string, header ...string) reply {
	r.Helper()
	return r.send(r.request(method, target, strings.NewReader(body), header...))
}

func (r *rig) get(target string, header ...string) reply {
	return r.do(http.MethodGet, target, "", header...)
}

func loginBody(user, password string) string {
	return fmt.Sprintf(`{"auth":{"identity":{"methods":["password"],"password":{"user":{"name":%q,"domain":{"id":"default"},"password":%q}}},
		"scope":{"project":{"name":"demo","domain":{"id":"default"}}}}}`, user, password)
}

func (r *rig) login(path, password string) reply {
	r.Helper()
	got := r.do(http.MethodPost, path, loginBody("bob", password), "Content-Type", "application/json")
	if grant, _ := keystone.ReadGrant([]byte(got.body)); got.status == http.StatusCreated {
		r.token, r.catalog = got.header.Get("X-Subject-Token"), map[string]string{}
		var services []catalog.Service
		must(r, json.Unmarshal(grant.Catalog, &services))
		for _, service := range services {
			r.catalog[service.Type] = service.Endpoints[0].URL
		}
	}
	return got
}

// raw sends bytes that no client library would, and leaves the connection open.
func (r *rig) raw(request string) reply {
	r.Helper()
	conn := r.dial(request)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	return read(resp, err)
}

func (r *rig) dial(request string) net.Conn {
	r.Helper()
	conn, err := net.Dial("tcp", r.server.Listener.Addr().String())
	must(r, err)
	r.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, request)
	must(r, err)
	return conn
}

func (r *rig) want(got reply, status int, texts ...string) reply {
	r.Helper()
	if got.status != status || got.err != nil {
		r.Fatalf("got %d %.300s (%v), want %d", got.status, got.body, got.err, status)
	}
	for _, text := range texts {
		if !strings.Contains(got.body, text) {
			r.Fatalf("%q is not in %.500s", text, got.body)
		}
	}
	return got
}

func (r *rig) metrics() string {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Body.String()
}

// awaitMetric waits for a line, since a request is counted after its answer has left.
func (r *rig) awaitMetric(line string) {
	r.Helper()
	for range 3000 {
		if strings.Contains(r.metrics(), line+"\n") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.Fatalf("no %s in\n%s", line, r.metrics())
}

func idOf(tb testing.TB, upstream string) string {
	tb.Helper()
	u, err := url.Parse(upstream)
	must(tb, err)
	return "/" + u.Scheme + "_" + u.Hostname() + "_" + u.Port()
}

func writeJSON(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, format, args...)
}

func limited(perMinute int, maxWait time.Duration) func(*config.Config) {
	return func(c *config.Config) {
		c.Limits.Rate, c.Limits.Burst, c.Limits.MaxWait = config.Rate{Count: perMinute, Window: time.Minute}, 5, maxWait
	}
}
