package pki

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/transport"
)

// useACME serves certificates from tls.acme.directory, which checks each name
// by connecting to the listener (TLS-ALPN-01). Only keepOrdered places orders,
// so that no client can use up the directory's rate limits.
func (s *Server) useACME(ctx context.Context, cfg *config.Config) error {
	names, trust, err := acmeSettings(cfg)
	if err != nil {
		return err
	}
	directory := cfg.TLS.ACME.Directory
	manager := &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		Email:      cfg.TLS.ACME.Email,
		HostPolicy: autocert.HostWhitelist(names...),
		// By directory, or a staging certificate would outlive the move to production.
		Cache: autocert.DirCache(s.folder.path("tls", fmt.Sprintf("acme-v1-%.8x", sha256.Sum256([]byte(directory))))),
		Client: &acme.Client{DirectoryURL: directory, UserAgent: "osproxy", HTTPClient: &http.Client{
			Transport: transport.New(transport.Options{TLS: trust, SingleUse: true}),
		}},
	}
	issued := make([]atomic.Pointer[tls.Certificate], len(names))
	s.settings.NextProtos = append(s.settings.NextProtos, acme.ALPNProto)
	s.settings.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		i := slices.Index(names, strings.ToLower(hello.ServerName))
		if i >= 0 && isChallenge(hello) {
			return manager.GetCertificate(hello)
		}
		if certificate := issued[max(i, 0)].Load(); certificate != nil {
			return certificate, nil
		}
		return nil, errors.New("the ACME directory has not issued a certificate yet")
	}
	s.updates["server"] = func() {
		var first *x509.Certificate // to expire
		for i := range issued {
			if certificate := issued[i].Load(); certificate != nil && (first == nil || certificate.Leaf.NotAfter.Before(first.NotAfter)) {
				first = certificate.Leaf
			}
		}
		if first != nil {
			s.report("server", first)
		}
	}
	for i, name := range names {
		go s.keepOrdered(ctx, manager, name, &issued[i])
	}
	return nil
}

var orderBackoff = backoff.Exponential{First: 2 * time.Minute, Max: time.Hour}

// keepOrdered gets a certificate for name, and then picks up the manager's renewals.
func (s *Server) keepOrdered(ctx context.Context, manager *autocert.Manager, name string, issued *atomic.Pointer[tls.Certificate]) {
	hello := &tls.ClientHelloInfo{ServerName: name, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}}
	failures := 0
	for {
		certificate, err := manager.GetCertificate(hello)
		if err == nil {
			if old := issued.Swap(certificate); old == nil || !old.Leaf.Equal(certificate.Leaf) {
				s.log.Info("serving a certificate from ACME", "name", name, "expires", certificate.Leaf.NotAfter)
			}
			err = checkRenewed(certificate.Leaf)
		}
		pause := orderBackoff.Pause(failures)
		if err != nil {
			failures++
			s.metrics.Reloads.WithLabelValues("certificate", "failure").Inc()
			s.log.Error("no new certificate from ACME: its server must reach this listener on port 443 of the name", "name", name, "error", err, "retry_in", pause)
		} else {
			failures = 0
			pause = min(time.Minute, lifetime(certificate.Leaf)/12) // soon enough for the shortest-lived
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// checkRenewed finds a renewal that failed. The manager reports none, but
// renews by the time that a third of the lifetime or 30 days are left.
func checkRenewed(leaf *x509.Certificate) error {
	if time.Until(leaf.NotAfter) < min(lifetime(leaf)/6, 15*day) {
		return fmt.Errorf("renewal is overdue, and the certificate expires on %s", leaf.NotAfter.Format(time.RFC3339))
	}
	return nil
}

func lifetime(certificate *x509.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore)
}

func acmeSettings(cfg *config.Config) (names []string, trust *tls.Config, err error) {
	names = configuredNames(cfg)
	if len(names) == 0 {
		return nil, nil, errors.New("tls.acme needs a name: set public_url or tls.names")
	}
	for _, name := range names {
		if net.ParseIP(name) != nil || !strings.Contains(name, ".") || strings.Contains(name, "*") {
			return nil, nil, fmt.Errorf("tls.acme cannot order %s: give a full DNS name with no wildcard, or use tls.cert_file", name)
		}
	}
	trust, err = trusting(cfg.TLS.ACME.CAFile)
	if err != nil {
		return nil, nil, fmt.Errorf("tls.acme.ca_file: %w", err)
	}
	return names, trust, nil
}

func isChallenge(hello *tls.ClientHelloInfo) bool {
	return slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto})
}
