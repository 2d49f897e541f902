//go:build e2e

package tls_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestAColleagueNeedsOnlyTheURLAndTheFingerprint(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy, user := lab.StartProxy(t), lab.NewUser(t)
	logged := regexp.MustCompile(`fingerprint=(\S+)`).FindStringSubmatch(proxy.Stderr(t))
	if logged == nil {
		t.Fatal("the log has no fingerprint")
	}
	// This shell points at the cloud, and its home holds nothing of the proxy's.
	env := append(lab.As(user).Env(t), "OS_CACERT=", "OSPROXY="+harness.Binary(t), "GATEWAY=https://"+proxy.Listen, "FINGERPRINT="+logged[1])
	const script = `eval "$("$OSPROXY" env --public-url "$GATEWAY" --ca-fingerprint "$FINGERPRINT")" && openstack network list`
	wantText(t, harness.Run(t, env, "sh", "-c", script).OK(t), "public")
	if proxy.Metric(t, "osproxy_requests_total", `service="network"`) == 0 {
		t.Error("the client went round the proxy")
	}

	// Without osproxy, curl and OpenSSL do the same.
	fetched := harness.WriteFile(t, "ca.pem", harness.Run(t, env, "curl", "-sS", "--fail", "--insecure", "https://"+proxy.Listen+"/ca.pem").OK(t))
	if harness.ReadFile(t, fetched) != harness.ReadFile(t, proxy.CAFile) {
		t.Error("/ca.pem is not the state folder's ca.pem")
	}
	shown := openssl(t, "x509", "-in", fetched, "-noout", "-fingerprint", "-sha256").OK(t)
	harness.Run(t, env, harness.Binary(t), "env", "--public-url=https://"+proxy.Listen, "--ca-fingerprint="+shown).OK(t)
	proxy.Do(t, http.MethodPut, "https://"+proxy.Listen+"/ca.pem", "").Expect(t, http.StatusMethodNotAllowed)
}

func TestAGatewayWithCertificateFilesServesTheirRoot(t *testing.T) {
	t.Parallel()
	ca := newCA(t)
	leaf := ca.issue(t, "gateway", "IP:127.0.0.1")
	chain := harness.WriteFile(t, "chain.pem", harness.ReadFile(t, leaf.cert())+harness.ReadFile(t, leaf.key()))
	proxy := harness.FindLab(t).StartProxy(t, "--tls-cert="+chain)
	get := func() harness.Response {
		return harness.Target{CAFile: ca.cert()}.Do(t, http.MethodGet, "https://"+proxy.Listen+"/ca.pem", "")
	}
	wantText(t, get().Expect(t, http.StatusNotFound).Body, "osproxy: this proxy has no CA of its own")

	symlink(t, pair(harness.WriteFile(t, "chain.pem", harness.ReadFile(t, chain)+harness.ReadFile(t, ca.cert()))), chain)
	harness.Eventually(t, "the root, and no key", func() bool { return get().Body == harness.ReadFile(t, ca.cert()) })
	wantText(t, proxy.Stderr(t), "fingerprint=sha256:")
}
