package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/osproxy/osproxy/internal/core/config"
)

// UpstreamTLS returns the settings for dialling the cloud. They trust the
// system's roots and upstream.ca_file, and follow changes to the client certificate.
func UpstreamTLS(upstream config.Upstream) (*tls.Config, error) {
	settings, err := trusting(upstream.CAFile)
	if err != nil {
		return nil, fmt.Errorf("upstream.ca_file: %w", err)
	}
	client, err := upstreamClient(upstream)
	if err != nil {
		return nil, err
	}
	if client == nil {
		// Only here, as a resumed session would go on under a replaced client certificate.
		settings.ClientSessionCache = tls.NewLRUClientSessionCache(0)
		return settings, nil
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		_, _ = client.refresh() // the last good one stays, and Server reports the bad file
		return client.value.Load(), nil
	}
	return settings, nil
}

// upstreamClient returns nil if no client certificate is configured.
func upstreamClient(upstream config.Upstream) (*watched[tls.Certificate], error) {
	if upstream.CertFile == "" {
		return nil, nil
	}
	client, err := watch(currentPair, upstream.CertFile, cmp.Or(upstream.KeyFile, upstream.CertFile))
	if err != nil {
		return nil, fmt.Errorf("upstream.cert_file: %w", err)
	}
	return client, nil
}

// trusting returns client settings that trust the system's roots, and caFile if it is set.
func trusting(caFile string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return settings, nil
	}
	ca, err := readFile(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("reading the system's roots: %w", err)
	}
	settings.RootCAs, err = ca.addTo(roots)
	return settings, err
}
