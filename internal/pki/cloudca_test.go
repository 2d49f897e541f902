package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/urls"
)

var testKeystone = urls.Origin{Scheme: "https", Host: "cloud.test", Port: "5000"}

func cover(t *testing.T, state, hosts string) CloudCAs {
	t.Helper()
	cas, err := CoverHosts(state, testKeystone, strings.Fields(hosts))
	if err != nil {
		t.Fatal(err)
	}
	return cas
}

// Whoever has the key may sign anything, so the client's own check is what counts.
func TestACloudCAIsGoodForItsHostsAlone(t *testing.T) {
	for hosts, others := range map[string]string{
		"cloud.test":                 "test other.test www.cloud.test mycloud.test 192.0.2.1 2001:db8::1",
		"cloud.test nova.cloud.test": "a.nova.cloud.test other.test",
		"127.0.0.1":                  "127.0.0.2 ::1 localhost cloud.test",
		"cloud.test 2001:db8::1":     "2001:db8::2 192.0.2.1 other.test",
	} {
		cas, roots := cover(t, t.TempDir(), hosts), x509.NewCertPool()
		roots.AppendCertsFromPEM(cas.PEM())
		for list, want := range map[string]bool{hosts: true, others: false} {
			for host := range strings.FieldsSeq(list) {
				leaf, err := cas[0].Certificate(host)
				if err != nil {
					t.Fatal(err)
				}
				err = handshakeWith(leaf, &tls.Config{RootCAs: roots, ServerName: host})
				if (err == nil) != want || (cas.For(host) != nil) != want {
					t.Errorf("a CA for %s, and %s: %v", hosts, host, err)
				}
			}
		}
	}
}

func TestACloudCAIsNeverReplaced(t *testing.T) {
	state := t.TempDir()
	first, again, more := cover(t, state, "cloud.test"), cover(t, state, "Cloud.Test."), cover(t, state, "cloud.test nova.test")
	if !bytes.Equal(first.PEM(), again.PEM()) || len(more) != 2 || !bytes.Equal(more.For("cloud.test").PEM(), first.PEM()) {
		t.Error("a file that has the first CA would stop working")
	}
	if err := os.WriteFile(more[1].path, []byte("# osproxy cloud CA, format 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := ReadCloudCAs(state)
	if err == nil || !strings.Contains(err.Error(), more[1].path) || len(all.Of(testKeystone)) != 1 || len(all.Of(urls.Origin{Scheme: "https", Host: "cloud.test", Port: "443"})) != 0 {
		t.Errorf("got %d CAs and %v", len(all), err)
	}
}
