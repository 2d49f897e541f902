package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
)

const (
	day          = 24 * time.Hour
	caLifetime   = 3650 * day
	leafLifetime = 90 * day
	leafRenewal  = 30 * day // after it was issued
	backdating   = day      // for clients whose clocks are behind
)

// authority is the built-in CA.
type authority struct{ *tls.Certificate }

// newAuthority makes a CA that can sign for names and nothing else, so that
// trusting it gives whoever reads its key no power over other sites.
func newAuthority(names []string) (authority, error) {
	template := &x509.Certificate{
		// Clients find a CA by its subject, and a bundle may hold several of ours.
		Subject:                     pkix.Name{CommonName: "osproxy CA " + rand.Text()[:8]},
		NotAfter:                    time.Now().Add(caLifetime),
		IsCA:                        true,
		MaxPathLenZero:              true,
		KeyUsage:                    x509.KeyUsageCertSign,
		PermittedDNSDomainsCritical: true,
	}
	domains, addresses := splitNames(names)
	for _, domain := range domains {
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, strings.TrimPrefix(domain, "*."))
	}
	for _, address := range addresses {
		mask := net.CIDRMask(8*len(address), 8*len(address))
		if address.IsLoopback() && len(address) == net.IPv4len {
			mask = address.DefaultMask() // all of 127/8
		}
		template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: address.Mask(mask), Mask: mask})
	}
	pair, err := sign(template, nil)
	return authority{pair}, err
}

// cannotSign returns those of names that lie outside the CA's constraints.
func (a authority) cannotSign(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if address := net.ParseIP(name); address != nil {
			return slices.ContainsFunc(a.Leaf.PermittedIPRanges, func(r *net.IPNet) bool { return r.Contains(address) })
		}
		return slices.ContainsFunc(a.Leaf.PermittedDNSDomains, func(d string) bool { return strings.HasSuffix("."+name, "."+d) })
	})
}

// Ephemeral returns a server certificate with its key, and the CA that signed it,
// as PEM. The CA's key is forgotten. It serves a proxy whose only client is told
// what to trust, and so need not share, or fix the names of, the state folder's CA.
func Ephemeral(cfg *config.Config) (pair, ca []byte, err error) {
	names := slices.Concat(builtInNames(cfg))
	issuer, err := newAuthority(names)
	if err != nil {
		return nil, nil, err
	}
	leaf, err := issuer.issue(names, 800*day) // macOS refuses more than 825
	if err != nil {
		return nil, nil, err
	}
	pair, err = encodePair(leaf)
	return pair, encodeCertificate(issuer.Leaf.Raw), err
}

// issue makes a server certificate.
func (a authority) issue(names []string, lifetime time.Duration) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "osproxy"},
		NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
	template.DNSNames, template.IPAddresses = splitNames(names)
	return sign(template, a.Certificate)
}

// sign completes template with a new key. With no issuer, it signs itself.
func sign(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-backdating)
	template.BasicConstraintsValid = true
	if template.ExtKeyUsage == nil {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
