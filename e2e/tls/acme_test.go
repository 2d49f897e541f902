//go:build e2e

package tls_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// startPebble starts an ACME server for which every name is 127.0.0.1, and HTTPS is on port.
func startPebble(t *testing.T, lab *harness.Lab, port string, lifetime time.Duration) (pebble *harness.Process, directory, rootFile string) {
	dns, dnsAdmin, listen, admin := harness.FreeAddress(t), harness.FreeAddress(t), harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Start(t, harness.BareEnv(t), "pebble-challtestsrv", "-dns01="+dns, "-management="+dnsAdmin,
		"-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv4=127.0.0.1", "-defaultIPv6=").AwaitListener(t, dnsAdmin)

	config := harness.WriteFile(t, "pebble.json", fmt.Sprintf(
		`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": %q, "privateKey": %q, "httpPort": %[5]s, "tlsPort": %[5]s,
			"certificateValidityPeriod": %[6]d}}`,
		listen, admin, lab.CertFile, lab.KeyFile, port, int(lifetime.Seconds())))
	pebble = harness.Start(t, append(harness.BareEnv(t), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"), "pebble", "-config="+config, "-dnsserver="+dns)
	pebble.AwaitListener(t, listen)
	pebble.AwaitListener(t, admin)
	root := lab.Do(t, http.MethodGet, "https://"+admin+"/roots/0", "").Expect(t, http.StatusOK).Body
	return pebble, "https://" + listen + "/dir", harness.WriteFile(t, "root.pem", root)
}

func TestACME(t *testing.T) {
	t.Parallel()
	lab, clients := harness.FindLab(t), newCA(t)
	proxy, user, client := lab.NewProxy(t), lab.NewUser(t), clients.issue(t, "client", "DNS:client")
	_, port, _ := net.SplitHostPort(proxy.Listen)
	pebble, directory, root := startPebble(t, lab, port, 24*time.Hour)
	name := "proxy.example.test:" + port

	// Pebble has no client certificate, and must get its answer all the same.
	proxy.Flags = []string{"--public-url=https://" + name, harness.YAML(t, fmt.Sprintf(
		"tls: {client_ca_file: %q, acme: {directory: %q, ca_file: %q, email: ops@example.test}}", clients.cert(), directory, lab.CAFile))}
	login := func(args ...string) harness.Result {
		return curlLogin(t, user, "https://"+name+"/v3", append(args, "--cacert", root, "--resolve", name+":127.0.0.1")...)
	}
	startAndLogin := func() {
		proxy.Start(t)
		harness.Eventually(t, "ACME", func() bool { return strings.Contains(proxy.Stderr(t), "from ACME") })
		wantText(t, login("--cert", client.cert(), "--key", client.key()).OK(t), user.ID)
	}
	startAndLogin()
	login("--tls-max", "1.2").Fails(t, "alert")
	harness.Eventually(t, "the expiry's gauge", func() bool {
		return proxy.Metric(t, "osproxy_certificate_expiry_timestamp_seconds", `certificate="server"`) > float64(time.Now().Unix())
	})

	// A restart needs no new order.
	proxy.Stop(t)
	pebble.Kill()
	startAndLogin()
}

func TestACMECertificateIsRenewed(t *testing.T) {
	t.Parallel()
	const name = "proxy.example.test"
	lab := harness.FindLab(t)
	proxy := lab.NewProxy(t)
	_, port, _ := net.SplitHostPort(proxy.Listen)
	_, directory, root := startPebble(t, lab, port, 20*time.Second)
	proxy.Flags = []string{harness.YAML(t, fmt.Sprintf("tls: {names: [%s], acme: {directory: %q, ca_file: %q}}", name, directory, lab.CAFile))}
	proxy.Start(t)

	roots, serials := x509.NewCertPool(), map[string]bool{}
	roots.AppendCertsFromPEM([]byte(harness.ReadFile(t, root)))
	harness.Eventually(t, "a second certificate that verifies", func() bool {
		if conn, err := tls.Dial("tcp", proxy.Listen, &tls.Config{ServerName: name, RootCAs: roots}); err == nil {
			defer conn.Close()
			serials[conn.ConnectionState().PeerCertificates[0].SerialNumber.String()] = true
		}
		return len(serials) == 2
	})
}
