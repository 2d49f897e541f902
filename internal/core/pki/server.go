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

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/metrics"
)

const pollInterval = time.Second

// NoBundle is the tls.bundle_file of a private proxy, which writes not even bundle.pem.
const NoBundle = os.DevNull

// Server keeps the listener's certificate and the bundle current.
type Server struct {
	log        *slog.Logger
	metrics    *metrics.Metrics
	folder     folder
	settings   *tls.Config
	caFile     string
	bundleCopy string
	chain      *watched[tls.Certificate] // nil but for tls.cert_file
	stop       context.CancelFunc

	mu            sync.Mutex
	chores        []func() // run at each poll
	upstreamChore func()
	upstreamCA    string
	claim         *flock.Flock
}

// Open loads or makes the certificates that cfg asks for.
func Open(cfg *config.Config, log *slog.Logger, m *metrics.Metrics) (*Server, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{log: log, metrics: m, folder: folder(cfg.StateDir), bundleCopy: cfg.TLS.BundleFile, stop: stop}
	err := s.secure(ctx, cfg)
	if err == nil {
		err = s.SetUpstream(cfg.Upstream)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	go s.poll(ctx)
	return s, nil
}

func (s *Server) secure(ctx context.Context, cfg *config.Config) (err error) {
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
	client, err := upstreamClient(upstream)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.upstreamCA, s.upstreamChore = upstream.CAFile, nil
	if client == nil {
		s.metrics.CertificateExpiry.DeleteLabelValues("upstream_client")
	} else {
		loaded := func(pair *tls.Certificate) { s.setExpiry("upstream_client", pair.Leaf.NotAfter) }
		loaded(client.value.Load())
		s.upstreamChore = follow(s, client, loaded)
	}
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
	own := join(append(s.issuers(), readAll(paths)...))
	if s.bundleCopy != "" {
		if err := replaceFile(s.bundleCopy, Bundle(own, s.caFile), 0o644); err != nil {
			return fmt.Errorf("tls.bundle_file: %w", err)
		}
	}
	var err error
	if s.claim, err = s.folder.publish(own, s.claim); err != nil && s.caFile == "" {
		// Clients have another way to trust us, and the folder may well be read-only.
		s.log.Info("not writing bundle.pem", "error", err)
		return nil
	}
	return err
}

// issuers returns the self-signed certificates in tls.cert_file.
func (s *Server) issuers() (issuers []file) {
	if s.chain == nil {
		return nil
	}
	for _, der := range s.chain.value.Load().Certificate {
		if c, err := x509.ParseCertificate(der); err == nil && string(c.RawIssuer) == string(c.RawSubject) {
			issuers = append(issuers, file{text: string(encodeCertificate(der))})
		}
	}
	return issuers
}

func (s *Server) poll(ctx context.Context) {
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.doChores(ctx)
		}
	}
}

func (s *Server) doChores(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	for _, chore := range s.chores {
		chore()
	}
	if s.upstreamChore != nil {
		s.upstreamChore()
	}
}

func (s *Server) setExpiry(certificate string, when time.Time) {
	s.metrics.CertificateExpiry.WithLabelValues(certificate).Set(float64(when.Unix()))
}

// Close stops watching and renewing.
func (s *Server) Close() error {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	return release(s.claim)
}
