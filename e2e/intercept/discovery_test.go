//go:build e2e

package intercept_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestAKeystoneIsGuardedBehindAnyFrontEnd(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	keystone := lab.Forward(t, harness.Keystone)
	hiding := func(status int) string {
		return front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/v3") {
				http.Redirect(w, r, r.URL.Path+"/", status)
				return
			}
			keystone.ServeHTTP(w, r)
		})) + "/identity/v3"
	}
	plain := httptest.NewServer(keystone)
	t.Cleanup(plain.Close)
	for name, test := range map[string]struct {
		authURL string
		options []string
	}{
		"301":                   {authURL: hiding(http.StatusMovedPermanently)},
		"403":                   {authURL: hiding(http.StatusForbidden)},
		"plain HTTP by CONNECT": {harness.WithHost(plain.URL, harness.CloudHost) + "/identity/v3", []string{"--proxytunnel"}},
		"CONNECT to an address": {lab.Named(harness.CloudHost).AuthURL, []string{"--noproxy", "", "--connect-to", "::127.0.0.1:"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, user := newShell(t), lab.NewUser(t)
			for range 6 {
				s.exec(t, curlLogin(test.authURL, user.WithPassword("stale"), test.options...)...).Fails(t, "401")
			}
			if failures := lab.Failures(t, user); failures != 1 {
				t.Fatalf("Keystone counted %d failures in 6 runs, want 1", failures)
			}
			result := s.exec(t, curlLogin(test.authURL, user, test.options...)...)
			wantText(t, result.OK(t), user.ID)
			wantWarnings(t, result, 0)
		})
	}
}

// curl trusts the lab's CA alone, so it fails if it is intercepted.
func TestAServiceThatChallengesLikeKeystoneIsTunnelled(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	services := lab.Forward(t, harness.Keystone)
	for _, prefix := range []string{"/volume", "/placement"} {
		service := front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = prefix + r.URL.Path
			services.ServeHTTP(w, r)
		}))
		wantText(t, newShell(t).exec(t, "curl", "-sSi", "--cacert", lab.CAFile, service+"/v3/auth/tokens").OK(t), "Keystone uri=")
	}
}

func TestARefusedClientCertificateSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	certificate, err := tls.LoadX509KeyPair(lab.CertFile, lab.KeyFile)
	harness.Check(t, err)
	server := httptest.NewUnstartedServer(lab.Forward(t, harness.Keystone))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	authURL, user := harness.WithHost(server.URL, harness.CloudHost)+"/identity/v3", lab.NewUser(t)
	s, login := newShell(t).with("OS_AUTH_URL="+authURL), curlLogin(authURL, user, "--cert", lab.CertFile, "--key", lab.KeyFile)
	for range 6 {
		s.exec(t, login...).Fails(t, "set OS_CERT and OS_KEY")
	}
	wantText(t, s.with("OS_CERT="+lab.CertFile, "OS_KEY="+lab.KeyFile).exec(t, login...).OK(t), user.ID)
}
