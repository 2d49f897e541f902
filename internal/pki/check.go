package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

// Check tries what Open would, but writes nothing. It describes the listener's
// certificate, and gives its expiry unless it renews by itself.
func Check(cfg *config.Config) (description string, expiry time.Time, err error) {
	if path := cfg.TLS.ClientCAFile; path != "" {
		if _, err := watchClientRoots(path); err != nil {
			return "", expiry, err
		}
	}
	switch {
	case cfg.TLS.Off:
		return "plain HTTP on loopback", expiry, nil
	case cfg.TLS.CertFile != "":
		files, err := watchPair(cfg.TLS.CertFile, cfg.TLS.KeyFile, checkServer)
		if err != nil {
			return "", expiry, fmt.Errorf("tls.cert_file: %w", err)
		}
		pair := files.Value()
		return cfg.TLS.CertFile, pair.Leaf.NotAfter, errors.Join(checkCovers(pair.Leaf, cfg), checkChain(pair, cfg.TLS.CertFile))
	case cfg.TLS.ACME.Directory != "":
		names, _, err := acmeSettings(cfg)
		return "ACME, for " + strings.Join(names, ", "), expiry, err
	}
	state := folder(cfg.StateDir)
	ca, err := state.readAuthority()
	if errors.Is(err, fs.ErrNotExist) {
		names, err := namesForNewCA(cfg)
		return "a built-in CA will be made for " + strings.Join(names, ", "), expiry, err
	}
	if err != nil {
		return "", expiry, err
	}
	return "the built-in CA, " + state.caFile(), ca.signer.Leaf.NotAfter, state.checkNames(ca, requiredNames(cfg))
}

// clockSkew is how far ahead of ours an issuer's clock may be.
const clockSkew = time.Hour

func checkDates(certificate *x509.Certificate) error {
	now := time.Now()
	if now.After(certificate.NotAfter) {
		return fmt.Errorf("expired on %s: renew it", certificate.NotAfter.Format(time.RFC3339))
	}
	if now.Add(clockSkew).Before(certificate.NotBefore) {
		return fmt.Errorf("is not valid until %s: check this machine's clock", certificate.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// checkServer finds a certificate that no client would take.
func checkServer(leaf *x509.Certificate) error {
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
		return errors.New("has no subject alternative name (SAN), and clients ignore the common name: have it issued again with one")
	}
	return checkDates(leaf)
}

func checkCovers(leaf *x509.Certificate, cfg *config.Config) error {
	for _, name := range configuredNames(cfg) {
		if err := leaf.VerifyHostname(name); err != nil && !slices.Contains(leaf.DNSNames, name) {
			return fmt.Errorf("tls.cert_file: %w: have it issued again with %s as a subject alternative name (SAN)", err, name)
		}
	}
	return nil
}

// checkChain finds issuers that are out of date or did not sign the certificate before them.
func checkChain(pair *tls.Certificate, path string) error {
	signed := pair.Leaf
	for _, der := range pair.Certificate[1:] {
		issuer, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := checkDates(issuer); err != nil {
			return fmt.Errorf("%s: the issuer %q %w", path, issuer.Subject, err)
		}
		if signed.CheckSignatureFrom(issuer) != nil {
			return fmt.Errorf("%s: %q did not sign %q: put each certificate's issuer right after it", path, issuer.Subject, signed.Subject)
		}
		signed = issuer
	}
	return nil
}
