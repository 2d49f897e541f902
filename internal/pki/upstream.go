package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/osproxy/osproxy/internal/config"
)

// UpstreamTLS returns the settings for dialling the cloud. They trust the system's roots,
// upstream.ca_file and what can be read of moreCAs, and follow changes to the client certificate.
func UpstreamTLS(upstream config.Upstream, moreCAs ...string) (*tls.Config, error) {
	settings, err := trusting(upstream.CAFile, moreCAs...)
	if err != nil {
		return nil, fmt.Errorf("upstream.ca_file: %w", err)
	}
	if upstream.CertFile == "" {
		return settings, nil
	}
	current, err := clientCertificate(upstream.CertFile, cmp.Or(upstream.KeyFile, upstream.CertFile))
	if err != nil {
		return nil, fmt.Errorf("upstream.cert_file: %w", err)
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return current(), nil }
	return settings, nil
}

// clientCertificate takes two files, or PEM text for either, as the Terraform provider does.
func clientCertificate(cert, key string) (current func() *tls.Certificate, err error) {
	if isPEM(cert) || isPEM(key) {
		chain, chainErr := readSource(cert)
		private, keyErr := readSource(key)
		if err := errors.Join(chainErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := keyPair(chain, private)
		return func() *tls.Certificate { return pair }, err
	}
	files, err := watchPair(cert, key, checkDates)
	return func() *tls.Certificate {
		_, _ = files.Refresh() // the last good one stays, and Server reports the bad file
		return files.Value()
	}, err
}

// trusting returns client settings that trust the system's roots, ca if it is set, and what can be read of more.
func trusting(ca string, more ...string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca == "" && len(more) == 0 {
		return settings, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("reading the system's roots: %w", err)
	}
	settings.RootCAs = roots
	roots.AppendCertsFromPEM(Certificates(more...))
	if ca == "" {
		return settings, nil
	}
	required, err := readSource(ca)
	if err != nil {
		return nil, err
	}
	_, err = required.addTo(roots)
	return settings, err
}
