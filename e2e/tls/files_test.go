//go:build e2e

package tls_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestSwapUnderLoad(t *testing.T) {
	t.Parallel()
	lab, ca := harness.FindLab(t), newCA(t)
	current := pair(filepath.Join(t.TempDir(), "..data"))
	symlink(t, ca.issue(t, "first", "IP:127.0.0.1"), string(current))
	proxy := lab.StartProxy(t, "--tls-cert="+current.cert(), "--tls-key="+current.key(), "--rate=off")
	proxy.CAFile = ca.cert()
	token := proxy.As(lab.NewUser(t)).RawLogin(t).Expect(t, http.StatusCreated).Token()

	// Two clients keep their connections, and so the first certificate. Two make a new one each time.
	var load sync.WaitGroup
	var done atomic.Bool
	var latest atomic.Value
	for _, keeps := range []bool{true, true, false, false} {
		client := proxy.HTTPClient(t)
		client.Transport.(*http.Transport).DisableKeepAlives = !keeps
		get := func() {
			name, err := projects(client, proxy.AuthURL, token)
			if err != nil || keeps && name != "first" {
				t.Errorf("a client that keeps its connection (%v) saw %q, %v", keeps, name, err)
			} else if !keeps {
				latest.Store(name)
			}
		}
		get()
		load.Go(func() {
			for ; !done.Load() && !t.Failed(); time.Sleep(50 * time.Millisecond) {
				get()
			}
		})
	}
	defer load.Wait()
	defer done.Store(true)
	serves := func(name string) {
		harness.Eventually(t, "the certificate "+name, func() bool { return latest.Load() == name || t.Failed() })
	}

	symlink(t, ca.issue(t, "second", "IP:127.0.0.1"), string(current))
	serves("second")

	flat := ca.issue(t, "flat", "IP:127.0.0.1")
	harness.Check(t, os.WriteFile(flat.cert(), []byte(strings.ReplaceAll(harness.ReadFile(t, flat.cert()), "\n", " ")), 0o600))
	symlink(t, flat, string(current))
	harness.Eventually(t, "a complaint", func() bool { return strings.Contains(proxy.Stderr(t), "flattened to one line") })
	latest.Store("")
	serves("second")

	symlink(t, ca.issue(t, "third", "IP:127.0.0.1"), string(current))
	serves("third")
	if n := proxy.Metric(t, "osproxy_reloads_total", `what="certificate"`, `result="failure"`); n < 1 {
		t.Errorf("%v failed reloads were counted", n)
	}
}

// projects makes a request, and returns the name in the certificate that served it.
func projects(client *http.Client, authURL, token string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, authURL+"/auth/projects", nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Auth-Token", token)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s, %w", response.Status, err)
	}
	return response.TLS.PeerCertificates[0].Subject.CommonName, nil
}

func TestClientCertificatesOnBothSides(t *testing.T) {
	t.Parallel()
	lab, ours, theirs := harness.FindLab(t), newCA(t), newCA(t)
	user, client, proxys := lab.NewUser(t), ours.issue(t, "client", "DNS:client"), theirs.issue(t, "proxy", "DNS:proxy")

	certificate, err := tls.LoadX509KeyPair(lab.CertFile, lab.KeyFile)
	harness.Check(t, err)
	front := httptest.NewUnstartedServer(lab.Forward(t, harness.Keystone))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	front.TLS.ClientCAs.AppendCertsFromPEM([]byte(harness.ReadFile(t, theirs.cert())))
	front.StartTLS()
	defer front.Close()

	proxy := lab.NewProxy(t, harness.YAML(t, fmt.Sprintf("tls: {client_ca_file: %q}\nupstream: {cert_file: %q, key_file: %q}", ours.cert(), proxys.cert(), proxys.key())))
	proxy.Upstream.AuthURL = front.URL + "/identity/v3"
	proxy.Start(t)
	wantText(t, proxy.As(user).OpenStack(t, "--os-cert", client.cert(), "--os-key", client.key(), "token", "issue").OK(t), user.ID)
	curlLogin(t, user, proxy.AuthURL, "--cacert", proxy.CAFile, "--tls-max", "1.2").Fails(t, "alert")
	curlLogin(t, user, proxy.AuthURL, "--cacert", proxy.CAFile, "--tls-max", "1.2", "--cert", proxys.cert(), "--key", proxys.key()).Fails(t, "alert")

	proxy.Flags = nil
	proxy.Command(t, "doctor").Fails(t, "FAIL keystone", "upstream.cert_file")
}
