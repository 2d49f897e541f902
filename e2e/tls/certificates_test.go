//go:build e2e

// Package tls_test checks each source of certificates with real clients.
package tls_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// pair is a folder with tls.crt and tls.key, as in a Kubernetes secret.
type pair string

func (p pair) cert() string { return filepath.Join(string(p), "tls.crt") }
func (p pair) key() string  { return filepath.Join(string(p), "tls.key") }

func openssl(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, harness.BareEnv(t), "openssl", args...)
}

func request(t *testing.T, name string, args ...string) pair {
	t.Helper()
	p := pair(t.TempDir())
	openssl(t, append([]string{"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days", "30",
		"-subj", "/CN=" + name, "-out", p.cert(), "-keyout", p.key()}, args...)...).OK(t)
	return p
}

func newCA(t *testing.T) pair {
	t.Helper()
	return request(t, harness.UniqueName("ca"), "-addext", "keyUsage=keyCertSign")
}

// issue signs a certificate for san, such as IP:127.0.0.1.
func (p pair) issue(t *testing.T, name, san string) pair {
	t.Helper()
	return request(t, name, "-CA", p.cert(), "-CAkey", p.key(), "-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName="+san)
}

// curlLogin logs in, and fails unless the answer is a success.
func curlLogin(t *testing.T, user harness.User, authURL string, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, harness.BareEnv(t), "curl", append(args, "-sS", "--fail-with-body", "--json", user.LoginBody(), authURL+"/auth/tokens")...)
}

// served returns a file with the chain that the proxy presents.
func served(t *testing.T, proxy *harness.Proxy) string {
	t.Helper()
	return harness.WriteFile(t, "leaf.pem", openssl(t, "s_client", "-showcerts", "-connect", proxy.Listen).OK(t))
}

func symlink(t *testing.T, target pair, link string) {
	t.Helper()
	harness.Check(t, os.Symlink(string(target), link+".new"))
	harness.Check(t, os.Rename(link+".new", link))
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("want %q in:\n%.4000s", text, got)
		}
	}
}
