//go:build e2e

package exec_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// site is a server that is no cloud. It has a CA of its own, and wants a client certificate.
type site struct {
	url, pemFile string // the file is the CA, and the client's certificate and key
	client       *tls.Config
}

func startSite(t testing.TB, handler http.Handler) site {
	t.Helper()
	certificate, err := fakecloud.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "site"}, DNSNames: []string{harness.SiteHost},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}, nil)
	harness.Check(t, err)
	key, err := fakecloud.KeyPEM(certificate)
	harness.Check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	settings := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}

	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = settings, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	pemFile := harness.WriteFile(t, "site.pem", string(fakecloud.CertificatePEM(certificate))+string(key))
	return site{harness.WithHost(server.URL, harness.SiteHost), pemFile, settings}
}

func TestOtherTrafficIsUntouched(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, download := lab.NewUser(t), bytes.Repeat([]byte("a large download"), 4<<20)
	secure := startSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(download) }))
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s with the password %q\n", r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	t.Cleanup(plain.Close)
	s := newShell(t, lab.Named(harness.CloudHost).As(user).Env(t)).with("SITE="+secure.url, "PEM="+secure.pemFile, "PLAIN="+harness.WithHost(plain.URL, harness.SiteHost))
	use := func(t *testing.T, s shell) {
		script := `curl -sS --cacert "$PEM" --cert "$PEM" "$SITE" | sha256sum && curl -sS "$PLAIN/a%2Fb?c;d" && ` + login(user)[2]
		wantText(t, proxied(t, s.exec(t, "sh", "-c", script, user.LoginBody())), fmt.Sprintf("%x", sha256.Sum256(download)), `/a%2Fb?c;d with the password ""`, user.ID)
	}
	t.Run("directly", func(t *testing.T) { use(t, s) })

	for variables, noProxy := range map[string]string{"HTTPS_PROXY http_proxy": harness.CloudHost, "ALL_PROXY": ""} {
		t.Run("behind a corporate proxy in "+variables, func(t *testing.T) {
			address := harness.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			conf := harness.WriteFile(t, "tinyproxy.conf", "Listen 127.0.0.1\nPort "+port+"\nBasicAuth staff secret\nLogLevel Connect\nTimeout 300\n")
			corporate := harness.Start(t, harness.BareEnv(t), "stdbuf", "-oL", "tinyproxy", "-d", "-c", conf)
			corporate.AwaitListener(t, address)
			s := s.with("NO_PROXY=" + noProxy)
			for name := range strings.FieldsSeq(variables) {
				s = s.with(name + "=http://staff:secret@" + address)
			}
			use(t, s)

			seen := corporate.Stdout(t) + corporate.Stderr(t)
			wantText(t, seen, "CONNECT "+harness.SiteHost, "GET http://"+harness.SiteHost)
			if sawCloud := strings.Contains(seen, harness.CloudHost); sawCloud != (noProxy == "") {
				t.Errorf("the corporate proxy saw the cloud: %v\n%s", sawCloud, seen)
			}
		})
	}
}

func TestACloudThatWantsAClientCertificateGetsItsEntrys(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, front := lab.NewUser(t), startSite(t, lab.Forward(t, harness.Keystone))
	authURL, s := front.url+"/identity/v3", newShell(t, harness.BareEnv(t))
	s.write(t, ".config/openstack/clouds.yaml", fmt.Sprintf("clouds: {unused: {}, x: {auth: {auth_url: %q}, cacert: %[2]q, cert: %[2]q, key: %[2]q}}", authURL, front.pemFile))
	wantText(t, proxied(t, s.exec(t, "curl", "-sS", "--fail-with-body", "--json", user.LoginBody(), authURL+"/auth/tokens")), user.ID)
}

func TestAnotherUserCannotUseTheListener(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	p := withNoCloud(t).start(t, "exec", "sh", "-c", `echo "${HTTPS_PROXY#*@}"; exec sleep 300`)
	await(t, p, "\n", 1)
	address := strings.TrimSpace(p.Stdout(t))
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("the listener is at %s", address)
	}
	for _, proxy := range []string{address, "osproxy:guess@" + address} {
		harness.Run(t, harness.BareEnv(t), "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
			"curl", "-sS", "--insecure", "--proxy", proxy, lab.Named(harness.CloudHost).AuthURL).Fails(t, "407")
	}
}
