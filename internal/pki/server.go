// Package pki provides the certificates on both sides of the proxy, and the
// bundle that its clients trust.
package pki

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/metrics"
)

const pollInterval = time.Second

// NoBundle is the tls.bundle_file of a private proxy, which writes not even bundle.pem.
const NoBundle = os.DevNull

// CAPath is where the listener serves its CA.
const CAPath = "/ca.pem"

// Server keeps the listener's certificate and the bundle current.
type Server struct {
	log        *slog.Logger
	metrics    *metrics.Metrics
	folder     folder
	settings   *tls.Config
	caFile     string
	bundleCopy string
	stop       context.CancelFunc

	mu         sync.Mutex
	updates    map[string]func() // run at each poll; by the certificate that they keep current
	ca         []byte
	upstreamCA string
	claim      *flock.Flock
}

// Open loads or makes the certificates that cfg asks for.
func Open(cfg *config.Config, log *slog.Logger, m *metrics.Metrics) (*Server, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{log: log, metrics: m, folder: folder(cfg.StateDir), bundleCopy: cfg.TLS.BundleFile, stop: stop, updates: map[string]func(){}}
	err := s.openListener(ctx, cfg)
	if err == nil {
		err = s.SetUpstream(cfg.Upstream)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	go s.poll(ctx)
	return s, nil
}

func (s *Server) openListener(ctx context.Context, cfg *config.Config) (err error) {
	if cfg.TLS.Off {
		return nil
	}
	s.settings = &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	switch {
	case cfg.TLS.CertFile != "":
		err = s.useFiles(cfg)
	case cfg.TLS.ACME.Directory != "":
		err = s.useACME(ctx, cfg)
	default:
		err = s.useBuiltIn(cfg)
	}
	if err != nil || cfg.TLS.ClientCAFile == "" {
		return err
	}
	return s.requireClientCertificates(cfg.TLS.ClientCAFile)
}

// TLSConfig returns the listener's settings, or nil for plain HTTP.
func (s *Server) TLSConfig() *tls.Config { return s.settings }

// CAFile returns the built-in CA's certificate, or "" if that CA is not in use.
func (s *Server) CAFile() string { return s.caFile }

// CA returns the root of the listener's certificate as PEM, or nil if the proxy does not have it.
func (s *Server) CA() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ca
}

// setCA takes the self-signed certificates of a chain.
func (s *Server) setCA(chain *tls.Certificate) {
	s.ca = nil
	for _, der := range chain.Certificate {
		certificate, err := x509.ParseCertificate(der)
		if err == nil && slices.Equal(certificate.RawIssuer, certificate.RawSubject) {
			s.ca = append(s.ca, encodeCertificate(der)...)
			s.log.Info("clients can fetch the CA", "path", CAPath, "fingerprint", Fingerprint(certificate))
		}
	}
}

// BundleFile returns the file for clients to trust, or "" if there is none.
func (s *Server) BundleFile() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.claim != nil:
		return BundleFile(string(s.folder))
	case s.bundleCopy != NoBundle:
		return s.bundleCopy
	}
	return ""
}

// SetUpstream follows a reloaded config: the bundle gets the upstream's CA, and
// its client certificate is watched.
func (s *Server) SetUpstream(upstream config.Upstream) error {
	const label = "upstream_client"
	s.mu.Lock()
	defer s.mu.Unlock()
	if upstream.CertFile == "" || isPEM(upstream.CertFile) || isPEM(upstream.KeyFile) { // no file to watch
		delete(s.updates, label)
		s.metrics.CertificateExpiry.DeleteLabelValues(label)
		s.metrics.CertificateLifetime.DeleteLabelValues(label)
	} else {
		client, err := watchPair(upstream.CertFile, upstream.KeyFile, checkDates)
		if err != nil {
			return fmt.Errorf("upstream.cert_file: %w", err)
		}
		report := func() { s.report(label, client.Value().Leaf) }
		report()
		s.updates[label] = s.reloader(upstream.CertFile, client.Refresh, report)
	}
	s.upstreamCA = upstream.CAFile
	return s.writeBundles()
}

func (s *Server) writeBundles() error {
	if s.bundleCopy == NoBundle {
		return nil
	}
	// UpstreamTLS trusts SSL_CERT_FILE as a part of the system's roots.
	paths := slices.DeleteFunc([]string{s.upstreamCA, os.Getenv("SSL_CERT_FILE")}, func(path string) bool {
		return path == BundleFile(string(s.folder)) || path == s.bundleCopy // or a bundle could never forget a CA
	})
	own := Certificates(append([]string{string(s.ca)}, paths...)...)
	if s.bundleCopy != "" {
		if err := textfile.Write(s.bundleCopy, Bundle(own), 0o644); err != nil {
			return fmt.Errorf("tls.bundle_file: %w", err)
		}
	}
	var err error
	s.claim, err = s.folder.publish(own, s.claim)
	if err != nil && s.caFile == "" {
		// Clients have another way to trust us, and the folder may well be read-only.
		s.log.Info("not writing bundle.pem", "error", err)
		return nil
	}
	return err
}

func (s *Server) poll(ctx context.Context) {
	ticks := time.Tick(pollInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.update()
		}
	}
}

func (s *Server) update() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, update := range s.updates {
		update()
	}
}

// report puts a certificate's dates into the metrics.
func (s *Server) report(label string, certificate *x509.Certificate) {
	s.metrics.CertificateExpiry.WithLabelValues(label).Set(float64(certificate.NotAfter.Unix()))
	s.metrics.CertificateLifetime.WithLabelValues(label).Set(lifetime(certificate).Seconds())
}

// Close stops watching and renewing.
func (s *Server) Close() error {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.updates)
	return release(s.claim)
}
