package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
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

// Pin is one file of Pins.
type Pin struct {
	Origin urls.Origin
	path   string
}

// PinsFor returns the pins in cfg's state folder.
func PinsFor(cfg *config.Config) Pins {
	keystone, _ := urls.ParseOrigin(cfg.Upstream.AuthURL) // there may be none
	return Pins{filepath.Join(cfg.StateDir, "pins"), keystone.Host}
}

// All returns the pins, in the order of their hosts.
func (p Pins) All() (pins []Pin) {
	entries, _ := os.ReadDir(p.folder) // it is made with the first
	for _, entry := range entries {
		name, isPin := strings.CutSuffix(entry.Name(), ".pem")
		address, _ := url.QueryUnescape(name)
		if origin, err := urls.ParseOrigin(address); isPin && err == nil {
			pins = append(pins, Pin{origin, filepath.Join(p.folder, entry.Name())})
		}
	}
	return pins
}

// Certificate reads the pinned one.
func (p Pin) Certificate() (*x509.Certificate, error) {
	stored, err := readFile(p.path)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(stored.text, pinHeader) {
		return nil, fmt.Errorf("%s is damaged, or from a newer osproxy", p.path)
	}
	certificates, err := stored.certificates()
	if err != nil {
		return nil, err
	}
	return certificates[0], nil
}

// Digest changes whenever a pin does.
func (p Pins) Digest() string {
	var paths []string
	for _, pin := range p.All() {
		paths = append(paths, pin.path)
	}
	return textfile.Digest(paths...)
}

// Set pins a certificate for an origin, in place of any other.
func (p Pins) Set(target *url.URL, certificate *x509.Certificate) error {
	origin, _ := urls.OriginOf(target) // it has been dialled
	if err := os.MkdirAll(p.folder, 0o700); err != nil {
		return err
	}
	path := filepath.Join(p.folder, url.QueryEscape(origin.Address())+".pem")
	if err := textfile.Write(path, append([]byte(pinHeader), encodeCertificate(certificate.Raw)...), 0o644); err != nil {
		return err
	}
	_, err := p.remove(func(pin Pin) bool { return pin.Origin == origin && pin.path != path }) // under another spelling
	return err
}

// Remove deletes an origin's pin.
func (p Pins) Remove(target *url.URL) error {
	origin, _ := urls.OriginOf(target) // no pin has an invalid one
	found, err := p.remove(func(pin Pin) bool { return pin.Origin == origin })
	if !found {
		return fmt.Errorf("%s has no pin for %s", p.folder, target.Host)
	}
	return err
}

func (p Pins) remove(unwanted func(Pin) bool) (found bool, err error) {
	for _, pin := range p.All() {
		if unwanted(pin) {
			found, err = true, errors.Join(err, os.Remove(pin.path))
		}
	}
	return found, err
}

// Apply makes the settings of one connection to host[:port] accept a pinned certificate,
// whatever its names and dates. Any other certificate is verified as before.
//
// A cloud often serves one certificate on many ports and hosts. So a pin counts on
// every port of its host, and Keystone's counts for all that its catalog lists.
func (p Pins) Apply(settings *tls.Config, authority string) {
	origin, _ := urls.ParseOrigin(authority)
	pinned := p.ofHosts(origin.Host, p.keystoneHost)
	if len(pinned) == 0 {
		return
	}
	settings.InsecureSkipVerify = true // VerifyConnection takes over
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		chain := state.PeerCertificates
		if slices.ContainsFunc(pinned, chain[0].Equal) {
			return nil
		}
		options := x509.VerifyOptions{DNSName: cmp.Or(origin.Host, authority), Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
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
func (p Pins) ofHosts(hosts ...string) (pinned []*x509.Certificate) {
	for _, pin := range p.All() {
		if !slices.Contains(hosts, pin.Origin.Host) {
			continue
		}
		if certificate, err := pin.Certificate(); err == nil {
			pinned = append(pinned, certificate)
		}
	}
	return pinned
}
