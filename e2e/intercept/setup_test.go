//go:build e2e

// Package intercept_test checks, with real clients, what exec intercepts and how the rest passes.
package intercept_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// shell is an environment whose home, and so whose state folder, lasts from command to command.
type shell []string

// newShell names no cloud. The lab's CA stands in for the system's roots.
func newShell(t *testing.T) shell {
	return append(harness.BareEnv(t), "SSL_CERT_FILE="+harness.FindLab(t).CAFile, "CURL_CA_BUNDLE="+harness.FindLab(t).CAFile)
}

func (s shell) with(variables ...string) shell { return slices.Concat(s, variables) }

func (s shell) run(t *testing.T, command ...string) harness.Result {
	t.Helper()
	return harness.Run(t, s, command[0], command[1:]...)
}

func (s shell) osproxy(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, s, harness.Binary(t), args...)
}

func (s shell) exec(t *testing.T, command ...string) harness.Result {
	t.Helper()
	return s.osproxy(t, append([]string{"exec"}, command...)...)
}

func curlLogin(authURL string, user harness.User, options ...string) []string {
	return append([]string{"curl", "-sS", "--fail-with-body", "--json", user.LoginBody(), authURL + "/auth/tokens"}, options...)
}

// front serves a handler under the lab's certificate, at a name that clients send to their proxy.
func front(t *testing.T, handler http.Handler) string {
	return harness.WithHost(harness.FindLab(t).StartFront(t, handler), harness.CloudHost)
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("want %q in:\n%.4000s", text, got)
		}
	}
}

func wantWarnings(t *testing.T, result harness.Result, count int) {
	t.Helper()
	if strings.Count(result.Stderr, "osproxy: warning:") != count {
		t.Fatalf("%s: want %d warnings, got:\n%s", result.Command, count, result.Stderr)
	}
}
