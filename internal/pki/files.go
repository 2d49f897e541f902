package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/textfile"
)

// useFiles serves tls.cert_file, and follows changes to it.
func (s *Server) useFiles(cfg *config.Config) error {
	pair, err := watchPair(cfg.TLS.CertFile, cfg.TLS.KeyFile, checkServer)
	if err != nil {
		return fmt.Errorf("tls.cert_file: %w", err)
	}
	s.settings.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Value(), nil }
	loaded := func() {
		s.setCA(pair.Value())
		s.report("server", pair.Value().Leaf)
		if err := checkCovers(pair.Value().Leaf, cfg); err != nil {
			s.log.Warn("clients will refuse the certificate", "error", err)
		}
	}
	loaded()
	s.updates["server"] = s.reloader(cfg.TLS.CertFile, pair.Refresh, func() {
		loaded()
		if err := s.writeBundles(); err != nil {
			s.log.Error("cannot update the bundle", "error", err)
		}
	})
	return nil
}

// watchPair follows a certificate chain and its key, which is in the same file if keyFile is empty.
// A certificate that fails check is not taken.
func watchPair(certFile, keyFile string, check func(*x509.Certificate) error) (*textfile.Watched[tls.Certificate], error) {
	parse := func(files []textfile.File) (*tls.Certificate, error) {
		pair, err := keyPair(file{certFile, files[0].Text}, file{files[1].Path, files[1].Text})
		if err != nil {
			return nil, err
		}
		if err := check(pair.Leaf); err != nil {
			return nil, fmt.Errorf("%s %w", certFile, err)
		}
		return pair, nil
	}
	return textfile.Watch(parse, certFile, cmp.Or(keyFile, certFile))
}

// requireClientCertificates admits only clients that tls.client_ca_file vouches for.
func (s *Server) requireClientCertificates(path string) error {
	roots, err := watchClientRoots(path)
	if err != nil {
		return err
	}
	open := s.settings.Clone()
	s.settings.ClientAuth = tls.RequireAndVerifyClientCert
	s.settings.ClientCAs = roots.Value()
	closed := s.settings.Clone()
	s.settings.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// An ACME server has no client certificate. Its connection carries no HTTP.
		if isChallenge(hello) && slices.Contains(open.NextProtos, hello.SupportedProtos[0]) {
			return open, nil
		}
		current := closed.Clone()
		current.ClientCAs = roots.Value()
		return current, nil
	}
	s.updates["client_ca"] = s.reloader(path, roots.Refresh, func() {})
	return nil
}

func watchClientRoots(path string) (*textfile.Watched[x509.CertPool], error) {
	parse := func(files []textfile.File) (*x509.CertPool, error) {
		return file{path, files[0].Text}.addTo(x509.NewCertPool())
	}
	roots, err := textfile.Watch(parse, path)
	if err != nil {
		return nil, fmt.Errorf("tls.client_ca_file: %w", err)
	}
	return roots, nil
}

// reloader returns an update that refreshes a watched file. It reports each fault once.
func (s *Server) reloader(path string, refresh func() (changed bool, err error), loaded func()) func() {
	var reported string
	return func() {
		changed, err := refresh()
		switch {
		case err != nil && err.Error() != reported:
			reported = err.Error()
			s.metrics.Reloads.WithLabelValues("certificate", "failure").Inc()
			s.log.Error("keeping the last good certificate", "error", err)
		case err == nil && (changed || reported != ""):
			reported = ""
			loaded()
			s.metrics.Reloads.WithLabelValues("certificate", "success").Inc()
			s.log.Info("reloaded a certificate", "file", path)
		}
	}
}
