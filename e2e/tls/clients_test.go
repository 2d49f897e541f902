//go:build e2e

package tls_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// A fetch is a URL, and the only CA that its client trusts.
type fetch struct{ ca, url string }

// clients are TLS libraries. Each gives the status or the error of every fetch.
var clients = map[string]func(*testing.T, ...fetch) []string{
	"Java": func(t *testing.T, fetches ...fetch) []string {
		return runClient(t, fetches, "java", "-XX:TieredStopAtLevel=1", filepath.Join(harness.Root(), "e2e/tls/testdata/Get.java"))
	},
	"Python": func(t *testing.T, fetches ...fetch) []string {
		return runClient(t, fetches, "/usr/bin/python3", filepath.Join(harness.Root(), "e2e/tls/testdata/get.py"))
	},
	"curl": func(t *testing.T, fetches ...fetch) (outcomes []string) {
		for _, f := range fetches {
			result := harness.Run(t, harness.BareEnv(t), "curl", "-sS", "-o", os.DevNull, "-w", "%{http_code}", "--cacert", f.ca, f.url)
			outcomes = append(outcomes, result.Stdout+result.Stderr)
		}
		return outcomes
	},
	"Go": func(t *testing.T, fetches ...fetch) (outcomes []string) {
		for _, f := range fetches {
			answer := harness.Target{CAFile: f.ca}.Do(t, http.MethodGet, f.url, "")
			outcomes = append(outcomes, fmt.Sprint(answer.Status, " ", answer.Body))
		}
		return outcomes
	},
}

func runClient(t *testing.T, fetches []fetch, program string, args ...string) []string {
	t.Helper()
	for _, f := range fetches {
		args = append(args, f.ca, f.url)
	}
	return strings.Split(harness.Run(t, harness.BareEnv(t), program, args...).OK(t), "\n")
}

func keyFile(proxy *harness.Proxy) string { return filepath.Join(proxy.StateDir, "tls", "ca-key.pem") }

// startOnReleasedCA starts a proxy on a state folder of the first release, which has no intermediate.
func startOnReleasedCA(t *testing.T) *harness.Proxy {
	t.Helper()
	released := filepath.Join(harness.Root(), "internal/pki/testdata/format1/tls/ca-key.pem")
	proxy := harness.FindLab(t).NewProxy(t, "--tls-name=proxy.example.test")
	// Only the dates change, so that the test does not depend on today's.
	root := openssl(t, "x509", "-in", released, "-key", released, "-days", "30").OK(t)
	stored := regexp.MustCompile(`(?s)-----BEGIN CERT.*END CERTIFICATE-----\n`).ReplaceAllLiteralString(harness.ReadFile(t, released), root)
	harness.Check(t, os.MkdirAll(filepath.Dir(keyFile(proxy)), 0o700))
	harness.Check(t, os.WriteFile(keyFile(proxy), []byte(stored), 0o600))
	proxy.Start(t)
	wantText(t, harness.ReadFile(t, proxy.CAFile), root)
	return proxy
}

// signedWithKeyOf starts a server on loopback whose certificate, from the proxy's stored key, also names san.
func signedWithKeyOf(t *testing.T, proxy *harness.Proxy, san string) fetch {
	t.Helper()
	key := keyFile(proxy)
	leaf := request(t, "other", "-CA", key, "-CAkey", key, "-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1,"+san)
	pair, err := tls.X509KeyPair([]byte(harness.ReadFile(t, leaf.cert())+harness.ReadFile(t, key)), []byte(harness.ReadFile(t, leaf.key())))
	harness.Check(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return fetch{proxy.CAFile, server.URL}
}

func TestEveryLibraryHoldsTheCAToItsNames(t *testing.T) {
	t.Parallel()
	current := harness.FindLab(t).StartProxy(t, "--tls-name=*.apps.example.test", "--tls-name=2001:db8::1", "--tls-name=192.0.2.7")
	released := startOnReleasedCA(t)
	const accepted, refused = "^200", "name constraints check failed|permitted subtree violation|not permitted by any constraint"
	cases := []struct {
		name string
		fetch
		want string
	}{
		{"a new CA, by address", fetch{current.CAFile, current.AuthURL}, accepted},
		{"a new CA, by name", fetch{current.CAFile, strings.Replace(current.AuthURL, "127.0.0.1", "localhost", 1)}, accepted},
		{"a released CA", fetch{released.CAFile, released.AuthURL}, accepted},
		{"the key, for a name of its own", signedWithKeyOf(t, current, "DNS:a.apps.example.test"), accepted},
		{"the key, for another name", signedWithKeyOf(t, current, "DNS:bank.example.test"), refused},
		{"the key, for every name of a domain", signedWithKeyOf(t, current, "DNS:*.example.test"), refused},
		{"the key, for another address", signedWithKeyOf(t, current, "IP:192.0.2.1"), refused},
	}
	var fetches []fetch
	for _, c := range cases {
		fetches = append(fetches, c.fetch)
	}
	for library, get := range clients {
		for i, got := range get(t, fetches...)[:len(cases)] {
			if !regexp.MustCompile(cases[i].want).MatchString(got) {
				t.Errorf("%s, with %s: got %q, want %q", library, cases[i].name, got, cases[i].want)
			}
		}
	}
}
