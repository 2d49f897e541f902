package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	day          = 24 * time.Hour
	caLifetime   = 3650 * day
	leafLifetime = 90 * day
	leafRenewal  = 30 * day // after it was issued
	backdating   = day      // for clients whose clocks are behind
)

// maxIssued bounds the certificates that are kept for reuse.
const maxIssued = 1000

// Authority is a CA that issues server certificates. It is safe for concurrent use.
type Authority struct {
	// signer has the key. Its chain ends in the root that clients trust, which may be the signer itself.
	signer *tls.Certificate

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

func newAuthority(signer *tls.Certificate) *Authority {
	return &Authority{signer: signer, issued: map[string]*tls.Certificate{}}
}

// NewMemoryAuthority makes a CA for any name. Its key is never stored.
func NewMemoryAuthority() (*Authority, error) {
	root, err := sign(caTemplate("osproxy run CA", 0), nil)
	return newAuthority(root), err
}

// newConstrainedSigner makes a root and an intermediate that can sign only what constrain permits, so
// that whoever reads the stored key gets no power over other sites. The root's key is
// dropped, because Java ignores the constraints of a root.
func newConstrainedSigner(constrain func(*x509.Certificate)) (*tls.Certificate, error) {
	top, intermediate := caTemplate("osproxy CA", 1), caTemplate("osproxy intermediate CA", 0)
	constrain(top)
	constrain(intermediate)
	root, err := sign(top, nil)
	if err != nil {
		return nil, err
	}
	return sign(intermediate, root)
}

func caTemplate(title string, intermediates int) *x509.Certificate {
	return &x509.Certificate{
		// Clients find a CA by its subject, and a bundle may contain several of ours.
		Subject:                     pkix.Name{CommonName: title + " " + rand.Text()[:8]},
		NotAfter:                    time.Now().Add(caLifetime),
		IsCA:                        true,
		MaxPathLen:                  intermediates,
		MaxPathLenZero:              true,
		KeyUsage:                    x509.KeyUsageCertSign,
		ExtKeyUsage:                 []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		PermittedDNSDomainsCritical: true,
	}
}

// permitDomains constrains a CA to names and all below them.
func permitDomains(template *x509.Certificate, names []string) {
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
}

// PEM returns the root, for clients to trust.
func (a *Authority) PEM() []byte { return encodeCertificate(a.root()) }

func (a *Authority) root() []byte { return a.signer.Certificate[len(a.signer.Certificate)-1] }

// canSign says whether name lies within the constraints of a CA that has some.
func (a *Authority) canSign(name string) bool {
	limits := a.signer.Leaf
	if address := net.ParseIP(name); address != nil {
		return slices.ContainsFunc(limits.PermittedIPRanges, func(network *net.IPNet) bool { return network.Contains(address) })
	}
	return slices.ContainsFunc(limits.PermittedDNSDomains, func(domain string) bool { return strings.HasSuffix("."+name, "."+domain) })
}

// Certificate returns a server certificate for names, which are DNS names or addresses.
// The same names get the same one until it is due for renewal.
func (a *Authority) Certificate(names ...string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := strings.Join(names, " ")
	if leaf := a.issued[key]; leaf != nil {
		// By the wall clock, which unlike a timer runs on while a laptop sleeps.
		if age := time.Since(leaf.Leaf.NotBefore); age >= 0 && age < backdating+leafRenewal {
			return leaf, nil
		}
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "osproxy"},
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.DNSNames, template.IPAddresses = splitNames(normalNames(names))
	leaf, err := sign(template, a.signer)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %q: %w", names, err)
	}
	leaf.Certificate = leaf.Certificate[:len(leaf.Certificate)-1] // clients have the root
	if len(a.issued) >= maxIssued {
		clear(a.issued)
	}
	a.issued[key] = leaf
	return leaf, nil
}

// sign completes template with a new key, and returns it with its chain. With no issuer, it signs itself.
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
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	chain := append([][]byte{der}, issuer.Certificate...)
	return &tls.Certificate{Certificate: chain, PrivateKey: key, Leaf: leaf}, err
}
