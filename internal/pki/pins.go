package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/urls"
)

const pinHeader = "# osproxy pin, format 1\n"

// Pins are the certificates that a person has confirmed, one for each origin.
// They are read for each new connection, so a running proxy honours a change at once.
type Pins struct {
	folder       string
	keystoneHost string
}

// PinsFor returns the pins in cfg's state folder.
func PinsFor(cfg *config.Config) Pins {
	pins := Pins{folder: filepath.Join(cfg.StateDir, "pins")}
	if keystone, err := url.Parse(cfg.Upstream.AuthURL); err == nil {
		pins.keystoneHost = keystone.Hostname()
	}
	return pins
}

// Set pins a certificate for an origin, in place of any other.
func (p Pins) Set(origin *url.URL, certificate *x509.Certificate) error {
	if err := os.MkdirAll(p.folder, 0o700); err != nil {
		return err
	}
	return textfile.Write(p.path(origin), append([]byte(pinHeader), encodeCertificate(certificate.Raw)...), 0o644)
}

// Remove deletes an origin's pin.
func (p Pins) Remove(origin *url.URL) error {
	err := os.Remove(p.path(origin))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no pin for %s", p.folder, origin.Host)
	}
	return err
}

func (p Pins) path(origin *url.URL) string {
	return filepath.Join(p.folder, pinName(origin.Hostname(), urls.PortOf(origin))+".pem")
}

func pinName(host, port string) string {
	return url.QueryEscape(net.JoinHostPort(strings.ToLower(host), port))
}

// Apply makes the settings of one connection to host[:port] accept a pinned certificate,
// whatever its names and dates. Any other certificate is verified as before.
//
// A cloud often serves one certificate on many ports and hosts. So a pin holds on
// every port of its host, and Keystone's holds for all that its catalog lists.
func (p Pins) Apply(settings *tls.Config, authority string) {
	host := (&url.URL{Host: authority}).Hostname()
	pinned := p.ofHosts(host, p.keystoneHost)
	if len(pinned) == 0 {
		return
	}
	settings.InsecureSkipVerify = true // VerifyConnection takes over
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		chain := state.PeerCertificates
		if slices.ContainsFunc(pinned, chain[0].Equal) {
			return nil
		}
		options := x509.VerifyOptions{DNSName: host, Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
		for _, issuer := range chain[1:] {
			options.Intermediates.AddCert(issuer)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: fmt.Errorf("it is not the pinned one, and %w", err)}
		}
		return nil
	}
}

// ofHosts leaves out what it cannot read: without its pin, a certificate is verified as any other.
func (p Pins) ofHosts(hosts ...string) []*x509.Certificate {
	var pinned []*x509.Certificate
	entries, _ := os.ReadDir(p.folder)
	for _, entry := range entries {
		isOf := func(host string) bool { return strings.HasPrefix(entry.Name(), pinName(host, "")) }
		if !slices.ContainsFunc(hosts, isOf) {
			continue
		}
		stored, _ := readFile(filepath.Join(p.folder, entry.Name()))
		if strings.HasPrefix(stored.text, pinHeader) {
			certificates, _ := stored.certificates()
			pinned = append(pinned, certificates...)
		}
	}
	return pinned
}
