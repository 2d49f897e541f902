package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
)

// Check tries what Open would, but writes nothing. It describes the listener's
// certificate, and gives its expiry unless it renews by itself.
func Check(cfg *config.Config) (description string, expiry time.Time, err error) {
	if path := cfg.TLS.ClientCAFile; path != "" {
		if _, err := clientRoots(path); err != nil {
			return "", expiry, err
		}
	}
	switch {
	case cfg.TLS.Off:
		return "plain HTTP on loopback", expiry, nil
	case cfg.TLS.CertFile != "":
		files, err := serverFiles(cfg)
		if err != nil {
			return "", expiry, err
		}
		pair := files.value.Load()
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
