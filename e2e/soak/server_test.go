//go:build e2e && soak

package soak_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// server is one of the cloud's ports, which can be restarted.
type server struct {
	address     string
	handler     http.Handler
	certificate tls.Certificate
	running     *http.Server
	upSince     atomic.Pointer[time.Time] // nil while it is down
}

func (s *server) url() string { return "https://" + s.address }

func (s *server) start(t *testing.T) {
	t.Helper()
	listener, err := tls.Listen("tcp", s.address, &tls.Config{Certificates: []tls.Certificate{s.certificate}})
	harness.Check(t, err)
	running := &http.Server{Handler: s.handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = running.Serve(listener) }() // until stop
	s.running = running
	s.upSince.Store(new(time.Now()))
}

// stop cuts off the requests that have not finished after notice.
func (s *server) stop(notice time.Duration) {
	s.upSince.Store(nil)
	ctx, cancel := context.WithTimeout(context.Background(), notice)
	defer cancel()
	_ = s.running.Shutdown(ctx)
	_ = s.running.Close()
}

func (s *server) wasDownSince(moment time.Time) bool {
	up := s.upSince.Load()
	return up == nil || up.After(moment)
}

// authority is a CA. The cloud and the proxy have one each.
type authority struct {
	root tls.Certificate
	pem  []byte
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	root := sign(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	return &authority{root, fakecloud.CertificatePEM(root)}
}

func (a *authority) issue(t *testing.T) tls.Certificate {
	t.Helper()
	return sign(t, &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &a.root)
}

func sign(t *testing.T, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	template.Subject = pkix.Name{CommonName: harness.UniqueName("soak")}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	certificate, err := fakecloud.Sign(template, issuer)
	harness.Check(t, err)
	return certificate
}
