//go:build e2e

package config_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestServeAndDoctorPresentTheCloudsCertificate(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	certificate, err := tls.LoadX509KeyPair(lab.CertFile, lab.KeyFile)
	harness.Check(t, err)
	front := httptest.NewUnstartedServer(lab.Forward(t, harness.Keystone))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
	front.StartTLS()
	defer front.Close()

	user, proxy := lab.NewUser(t), lab.NewProxy(t)
	proxy.Upstream.AuthURL = front.URL + "/identity/v3"
	proxy.Command(t, "doctor").Fails(t, "FAIL keystone", "upstream.cert_file")

	clouds := fmt.Sprintf("clouds: {lab: {auth: {auth_url: %q}, cert: %q, key: %q}}", proxy.Upstream.AuthURL, lab.CertFile, lab.KeyFile)
	proxy.Environ = []string{"OS_CLOUD=lab", "OS_CLIENT_CONFIG_FILE=" + harness.WriteFile(t, "clouds.yaml", clouds)}
	if report := proxy.Command(t, "doctor").OK(t); !strings.Contains(report, "presents "+lab.CertFile) {
		t.Errorf("doctor printed:\n%s", report)
	}
	proxy.Start(t)
	proxy.As(user).RawLogin(t).Expect(t, http.StatusCreated)
}

func TestAMisspeltServiceIsReported(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, harness.YAML(t, "limits: {rules: [{rate: 1/s, match: {service: [nettwork, vpc, neutron]}}]}"))
	harness.Eventually(t, "a warning", func() bool { return strings.Contains(proxy.Stderr(t), "did you mean network?") })

	proxy.Environ = lab.As(lab.NewUser(t)).Env(t)
	report := proxy.Command(t, "doctor").Stdout
	if !strings.Contains(report, `"vpc", which the catalog lacks`) || strings.Contains(report, `"neutron"`) {
		t.Errorf("doctor printed:\n%s", report)
	}
}

func TestServeAndEnvTakeALoneEntryForV2(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	var old *fakecloud.Cloud
	origin := lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/v3") {
			http.NotFound(w, r)
			return
		}
		old.ServeHTTP(w, r)
	}))
	old = fakecloud.New(origin, fakecloud.Options{})
	old.AddUser(fakecloud.User{Name: "alice", Password: "secret"})
	clouds := harness.WriteFile(t, "clouds.yaml", fmt.Sprintf("clouds: {old: {auth: {auth_url: '%s/identity/v2.0/'}}}", origin))
	listen := harness.FreeAddress(t)
	env := append(harness.BareEnv(t), "OS_CLIENT_CONFIG_FILE="+clouds, "REQUESTS_CA_BUNDLE="+lab.CAFile, "OSPROXY_LISTEN="+listen, "OSPROXY_ADMIN_LISTEN=off")

	serve := harness.Start(t, env, harness.Binary(t), "serve")
	serve.AwaitListener(t, listen)
	harness.Eventually(t, "the exports", func() bool { return serve.Stdout(t) != "" })
	login := fmt.Sprintf(`{"auth": {"passwordCredentials": {"username": "alice", "password": "secret"}, "tenantName": %q}}`, fakecloud.Project)
	for _, exports := range []string{serve.Stdout(t), harness.Run(t, env, harness.Binary(t), "env").OK(t)} {
		script := exports + `curl -sS --fail-with-body --cacert "$OS_CACERT" --json "$0" "$OS_AUTH_URL/tokens"`
		if answer := harness.Run(t, env, "sh", "-c", script, login).OK(t); !strings.Contains(answer, listen) {
			t.Errorf("the catalog does not lead to the proxy: %s", answer)
		}
	}
}
