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
	"github.com/osproxy/osproxy/internal/textfile"
)

// The key file has one of these lines, the CA's chain and its key. So one rename
// makes the whole CA, and ca.pem is only a copy of the root.
const (
	rootFormat         = "# osproxy CA, format 1\n" // the root's own key; read but never written
	intermediateFormat = "# osproxy CA, format 2\n"
)

// useBuiltIn serves a certificate from the state folder's CA, and renews it.
func (s *Server) useBuiltIn(cfg *config.Config) error {
	ca, err := s.folder.openAuthority(cfg)
	if err != nil {
		return err
	}
	names := requiredNames(cfg)
	if err := s.folder.checkNames(ca, names); err != nil {
		return err
	}
	machine, listErr := machineNames(cfg)
	if err := errors.Join(listErr, s.folder.checkNames(ca, machine)); err != nil {
		s.log.Warn("clients cannot verify the proxy under some of this machine's names", "error", err)
	}
	for _, name := range machine {
		if ca.canSign(name) {
			names = append(names, name)
		}
	}
	s.caFile = s.folder.caFile()
	s.setCA(ca.signer)
	s.report("ca", ca.signer.Leaf)
	s.settings.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.Certificate(names...) }
	s.updates["server"] = func() {
		if leaf, err := ca.Certificate(names...); err == nil { // a handshake logs the error
			s.report("server", leaf.Leaf)
		}
	}
	s.update()
	_, err = ca.Certificate(names...)
	return err
}

// openAuthority returns the folder's CA, which it makes if there is none.
func (f folder) openAuthority(cfg *config.Config) (ca *Authority, err error) {
	err = f.locked(func() error {
		ca, err = f.readAuthority()
		if errors.Is(err, fs.ErrNotExist) {
			ca, err = f.createAuthority(cfg)
		}
		if err != nil {
			return err
		}
		return textfile.Write(f.caFile(), ca.PEM(), 0o644)
	})
	return ca, err
}

// readAuthority returns fs.ErrNotExist only if a new CA would replace nothing.
func (f folder) readAuthority() (*Authority, error) {
	public, publicErr := readFile(f.caFile())
	stored, err := readFile(f.keyFile())
	switch {
	case errors.Is(err, fs.ErrNotExist) && publicErr == nil:
		return nil, f.unusable("has lost its key: restore " + f.keyFile())
	case err != nil:
		return nil, err
	case !strings.HasPrefix(stored.text, intermediateFormat) && !strings.HasPrefix(stored.text, rootFormat):
		return nil, f.unusable("is damaged, or from a newer osproxy: restore " + f.keyFile() + ", or upgrade")
	}
	signer, err := keyPair(stored, stored)
	if err != nil {
		return nil, f.unusable("is damaged: " + err.Error())
	}
	ca := newAuthority(signer)
	root, err := x509.ParseCertificate(ca.root())
	if err != nil || signer.Leaf.CheckSignatureFrom(root) != nil {
		return nil, f.unusable("is damaged: " + f.keyFile() + " lacks the root")
	}
	if trusted, err := public.certificates(); err == nil && !slices.ContainsFunc(trusted, root.Equal) {
		return nil, f.unusable("is not the one in " + f.caFile() + ": move that file away")
	}
	if time.Now().After(root.NotAfter) {
		return nil, f.unusable("expired on " + root.NotAfter.Format(time.DateOnly))
	}
	return ca, nil
}

func (f folder) createAuthority(cfg *config.Config) (*Authority, error) {
	names, err := namesForNewCA(cfg)
	if err != nil {
		return nil, err
	}
	signer, err := newConstrainedSigner(func(ca *x509.Certificate) { permitDomains(ca, names) })
	if err != nil {
		return nil, fmt.Errorf("making a CA for %q: %w", names, err)
	}
	pair, err := encodePair(signer)
	if err != nil {
		return nil, err
	}
	return newAuthority(signer), textfile.Write(f.keyFile(), append([]byte(intermediateFormat), pair...), 0o600)
}

// unusable describes a fault of the CA. Replacing it is left to the user, as clients trust it.
func (f folder) unusable(why string) error {
	return fmt.Errorf("the built-in CA %s. For a new CA, delete %s and %s, start again, and give clients the new bundle.pem", why, f.caFile(), f.keyFile())
}

func (f folder) checkNames(ca *Authority, names []string) error {
	outside := slices.DeleteFunc(slices.Clone(names), ca.canSign)
	if len(outside) == 0 {
		return nil
	}
	return f.unusable("was made for other names, and cannot sign " + strings.Join(outside, ", ") + ": give --tls-cert and --tls-key, or make a new CA")
}
