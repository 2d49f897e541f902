package exports

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fingerprintOf(ca *pki.Authority) string {
	block, _ := pem.Decode(ca.PEM())
	return pki.Fingerprint(must(x509.ParseCertificate(block.Bytes)))
}

// gateway answers every request with body, under a certificate from issuer for name.
func gateway(t *testing.T, issuer *pki.Authority, name string, status int, body []byte) (authURL string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		w.Write(body)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(issuer.Certificate(name))}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + "/v3"
}

func TestTheBundleGainsOnlyTheNamedCA(t *testing.T) {
	ca, added, cloud := must(pki.NewMemoryAuthority()), must(pki.NewMemoryAuthority()), must(pki.NewMemoryAuthority())
	home := shell(t, "OS_CACERT="+write(t, "cloud.pem", string(cloud.PEM())))
	authURL := gateway(t, ca, "127.0.0.1", http.StatusOK, slices.Concat(added.PEM(), ca.PEM()))
	for range 2 { // the second time in a shell that has the exports
		path := must(FetchBundle(t.Context(), authURL, fingerprintOf(ca), home))
		bundle := must(os.ReadFile(path))
		if bytes.Count(bundle, ca.PEM()) != 1 || !bytes.Contains(bundle, cloud.PEM()) || bytes.Contains(bundle, added.PEM()) {
			t.Fatal("the bundle should contain the gateway's CA and the cloud's, and not the one that was added")
		}
		t.Setenv("OS_CACERT", path)
	}
}

func TestABadFetchWritesNothing(t *testing.T) {
	ca, other := must(pki.NewMemoryAuthority()), must(pki.NewMemoryAuthority())
	home := shell(t)
	for want, authURL := range map[string]string{
		"another fingerprint":         gateway(t, other, "127.0.0.1", http.StatusOK, other.PEM()),
		"signed by unknown authority": gateway(t, other, "127.0.0.1", http.StatusOK, ca.PEM()),
		"not 127.0.0.1":               gateway(t, ca, "127.0.0.2", http.StatusOK, ca.PEM()),
		"serves no CA (status 404)":   gateway(t, ca, "127.0.0.1", http.StatusNotFound, nil),
		"does not serve TLS":          strings.Replace(gateway(t, ca, "127.0.0.1", http.StatusOK, ca.PEM()), "https", "http", 1),
	} {
		if _, err := FetchBundle(t.Context(), authURL, fingerprintOf(ca), home); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	if written := must(os.ReadDir(home)); len(written) > 0 {
		t.Errorf("wrote %v", written)
	}
}
