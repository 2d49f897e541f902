package intercept

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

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
	shutdown  func()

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
	roots.AppendCertsFromPEM(append(r.authority.PEM(), r.caPEM...))
	r.client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxyURL), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	r.shutdown = sync.OnceFunc(func() { r.Shutdown(context.Background()) })
	t.Cleanup(r.shutdown)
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

func (r *rig) serve(handler http.HandlerFunc) string { return r.serveTLS(handler, &tls.Config{}) }

func (r *rig) serveTLS(handler http.Handler, settings *tls.Config) string {
	certificate, err := r.authority.Certificate("127.0.0.1", "localhost", "cloud.test")
	check(r.t, err)
	server := httptest.NewUnstartedServer(handler)
	settings.Certificates = []tls.Certificate{*certificate}
	server.TLS, server.Config.ErrorLog = settings, log.New(io.Discard, "", 0)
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
	intercepted := response.TLS != nil && bytes.Contains(r.caPEM, fakecloud.CertificatePEM(tls.Certificate{Leaf: rootOf(response.TLS)}))
	return answer{response.StatusCode, response.Header.Get("X-Subject-Token"), string(text), intercepted}
}

func rootOf(state *tls.ConnectionState) *x509.Certificate {
	chain := state.VerifiedChains[0]
	return chain[len(chain)-1]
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

// connect returns a connection through the proxy, on which early was sent before its answer.
func (r *rig) connect(address, userAgent, early string) (*net.TCPConn, int) {
	r.t.Helper()
	conn := r.send(fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: x\r\nUser-Agent: %s\r\n", address, userAgent), early)
	answer, err := http.ReadResponse(bufio.NewReader(iotest.OneByteReader(conn)), nil)
	check(r.t, err)
	return conn, answer.StatusCode
}

// send adds the password to the head of a request.
func (r *rig) send(head, rest string) *net.TCPConn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.address)
	check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	password := base64.StdEncoding.EncodeToString([]byte(proxyUser + ":" + r.password))
	_, err = io.WriteString(conn, head+"Proxy-Authorization: Basic "+password+"\r\n\r\n"+rest)
	check(r.t, err)
	return conn.(*net.TCPConn)
}

// connectTo makes the client send every request by a CONNECT to one address, plain HTTP too.
func (r *rig) connectTo(address string) {
	transport := r.client.Transport.(*http.Transport)
	transport.Proxy = nil
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		conn, _ := r.connect(address, "", "")
		return conn, nil
	}
}

// laterRun has the same state folder, and trusts the same servers.
func (r *rig) laterRun() *rig {
	later := newRig(r.t, func(o *Options) { o.Config.StateDir = r.options.Config.StateDir })
	later.authority = r.authority
	later.client.Transport.(*http.Transport).TLSClientConfig.RootCAs.AppendCertsFromPEM(r.authority.PEM())
	later.add(Cloud{})
	return later
}

// serveTCP handles each connection to the address that it returns.
func serveTCP(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener.Addr().String()
}

func newPlainCloud(t *testing.T) *testCloud {
	server := httptest.NewUnstartedServer(nil)
	c := &testCloud{Cloud: fakecloud.New("http://"+server.Listener.Addr().String(), fakecloud.Options{})}
	c.alice = c.AddUser(fakecloud.User{Name: "alice", Password: "right"})
	server.Config.Handler = c.Cloud
	server.Start()
	t.Cleanup(server.Close)
	return c
}

func hostOf(link string) string { return strings.Split(link, "/")[2] }
