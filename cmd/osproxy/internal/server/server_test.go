package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

// A rig is a Server in front of a built-in cloud, with a config file in dir.
type rig struct {
	*Server
	t      *testing.T
	dir    string
	cloud  *fakecloud.Server
	source *config.Source
	client *http.Client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// freeAddress stays the test's own after its server has stopped.
func freeAddress(t *testing.T) string {
	t.Helper()
	port, err := freeport.Reserve()
	check(t, err)
	t.Cleanup(func() { check(t, port.Close()) })
	return port.Address
}

func startCloud(t *testing.T) *fakecloud.Server {
	t.Helper()
	cloud, err := fakecloud.Start(fakecloud.Options{})
	check(t, err)
	t.Cleanup(cloud.Close)
	return cloud
}

func start(t *testing.T, cloud *fakecloud.Server, settings string, args ...string) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), cloud: cloud}
	r.write("config.yaml", settings)
	r.write("cloud.pem", string(cloud.CAPEM))
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	r.source = config.Bind(flags)
	check(t, flags.Parse(append([]string{
		"--config", r.path("config.yaml"), "--auth-url", cloud.AuthURL(), "--upstream-ca", r.path("cloud.pem"),
		"--listen", freeAddress(t), "--admin-listen", freeAddress(t), "--state-dir", r.path("state"),
	}, args...)))
	cfg, err := r.load()
	check(t, err)

	logFile, err := os.Create(r.path("log"))
	check(t, err)
	t.Cleanup(func() { check(t, logFile.Close()) })
	level := new(slog.LevelVar)
	log := slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: level}))
	r.Server, err = Start(Options{Config: cfg, Log: log, LogLevel: level, Version: "v1.2.3"})
	check(t, err)

	r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(t, r.CAFile()), MaxIdleConnsPerHost: 16}}
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		check(t, r.stop())
	})
	return r
}

func trusting(t *testing.T, caFiles ...string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	for _, path := range caFiles {
		pem, _ := os.ReadFile(path) // There is none with tls.off.
		roots.AppendCertsFromPEM(pem)
	}
	return &tls.Config{RootCAs: roots}
}

func (r *rig) load() (*config.Config, error) { return r.source.Load(func(string) string { return "" }) }

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	check(r.t, os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r *rig) logged() string {
	text, err := os.ReadFile(r.path("log"))
	check(r.t, err)
	return string(text)
}

type answer struct {
	status int // 0 if there was none, with the error as the body
	header http.Header
	body   string
}

func send(client *http.Client, method, url, token, body string) answer {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("X-Auth-Token", token)
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func (r *rig) get(url, token string) answer { return send(r.client, http.MethodGet, url, token, "") }

func (r *rig) expect(got answer, status int) answer {
	r.t.Helper()
	if got.status != status {
		r.t.Fatalf("status %d, want %d: %s\n%s", got.status, status, got.body, r.logged())
	}
	return got
}

func (r *rig) login(name, password string) answer {
	return send(r.client, http.MethodPost, r.AuthURL()+"/auth/tokens", "", fmt.Sprintf(`{"auth": {
		"identity": {"methods": ["password"], "password": {"user": {"name": %q, "domain": {"name": "Default"}, "password": %q}}},
		"scope": {"project": {"name": "demo", "domain": {"name": "Default"}}}}}`, name, password))
}

// newUser returns a token, and the URL in its catalog that ends in /service.
func (r *rig) newUser(name, service string) (token, url string) {
	r.t.Helper()
	r.cloud.AddUser(fakecloud.User{Name: name, Password: "right"})
	got := r.expect(r.login(name, "right"), http.StatusCreated)
	return got.header.Get("X-Subject-Token"), regexp.MustCompile(`https?://[^"]*/` + service + `\b`).FindString(got.body)
}

func (r *rig) hasMetric(line string) bool {
	return strings.Contains(r.get(r.AdminURL()+"/metrics", "").body, "\n"+line)
}

func TestTheAdminPortIsReadOnlyAndNeedsNoCloud(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "limits: {max_wait: 0}")
	r.cloud.Close()
	r.expect(r.login("alice", "right"), http.StatusBadGateway)
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		r.expect(r.get(r.AdminURL()+path, ""), http.StatusOK)
		r.expect(send(r.client, http.MethodHead, r.AdminURL()+path, "", ""), http.StatusOK)
		r.expect(send(r.client, http.MethodPost, r.AdminURL()+path, "", ""), http.StatusMethodNotAllowed)
	}
	r.expect(r.get(r.AdminURL()+"/debug/pprof/", ""), http.StatusNotFound)
	if !r.hasMetric("go_goroutines") || !strings.Contains(r.get(r.AdminURL()+"/metrics", "").body, `version="v1.2.3"} 1`) {
		t.Error("the runtime's or the build's metrics are missing")
	}
}

func TestBothVersionsOfHTTPAreServed(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "")
	for major, offer := range map[int]bool{1: false, 2: true} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: trusting(t, r.CAFile()), ForceAttemptHTTP2: offer}}
		response, err := client.Get(r.AuthURL())
		check(t, err)
		check(t, response.Body.Close())
		client.CloseIdleConnections()
		if response.ProtoMajor != major || response.StatusCode != http.StatusOK {
			t.Errorf("got %s %s, want HTTP/%d", response.Proto, response.Status, major)
		}
	}
	r.expect(r.get(r.AuthURL(), strings.Repeat("x", 80<<10)), http.StatusRequestHeaderFieldsTooLarge)
}

func TestPlainHTTPWithNoAdminPort(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "", "--tls-off", "--admin-listen=off")
	token, network := r.newUser("alice", "network")
	r.expect(r.get(network+"/v2.0/networks", token), http.StatusOK)
	if !strings.HasPrefix(network, "http://127.0.0.1:") || r.AdminURL() != "" {
		t.Errorf("the network is at %q, and the admin port at %q", network, r.AdminURL())
	}
}

func TestAuthURLIsANameThatClientsCanUse(t *testing.T) {
	for want, cfg := range map[string]config.Config{
		"https://127.0.0.1:7/v3":  {Listen: "127.0.0.1:7", TLS: config.TLS{Names: []string{"proxy.test"}}},
		"https://127.0.0.1:8/v3":  {Listen: "[::]:8"},
		"https://proxy.test:7/v3": {Listen: ":7", TLS: config.TLS{Names: []string{"*.test", "proxy.test"}}},
		"https://public.test/v3":  {Listen: ":7", PublicURL: "https://public.test"},
	} {
		if got := (&Server{config: &cfg, listenAddr: config.Dialable(cfg.Listen)}).AuthURL(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAClientThatLacksTheCAIsLoggedWithoutAFlood(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "")
	for range 20 {
		conn, err := net.Dial("tcp", r.listenAddr)
		check(t, err)
		check(t, conn.Close())
		if _, err := tls.Dial("tcp", r.listenAddr, trusting(t)); err == nil {
			t.Fatal("a client with no roots connected")
		}
	}
	eventually(t, "the connections to end", func() bool { return r.connections.count() == 0 })
	if log := r.logged(); strings.Count(log, "level=WARN") != 5 || !strings.Contains(log, "OS_CACERT") || strings.Contains(log, "EOF") {
		t.Errorf("want five warnings about trust, got:\n%s", log)
	}
}

func TestAFailedStartLeavesNoPortOpen(t *testing.T) {
	t.Parallel()
	r := start(t, startCloud(t), "")
	cfg, err := r.load()
	check(t, err)
	cfg.Listen, cfg.AdminListen = r.listenAddr, r.admin.address
	check(t, r.stop())

	broken := *cfg
	broken.StateDir = r.path("config.yaml")
	if _, err := Start(Options{Config: &broken, Log: r.log}); err == nil {
		t.Fatal("started with a file as the state folder")
	}
	again, err := Start(Options{Config: cfg, Log: r.log})
	check(t, err)
	check(t, again.Shutdown(t.Context()))
}
