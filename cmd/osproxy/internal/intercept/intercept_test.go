package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a Server, and a client that sends it even loopback hosts.
type rig struct {
	*Server
	t *testing.T
	// authority signs for all the test's servers.
	authority *pki.Authority
	client    *http.Client

	mu       sync.Mutex
	warnings string
}

func newRig(t *testing.T, change func(*Options)) *rig {
	r, cfg := &rig{t: t}, config.Default()
	cfg.StateDir, cfg.Listen, cfg.AdminListen = t.TempDir(), "127.0.0.1:0", config.AdminOff
	options := Options{Config: &cfg, Discover: true, Metrics: metrics.New(prometheus.NewRegistry()), Log: slog.New(slog.DiscardHandler)}
	options.Warn = func(sentence string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings += sentence + "\n"
	}
	if change != nil {
		change(&options)
	}
	var err error
	r.authority, err = pki.NewMemoryAuthority()
	check(t, err)
	r.Server, err = Start(options)
	check(t, err)
	r.add(Cloud{})

	proxyURL, err := url.Parse(r.URL())
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(append(r.authority.PEM(), r.Server.authority.PEM()...))
	r.client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxyURL), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	t.Cleanup(func() { r.Shutdown(context.Background()) })
	return r
}

func (r *rig) add(cloud Cloud) {
	cloud.Trust.CAs = []string{string(r.authority.PEM())}
	_, err := Outer(r.URL()).Add(cloud)
	check(r.t, err)
}

func (r *rig) warned() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.warnings
}

func (r *rig) serve(handler http.HandlerFunc) string {
	certificate, err := r.authority.Certificate("127.0.0.1")
	check(r.t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
	server.StartTLS()
	r.t.Cleanup(server.Close)
	return server.URL
}

// testCloud has the user alice. A handler in front may answer in its place.
type testCloud struct {
	*fakecloud.Cloud
	alice string
	front atomic.Pointer[http.HandlerFunc]
}

func (r *rig) newCloud() *testCloud {
	c := &testCloud{}
	c.Cloud = fakecloud.New(r.serve(func(w http.ResponseWriter, request *http.Request) {
		if front := c.front.Load(); front != nil {
			(*front)(w, request)
			return
		}
		c.ServeHTTP(w, request)
	}), fakecloud.Options{})
	c.alice = c.AddUser(fakecloud.User{Name: "alice", Password: "right"})
	return c
}

type answer struct {
	status      int
	token, body string
	intercepted bool
}

func (r *rig) do(method, link, token, body string) answer {
	r.t.Helper()
	request, err := http.NewRequest(method, link, strings.NewReader(body))
	check(r.t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("X-Auth-Token", token)
	}
	response, err := r.client.Do(request)
	check(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(r.t, err)
	intercepted := response.TLS != nil && strings.Contains(string(r.Server.authority.PEM()), string(fakecloud.CertificatePEM(tls.Certificate{Leaf: response.TLS.VerifiedChains[0][1]})))
	return answer{response.StatusCode, response.Header.Get("X-Subject-Token"), string(text), intercepted}
}

func (r *rig) get(link, token string) answer { return r.do(http.MethodGet, link, token, "") }

func (r *rig) login(authURL, password string) answer {
	return r.do(http.MethodPost, authURL+"/auth/tokens", "", fmt.Sprintf(`{"auth": {"identity": {"methods": ["password"], "password": {"user":
		{"name": "alice", "domain": {"id": "default"}, "password": %q}}}, "scope": {"project": {"id": %q}}}}`, password, fakecloud.ProjectID(fakecloud.Project)))
}

func (r *rig) wantGuarded(c *testCloud, authURL string) {
	r.t.Helper()
	for range 3 {
		if got := r.login(authURL, "stale"); got.status != http.StatusUnauthorized {
			r.t.Fatalf("got %+v", got)
		}
	}
	if failures := c.Failures(c.alice); failures != 1 {
		r.t.Errorf("Keystone counts %d failures, want 1", failures)
	}
}

func notACloud(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }

func TestADiscoveredCloudIsGuardedAndKeepsItsURLs(t *testing.T) {
	r := newRig(t, nil)
	c, nova := r.newCloud(), r.serve(notACloud)
	c.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.wantGuarded(c, c.AuthURL())
	login := r.login(c.AuthURL(), "right")
	if !strings.Contains(login.body, `"`+nova+`"`) || !r.get(nova+"/servers", login.token).intercepted || r.warned() != "" {
		t.Errorf("got %+v and %q", login, r.warned())
	}
}

func TestACloudOnPlainHTTPIsGuarded(t *testing.T) {
	r, c := newRig(t, nil), &testCloud{}
	server := httptest.NewUnstartedServer(nil)
	c.Cloud = fakecloud.New("http://"+server.Listener.Addr().String(), fakecloud.Options{})
	c.alice = c.AddUser(fakecloud.User{Name: "alice", Password: "right"})
	server.Config.Handler = c.Cloud
	server.Start()
	defer server.Close()
	r.wantGuarded(c, c.AuthURL())
}

func TestALoginGoesToTheKeystoneThatItNames(t *testing.T) {
	r := newRig(t, nil)
	named, beside := r.newCloud(), r.newCloud()
	named.Mount("other", "/other", http.StripPrefix("/other", beside.Cloud))
	r.add(Cloud{AuthURL: named.AuthURL()})
	r.wantGuarded(beside, named.URL()+"/other/identity/v3")
	if named.Logins() != 0 {
		t.Error("the other Keystone got the password")
	}
}

func TestAnObjectMayBeNamedLikeALogin(t *testing.T) {
	r := newRig(t, nil)
	c := r.newCloud()
	swift := r.serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }) + "/v1/AUTH_a"
	c.Register(fakecloud.Service{Type: "object-store", URL: swift})
	if got := r.do(http.MethodPost, swift+"/box/v3/auth/tokens", r.login(c.AuthURL(), "right").token, ""); got.status != http.StatusAccepted {
		t.Errorf("got %+v", got)
	}
}

func TestADiscoveredCloudNeverSeesAnothersToken(t *testing.T) {
	r := newRig(t, nil)
	named, discovered := r.newCloud(), r.newCloud()
	r.add(Cloud{AuthURL: named.AuthURL()})
	shared := r.serve(notACloud)
	named.Register(fakecloud.Service{Type: "compute", URL: shared})
	discovered.Register(fakecloud.Service{Type: "compute", URL: shared})
	own := r.login(discovered.AuthURL(), "right").token
	r.get(shared+"/servers", "a token from elsewhere")
	token := r.login(named.AuthURL(), "right").token
	for _, token := range []string{token, own} {
		r.get(shared+"/servers", token)
	}
	if named.Validations() != 0 {
		t.Error("a known token was looked up")
	}
	r.get(shared+"/servers", "another token from elsewhere")
	if discovered.Validations() != 0 || named.Validations() != 1 {
		t.Errorf("%d lookups at the discovered cloud and %d at the named one, want 0 and 1", discovered.Validations(), named.Validations())
	}
}

func TestAnAnswerIsRememberedAndSilenceIsNot(t *testing.T) {
	r := newRig(t, nil)
	var asked atomic.Int64
	site := r.serve(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/file" {
			asked.Add(1)
		}
		notACloud(w, request)
	})
	first, second := r.get(site+"/file", ""), r.get(site+"/file", "")
	if first.intercepted || second.intercepted || asked.Load() != 2 {
		t.Errorf("a site was intercepted, or asked %d times", asked.Load())
	}

	recovers, staysDown := r.newCloud(), r.newCloud()
	down := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for _, c := range []*testCloud{recovers, staysDown} {
		c.front.Store(&down)
		if r.get(c.AuthURL(), "").intercepted {
			t.Error("intercepted on a guess")
		}
	}
	recovers.front.Store(nil)
	r.wantGuarded(recovers, recovers.AuthURL())
	r.warnOfUnansweredDiscovery()
	if got := r.warned(); strings.Count(got, "\n") != 2 || !strings.Contains(got, recovers.URL()+" belongs to a cloud") || !strings.Contains(got, staysDown.URL()+" did not say") {
		t.Errorf("warnings:\n%s", got)
	}
}

func TestALaterRunGuardsAKeystoneThatIsTooBusyForDiscovery(t *testing.T) {
	first := newRig(t, nil)
	c := first.newCloud()
	first.get(c.AuthURL(), "")
	busy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == "osproxy discovery" {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		c.ServeHTTP(w, r)
	})
	c.front.Store(&busy)
	later := newRig(t, func(o *Options) { o.Config.StateDir = first.options.Config.StateDir })
	later.authority = first.authority
	later.add(Cloud{})
	later.wantGuarded(c, c.AuthURL())
}

func TestAnEarlierTunnelToACatalogsOriginIsReported(t *testing.T) {
	r := newRig(t, nil)
	c, nova := r.newCloud(), r.serve(notACloud)
	c.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.get(nova, "")
	r.login(c.AuthURL(), "right")
	if !strings.Contains(r.warned(), nova+" belongs to a cloud") || !r.get(nova, "").intercepted {
		t.Errorf("warnings: %q", r.warned())
	}
}

func TestWhatIsNotIntercepted(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover, o.Config.Upstream.Bypass = false, []string{"compute"} })
	named, unnamed, nova := r.newCloud(), r.newCloud(), r.serve(notACloud)
	named.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.add(Cloud{AuthURL: named.AuthURL()})
	login := r.login(named.AuthURL(), "right")
	if !login.intercepted || r.get(nova, login.token).intercepted || r.get(unnamed.AuthURL(), "").intercepted {
		t.Error("want the named cloud alone, without its bypassed service")
	}
}

func TestAnUnverifiedCloudGetsNoPassword(t *testing.T) {
	r := newRig(t, nil)
	c, err := fakecloud.Start(fakecloud.Options{})
	check(t, err)
	defer c.Close()
	if got := r.login(c.AuthURL(), "right"); got.status != http.StatusBadGateway || !strings.Contains(got.body, "osproxy trust "+c.URL()) || c.Logins() != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestATunnelPassesOnEarlyBytesAndAHalfClose(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover = false })
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			request, _ := io.ReadAll(conn)
			_, _ = conn.Write(request)
			_ = conn.Close()
		}
	}()
	conn, err := net.Dial("tcp", r.address)
	check(t, err)
	defer conn.Close()
	login := http.Request{Header: http.Header{}}
	login.SetBasicAuth(proxyUser, r.password)
	_, err = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: x\r\nProxy-Authorization: %s\r\n\r\nearly", echo.Addr(), login.Header.Get("Authorization"))
	check(t, err)
	check(t, conn.(*net.TCPConn).CloseWrite())
	if got, err := io.ReadAll(conn); err != nil || string(got) != "HTTP/1.1 200 OK\r\n\r\nearly" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheListenerNeedsThePassword(t *testing.T) {
	r := newRig(t, nil)
	for _, stranger := range []Outer{Outer("http://" + r.address), Outer("http://osproxy:guess@" + r.address)} {
		if _, err := stranger.CA(); err == nil || !strings.Contains(err.Error(), "407") {
			t.Errorf("got %v", err)
		}
	}
}

func TestLinkLocalAddresses(t *testing.T) {
	for address, want := range map[string]bool{"169.254.1.1:80": true, "[::ffff:169.254.1.1]:80": true, "[fe80::1%eth0]:443": true, "10.0.0.1:443": false} {
		if refused := refuseLinkLocal("tcp", address, nil) != nil; refused != want {
			t.Errorf("%s: refused is %v", address, refused)
		}
	}
}

// A login must never be given to a Keystone on another origin than the one that it was sent to.
func FuzzLoginRoot(f *testing.F) {
	for _, path := range []string{"/v3/auth/tokens", "//identity/./v3/auth/tokens/", "/a@b c/v2.0/tokens", "/v3/users/u/password", "/%2e%2e/v3%2Fauth/tokens"} {
		f.Add("Cloud.test:443", path)
	}
	f.Fuzz(func(t *testing.T, authority, path string) {
		to, valid := parseOrigin("https", authority)
		if !valid {
			return
		}
		if root, isLogin := loginRoot(http.MethodPost, to, path); isLogin && (&Server{}).newCloud(root, false).origin != to {
			t.Errorf("a login to %s%s would go to %s", to, path, root)
		}
	})
}

func FuzzReadVerdict(f *testing.F) {
	f.Add(200, `{"version": {"id": "v3.14", "status": "stable", "media-types": [{"type": "application/vnd.openstack.identity-v3+json"}]}}`)
	f.Add(200, `{"version": {"id": "v3.0", "status": "CURRENT"}}`)
	f.Add(300, `{"versions": [{"id": "v2.0", "status": "CURRENT"}]}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		if readVerdict(status, nil, []byte(body)) == isKeystone && (status/100 != 2 || !strings.Contains(body, "{")) {
			t.Errorf("%d %q passes for Keystone", status, body)
		}
	})
}

func TestAConnectionAfterShutdownIsClosed(t *testing.T) {
	r := newRig(t, nil)
	r.Shutdown(t.Context())
	client, conn := net.Pipe()
	r.serveConn(conn, origin{"http", "cloud.test"})
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
