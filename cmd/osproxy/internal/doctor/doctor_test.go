package doctor

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/transport"
)

func TestEachFailureHasItsFix(t *testing.T) {
	for name, test := range map[string]struct {
		client func(*tls.Config)
		server *tls.Config
		want   string
	}{
		"unknown CA":         {client: func(c *tls.Config) { c.RootCAs = nil }, want: "unknown CA"},
		"missing SAN":        {client: func(c *tls.Config) { c.ServerName = "other.test" }, want: "with other.test as a subject alternative name"},
		"expired":            {client: func(c *tls.Config) { c.Time = func() time.Time { return time.Now().AddDate(100, 0, 0) } }, want: "must renew"},
		"client certificate": {server: &tls.Config{ClientAuth: tls.RequireAnyClientCert}, want: "upstream.cert_file"},
		"old TLS":            {server: &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}, want: "TLS 1.2 or later"},
		"not Keystone":       {want: "port and path"},
	} {
		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.TLS, server.Config.ErrorLog = test.server, log.New(io.Discard, "", 0)
		server.StartTLS()
		if test.client != nil {
			test.client(server.Client().Transport.(*http.Transport).TLSClientConfig)
		}
		if got := checkKeystone(t.Context(), server.Client(), server.URL); got.verdict != failed || !strings.Contains(got.fix, test.want) {
			t.Errorf("%s: got %+v, want the fix %q", name, got, test.want)
		}
		server.Close()
	}
}

func TestRun(t *testing.T) {
	cloud, err := fakecloud.Start(fakecloud.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer cloud.Close()
	cloud.AddUser(fakecloud.User{Name: "alice", Password: "hunter2"})
	cloud.Mount("dns\x1b[2J", "/dns", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))

	cfg := config.Default()
	cfg.StateDir, cfg.Upstream.AuthURL, cfg.Upstream.CAFile = filepath.Join(t.TempDir(), "state"), cloud.AuthURL(), filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(cfg.Upstream.CAFile, cloud.CAPEM, 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"OS_USERNAME": "alice", "OS_PASSWORD": "hunter2", "OS_PROJECT_NAME": fakecloud.Project}
	run := func(offline, healthy bool, texts ...string) {
		t.Helper()
		var out strings.Builder
		got := Run(t.Context(), Options{
			Load:   func() (*config.Config, error) { return &cfg, cfg.Resolve() },
			Getenv: func(name string) string { return env[name] }, Offline: offline, Out: &out,
		})
		for _, text := range texts {
			if got != healthy || !strings.Contains(out.String(), text) || strings.ContainsAny(out.String(), "\x1b") {
				t.Fatalf("healthy is %v; want %v and %q in:\n%s", got, healthy, text, &out)
			}
		}
	}

	run(true, true, "a built-in CA will be made")
	if _, err := os.Stat(cfg.StateDir); err == nil {
		t.Error("an offline check made the state folder")
	}
	run(false, false, "ok    login", "network public", `FAIL  dns\x1b[2J public`, "502 Bad Gateway")
	run(true, true, "a built-in CA will be made") // so serve may still choose its names

	cfg.Limits.Rules = []config.Rule{{Name: "slow", Exempt: true, Match: config.Match{Service: []string{"nettwork", "vpc"}}}}
	run(true, true, `warn  config: the rule slow names the service "nettwork": did you mean network?`)
	run(false, false, `warn  catalog: the rule slow names the service "vpc", which the catalog lacks`)

	logins := cloud.Logins()
	env["OS_AUTH_URL"] = "https://elsewhere.test/v3"
	if run(false, false, "FAIL  login", "confirm it with --auth-url"); cloud.Logins() != logins {
		t.Error("another cloud's password was sent")
	}
}

func TestAPinnedCertificateIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	pins := pki.PinsFor(&config.Config{StateDir: t.TempDir()})
	client := &http.Client{Transport: transport.New(transport.Options{TLS: &tls.Config{}, Pin: pins.Apply, SingleUse: true})}
	if got, _, _ := reach(t.Context(), client, server.URL); !strings.Contains(got.fix, "osproxy trust") {
		t.Errorf("with no pin: got %+v", got)
	}
	origin, _ := url.Parse(server.URL)
	if err := pins.Set(origin, server.Certificate()); err != nil {
		t.Fatal(err)
	}
	if got, _, _ := reach(t.Context(), client, server.URL); got.verdict != passed {
		t.Errorf("with a pin: got %+v", got)
	}
}

func TestARefusalShowsNoSecret(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusInternalServerError} {
		got := loginFailure(gophercloud.ErrUnexpectedResponseCode{Actual: status, Body: []byte(`{"error":{"message":"bad: hunter2"}}`)}, "hunter2")
		if got.verdict != failed || strings.Contains(got.detail, "hunter2") {
			t.Errorf("%d: got %+v", status, got)
		}
	}
}
