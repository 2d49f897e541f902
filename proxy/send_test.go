package proxy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
)

func TestACreateWhoseAnswerIsLostIsSentOnce(t *testing.T) {
	r := newRig(t)
	var arrived atomic.Int32
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodGet {
			arrived.Add(1)
			_, _ = io.Copy(io.Discard, req.Body)
			speaking("", false)(w, req)
		}
	})
	for _, method := range []string{"POST", "PUT", "DELETE"} {
		for _, body := range []string{"", "{}"} {
			r.want(r.get(nova+"/servers"), 200) // which leaves a connection open
			r.want(r.do(method, nova+"/servers", body, "Idempotency-Key", "1"), 502, "may have carried out")
			if times := arrived.Swap(0); times != 1 {
				t.Errorf("%s %q arrived %d times", method, body, times)
			}
		}
	}
}

func TestAChangedPinAppliesToConnectionsThatAreOpen(t *testing.T) {
	keystone := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(keystone.Close)
	origin, err := url.Parse(keystone.URL)
	must(t, err)
	var pins pki.Pins
	r := newRig(t, limited(60_000, 0), func(c *config.Config) {
		c.Upstream.AuthURL = keystone.URL
		pins = pki.PinsFor(c)
		must(t, pins.Set(origin, keystone.Certificate()))
	})
	r.want(r.get("/v3"), 200)

	must(t, pins.Remove(origin))
	for range 3000 {
		if r.get("/v3").status != http.StatusOK {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.want(r.get("/v3"), 502, "does not trust")
	must(t, pins.Set(origin, keystone.Certificate()))
	r.want(r.get("/v3"), 200)
}

func TestAReloadedClientCertificateIsShownAtOnce(t *testing.T) {
	keystone := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, len(req.TLS.PeerCertificates), " certificates")
	}))
	keystone.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	keystone.StartTLS()
	t.Cleanup(keystone.Close)
	r := newRig(t, func(c *config.Config) { c.Upstream.AuthURL = keystone.URL })
	for count, certificates := range [][]tls.Certificate{nil, keystone.TLS.Certificates} {
		settings := keystone.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		settings.Certificates = certificates
		r.proxy.Reload(r.config, settings)
		r.want(r.get("/v3"), 200, fmt.Sprint(count, " certificates"))
	}
}
