package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/osproxy/osproxy/internal/core/config"
)

// useFiles serves tls.cert_file, and follows changes to it.
func (s *Server) useFiles(cfg *config.Config) error {
	pair, err := serverFiles(cfg)
	if err != nil {
		return err
	}
	s.settings.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.value.Load(), nil }
	s.chain = pair
	loaded := func(pair *tls.Certificate) {
		s.setExpiry("server", pair.Leaf.NotAfter)
		if err := checkCovers(pair.Leaf, cfg); err != nil {
			s.log.Warn("clients will refuse the certificate", "error", err)
		}
	}
	loaded(pair.value.Load())
	s.chores = append(s.chores, follow(s, pair, func(pair *tls.Certificate) {
		loaded(pair)
		if err := s.writeBundles(); err != nil {
			s.log.Error("cannot update the bundle", "error", err)
		}
	}))
	return nil
}

func serverFiles(cfg *config.Config) (*watched[tls.Certificate], error) {
	pair, err := watch(func(files []file) (*tls.Certificate, error) {
		pair, err := currentPair(files)
		if err == nil && len(pair.Leaf.DNSNames)+len(pair.Leaf.IPAddresses) == 0 {
			return nil, fmt.Errorf("%s has no subject alternative name (SAN), and clients ignore the common name: have it issued again with one", files[0].path)
		}
		return pair, err
	}, cfg.TLS.CertFile, cmp.Or(cfg.TLS.KeyFile, cfg.TLS.CertFile))
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file: %w", err)
	}
	return pair, nil
}

func checkCovers(leaf *x509.Certificate, cfg *config.Config) error {
	for _, name := range configuredNames(cfg) {
		if err := leaf.VerifyHostname(name); err != nil && !slices.Contains(leaf.DNSNames, name) {
			return fmt.Errorf("tls.cert_file: %w: have it issued again with %s as a subject alternative name (SAN)", err, name)
		}
	}
	return nil
}

// requireClientCertificates admits only clients that tls.client_ca_file vouches for.
func (s *Server) requireClientCertificates(path string) error {
	roots, err := clientRoots(path)
	if err != nil {
		return err
	}
	open := s.settings.Clone()
	s.settings.ClientAuth = tls.RequireAndVerifyClientCert
	s.settings.ClientCAs = roots.value.Load()
	closed := s.settings.Clone()
	s.settings.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// An ACME server has no client certificate. Its connection carries no HTTP.
		if isChallenge(hello) && slices.Contains(open.NextProtos, hello.SupportedProtos[0]) {
			return open, nil
		}
		current := closed.Clone()
		current.ClientCAs = roots.value.Load()
		return current, nil
	}
	s.chores = append(s.chores, follow(s, roots, func(*x509.CertPool) {}))
	return nil
}

func clientRoots(path string) (*watched[x509.CertPool], error) {
	roots, err := watch(func(files []file) (*x509.CertPool, error) { return files[0].addTo(x509.NewCertPool()) }, path)
	if err != nil {
		return nil, fmt.Errorf("tls.client_ca_file: %w", err)
	}
	return roots, nil
}

// follow returns a chore that reloads w. It reports each fault once, and goes on watching.
func follow[T any](s *Server, w *watched[T], loaded func(*T)) func() {
	var reported string
	return func() {
		changed, err := w.refresh()
		switch {
		case err != nil && err.Error() != reported:
			reported = err.Error()
			s.metrics.Reloads.WithLabelValues("certificate", "failure").Inc()
			s.log.Error("keeping the last good certificate", "error", err)
		case err == nil && (changed || reported != ""):
			reported = ""
			loaded(w.value.Load())
			s.metrics.Reloads.WithLabelValues("certificate", "success").Inc()
			s.log.Info("reloaded a certificate", "file", w.paths[0])
		}
	}
}
