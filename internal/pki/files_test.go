package pki

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/osproxy/osproxy/internal/config"
)

func TestFilesFollowASymlinkSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, volume, cfg := newCompany(t, "company"), t.TempDir(), settings(t)
		swap := func(version string, content []byte) {
			write(t, filepath.Join(volume, version, "tls.pem"), content)
			check(t, os.Symlink(version, filepath.Join(volume, "next")))
			check(t, os.Rename(filepath.Join(volume, "next"), filepath.Join(volume, "data")))
		}
		swap("1", ca.pair(day, "one.test"))
		cfg.TLS.CertFile = filepath.Join(volume, "data", "tls.pem")
		s := open(t, cfg)
		serves := func(name string, failures, successes float64) {
			t.Helper()
			nextPoll()
			nextPoll()
			state := must(handshake(s.TLSConfig(), trustingOnly(ca.file, name)))
			got := []float64{
				s.metric("osproxy_reloads_total", "failure", "certificate"), s.metric("osproxy_reloads_total", "success", "certificate"),
				s.metric("osproxy_certificate_expiry_timestamp_seconds", "server"),
			}
			if want := []float64{failures, successes, float64(state.PeerCertificates[0].NotAfter.Unix())}; !slices.Equal(got, want) {
				t.Fatalf("failures, successes and expiry are %v, want %v", got, want)
			}
		}
		serves("one.test", 0, 0)
		swap("2", ca.pair(2*day, "two.test"))
		serves("two.test", 0, 1)
		if got := s.metric("osproxy_certificate_lifetime_seconds", "server"); got != (backdating + 2*day).Seconds() {
			t.Errorf("the lifetime is %v seconds, want those of 3 days", got)
		}
		swap("3", ca.pair(day, "cut.test")[:300])
		serves("two.test", 1, 1)
		swap("4", ca.pair(-time.Hour, "expired.test"))
		serves("two.test", 2, 1)
		check(t, os.Remove(cfg.TLS.CertFile))
		serves("two.test", 3, 1)
		swap("5", ca.pair(day, "five.test"))
		serves("five.test", 3, 2)
		if n := strings.Count(s.logged.String(), "keeping the last good certificate"); n != 3 {
			t.Errorf("logged %d faults, want each of 3 once:\n%s", n, s.logged)
		}
	})
}

func TestClientCertificatesOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next, cfg := newCompany(t, "old"), newCompany(t, "next"), settings(t)
		cfg.TLS.ClientCAFile = write(t, filepath.Join(t.TempDir(), "clients.pem"), must(os.ReadFile(old.file)))
		cfg.Upstream.CertFile = write(t, filepath.Join(t.TempDir(), "client.pem"), old.pair(day))
		s := open(t, cfg)
		client := must(UpstreamTLS(config.Upstream{CAFile: s.CAFile(), CertFile: cfg.Upstream.CertFile}))
		client.ServerName, client.ClientSessionCache = "localhost", tls.NewLRUClientSessionCache(1)
		admitted := func(client *tls.Config) bool {
			nextPoll()
			_, err := handshake(s.TLSConfig(), client)
			return err == nil
		}
		anonymous := trustingOnly(s.CAFile(), "localhost")
		challenger := anonymous.Clone()
		challenger.NextProtos = []string{"acme-tls/1"}
		if !admitted(client) || admitted(anonymous) || admitted(challenger) {
			t.Fatal("only a client with a certificate should get in")
		}
		if !must(handshake(s.TLSConfig(), client)).DidResume {
			t.Error("the session was not resumed")
		}
		write(t, cfg.Upstream.CertFile, []byte("broken"))
		client.ClientSessionCache.Put("localhost", nil)
		if !admitted(client) || !strings.Contains(s.logged.String(), "client.pem is not PEM") {
			t.Fatalf("a bad file should keep the last good certificate, and say so:\n%s", s.logged)
		}
		write(t, cfg.TLS.ClientCAFile, must(os.ReadFile(next.file)))
		if admitted(client) {
			t.Fatal("a client of the old CA got in, by resuming its session")
		}
		expiry := time.Now().Add(5 * day)
		write(t, cfg.Upstream.CertFile, next.pair(5*day))
		if !admitted(client) || s.metric("osproxy_certificate_expiry_timestamp_seconds", "upstream_client") != float64(expiry.Unix()) {
			t.Fatal("the new client certificate is not in use")
		}
	})
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	clean := string(newCompany(t, "company").pair(day, "proxy.test"))
	want := must(keyPair(file{text: clean}, file{text: clean})).Leaf
	for name, text := range map[string]string{
		"CRLF and BOM":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":        must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"indented":      "  " + strings.ReplaceAll(clean, "\n", " \n\t"),
		"double spaced": strings.ReplaceAll(clean, "\n", "\n\n"),
		"joined":        strings.ReplaceAll(clean, "-----\n-----", "----------"),
		"joined by BOM": strings.ReplaceAll(clean, "-----\n-----", "-----\n\ufeff-----"),
		"annotated":     "Bag Attributes\n    friendlyName: proxy\n" + strings.TrimSpace(clean),
	} {
		path := write(t, filepath.Join(t.TempDir(), "tls.pem"), []byte(text))
		if pair, err := watchPair(path, "", checkServer); err != nil || !pair.Value().Leaf.Equal(want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadFilesAreDiagnosed(t *testing.T) {
	ca := newCompany(t, "company")
	good := ca.pair(day, "proxy.test")
	certificate, _, _ := bytes.Cut(good, []byte("-----BEGIN PRIVATE"))
	for name, test := range map[string]struct {
		content []byte
		want    string
	}{
		"spaces":      {bytes.ReplaceAll(good, []byte("\n"), []byte(" ")), "flattened to one line"},
		"escapes":     {bytes.ReplaceAll(good, []byte("\n"), []byte(`\n`)), "flattened to one line"},
		"no breaks":   {bytes.ReplaceAll(good, []byte("\n"), nil), "flattened to one line"},
		"base64":      {[]byte(base64.StdEncoding.EncodeToString(good)), "base64 -d"},
		"DER":         {ca.Leaf.Raw, "-inform der"},
		"empty":       {nil, "is empty"},
		"cut":         {good[:len(good)-40], "cut short"},
		"passphrase":  {bytes.ReplaceAll(good, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE")), "passphrase"},
		"another key": {slices.Concat(certificate, ca.pair(day)), "does not match"},
		"expired":     {ca.pair(-time.Hour, "proxy.test"), "expired on"},
		"no SAN":      {ca.pair(day), "no subject alternative name"},
		"another SAN": {ca.pair(day, "other.test"), "with proxy.test as a subject alternative name"},
		"wrong chain": {slices.Concat(good, must(os.ReadFile(newCompany(t, "other").file))), "did not sign"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := settings(t)
			cfg.PublicURL, cfg.TLS.CertFile = "https://proxy.test", write(t, filepath.Join(t.TempDir(), "tls.pem"), test.content)
			_, _, err := Check(cfg)
			wantError(t, err, test.want)
		})
	}
}

func TestFilesNeedNoStateFolder(t *testing.T) {
	cfg := settings(t)
	cfg.TLS.CertFile = write(t, filepath.Join(t.TempDir(), "tls.pem"), newCompany(t, "company").pair(day, "proxy.test"))
	cfg.StateDir = filepath.Join(cfg.TLS.CertFile, "impossible")
	if s := open(t, cfg); s.BundleFile() != "" || s.CAFile() != "" {
		t.Errorf("the server names files that it did not write: %q, %q", s.BundleFile(), s.CAFile())
	}
}

func TestACMERefusesNamesThatItCannotOrder(t *testing.T) {
	for names, want := range map[string]string{"": "needs a name", "192.0.2.1": "cannot order", "*.example.com": "cannot order", "osproxy": "cannot order"} {
		cfg := settings(t)
		cfg.TLS.Names, cfg.TLS.ACME.Directory = strings.Fields(names), "https://127.0.0.1:1/directory"
		_, _, err := Check(cfg)
		wantError(t, err, want)
	}
}

func TestUpstreamSettingsMayBePEMText(t *testing.T) {
	ca, cfg := newCompany(t, "company"), settings(t)
	cfg.Upstream.CAFile, cfg.Upstream.CertFile = string(encodeCertificate(ca.Leaf.Raw)), string(ca.pair(day))
	if s := open(t, cfg); !contains(s.BundleFile(), ca.Leaf) {
		t.Error("the bundle lacks the cloud's CA")
	}
}
