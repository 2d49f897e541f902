package fakecloud

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Server is a Cloud served over TLS on loopback.
type Server struct {
	*Cloud
	// CAPEM is what a client must trust.
	CAPEM []byte

	certificate tls.Certificate
	servers     []*http.Server
}

// Start serves a new cloud on a free port.
func Start(options Options) (*Server, error) {
	certificate, err := Sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "osproxy built-in cloud"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, nil)
	if err != nil {
		return nil, err
	}
	s := &Server{certificate: certificate, CAPEM: CertificatePEM(certificate)}
	_, err = s.listen(func(url string) http.Handler {
		s.Cloud = New(url, options)
		return s.Cloud
	})
	return s, err
}

// MountApart is Mount on a port of its own, under the same CA. It returns the service's URL.
func (s *Server) MountApart(serviceType, path string, handler http.Handler) (string, error) {
	origin, err := s.listen(func(string) http.Handler { return handler })
	if err != nil {
		return "", err
	}
	s.Register(Service{Type: serviceType, URL: origin + path})
	return origin + path, nil
}

// TLSConfig trusts this server alone.
func (s *Server) TLSConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(s.certificate.Leaf)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// Close stops serving, and drops every connection.
func (s *Server) Close() {
	for _, server := range s.servers {
		_ = server.Close()
	}
}

func (s *Server) listen(handlerAt func(url string) http.Handler) (url string, err error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{s.certificate}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return "", err
	}
	url = "https://" + listener.Addr().String()
	server := &http.Server{Handler: handlerAt(url), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(listener) }()
	return url, nil
}
