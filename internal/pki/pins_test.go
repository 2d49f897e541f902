package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

// handshakeWith dials a server that presents certificate.
func handshakeWith(certificate *tls.Certificate, settings *tls.Config) error {
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), settings)
	if err != nil {
		return err
	}
	return conn.Close()
}

func newLeaf(t *testing.T, name string) (leaf *tls.Certificate, ca string) {
	t.Helper()
	authority, err := NewMemoryAuthority()
	if err != nil {
		t.Fatal(err)
	}
	if leaf, err = authority.Certificate(name); err != nil {
		t.Fatal(err)
	}
	return leaf, string(authority.PEM())
}

func TestPins(t *testing.T) {
	pinned, _ := newLeaf(t, "unrelated.test")
	stranger, _ := newLeaf(t, "keystone.test")
	signed, ca := newLeaf(t, "keystone.test")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	state, origin := t.TempDir(), &url.URL{Scheme: "https", Host: "keystone.test:5000"}
	pinsOf := func(authURL string) Pins {
		return PinsFor(&config.Config{StateDir: state, Upstream: config.Upstream{AuthURL: authURL}})
	}
	own, others := pinsOf("https://keystone.test:5000"), pinsOf("https://keystone.test.other.test")
	accepts := func(pins Pins, host string, certificate *tls.Certificate) bool {
		settings := &tls.Config{ServerName: host, RootCAs: roots}
		pins.Apply(settings, host+":8774")
		err := handshakeWith(certificate, settings)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err != nil && !untrusted {
			t.Fatal(err)
		}
		return err == nil
	}
	if err := own.Set(origin, pinned.Leaf); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ got, want bool }{
		"on another port":             {accepts(others, "keystone.test", pinned), true},
		"on a host of its cloud":      {accepts(own, "nova.test", pinned), true},
		"on a host of another cloud":  {accepts(others, "nova.test", pinned), false},
		"another, from an unknown CA": {accepts(own, "keystone.test", stranger), false},
		"another, from a trusted CA":  {accepts(own, "keystone.test", signed), true},
		"another, for another name":   {accepts(own, "nova.test", signed), false},
		"another, for no address":     {accepts(own, "127.0.0.1", signed), false},
	} {
		if test.got != test.want {
			t.Errorf("%s: accepted is %v", name, test.got)
		}
	}
	if err := own.Remove(origin); err != nil || accepts(own, "keystone.test", pinned) {
		t.Errorf("the pin counts after its removal: %v", err)
	}
	if own.Remove(origin) == nil {
		t.Error("removed a pin that does not exist")
	}
}

func TestACAIsAFileAFolderOrText(t *testing.T) {
	leaf, ca := newLeaf(t, "keystone.test")
	folder := t.TempDir()
	path := filepath.Join(folder, "5ed36f99.0")
	if err := errors.Join(os.WriteFile(path, []byte(ca), 0o600), os.Mkdir(filepath.Join(folder, "java"), 0o700)); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{path, folder, ca} {
		required, err := UpstreamTLS(config.Upstream{CAFile: source})
		optional, optionalErr := UpstreamTLS(config.Upstream{}, "missing.pem", source)
		if err := errors.Join(err, optionalErr, CheckCA(source)); err != nil {
			t.Fatal(err)
		}
		for _, settings := range []*tls.Config{required, optional} {
			settings.ServerName = "keystone.test"
			if err := handshakeWith(leaf, settings); err != nil {
				t.Errorf("%.30q: %v", source, err)
			}
		}
	}
	if CheckCA(t.TempDir()) == nil {
		t.Error("an empty folder passes for a CA")
	}
}

func TestAPinUnderADottedHostCountsAndCanBeRemoved(t *testing.T) {
	leaf, _ := newLeaf(t, "unrelated.test")
	pins := PinsFor(&config.Config{StateDir: t.TempDir()})
	empty := pins.Digest()
	released := filepath.Join(pins.folder, "keystone.test.%3A5000.pem") // as 0.2.0 named it
	if err := errors.Join(os.Mkdir(pins.folder, 0o700), os.WriteFile(released, append([]byte(pinHeader), encodeCertificate(leaf.Leaf.Raw)...), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"keystone.test.", "Keystone.test:443"} {
		settings := &tls.Config{ServerName: "keystone.test"}
		pins.Apply(settings, host)
		if err := handshakeWith(leaf, settings); err != nil || pins.Digest() == empty {
			t.Errorf("%s: %v", host, err)
		}
	}
	if err := pins.Remove(&url.URL{Scheme: "https", Host: "keystone.test:5000"}); err != nil || pins.Digest() != empty {
		t.Errorf("the pin stays: %v", err)
	}
}
