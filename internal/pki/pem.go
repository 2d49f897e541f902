package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/internal/textfile"
)

const certificateBlock = "CERTIFICATE"

// file is a path with what it contained when it was read.
type file struct{ path, text string }

func readFile(path string) (file, error) {
	text, err := textfile.Read(path)
	return file{path, string(text)}, err
}

// blocks decodes the file. It forgives indentation, blank lines, and files
// joined with no line break between them, but not a block that is damaged.
func (f file) blocks() ([]*pem.Block, error) {
	var tidy []byte
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "\n", "----------BEGIN", "-----\n-----BEGIN").Replace(f.text)) {
		line = strings.TrimSpace(line)
		if strings.Contains(line, "-----BEGIN") && strings.Contains(line, "-----END") {
			return nil, fmt.Errorf(`%s is PEM flattened to one line: restore its line breaks (quote "$VARIABLE" in a shell, use | in YAML)`, f.path)
		}
		if line != "" {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(tidy); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch {
	case len(blocks) < bytes.Count(tidy, []byte("-----BEGIN")):
		return nil, fmt.Errorf("%s has a PEM block that is damaged or cut short: copy the file again", f.path)
	case len(tidy) == 0:
		return nil, fmt.Errorf("%s is empty", f.path)
	case strings.HasPrefix(string(tidy), "LS0tLS1CRUdJT"):
		return nil, fmt.Errorf("%s is PEM wrapped in base64: decode it with `base64 -d`", f.path)
	case len(blocks) == 0:
		return nil, fmt.Errorf("%s is not PEM: if it is DER, convert it with `openssl x509 -inform der`", f.path)
	}
	return blocks, nil
}

// certificates parses the file's certificates. It skips any that Go cannot
// read, as system bundles contain a few.
func (f file) certificates() ([]*x509.Certificate, error) {
	blocks, err := f.blocks()
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	cause := fmt.Errorf("it starts with a %q block", blocks[0].Type)
	for _, block := range blocks {
		if block.Type != certificateBlock {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err != nil {
			cause = err
		} else {
			certificates = append(certificates, certificate)
		}
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf("%s contains no certificate: %w", f.path, cause)
	}
	return certificates, nil
}

// addTo adds the file's certificates to pool.
func (f file) addTo(pool *x509.CertPool) (*x509.CertPool, error) {
	certificates, err := f.certificates()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, err
}

// keyPair parses a certificate chain and its key, which may be one file.
func keyPair(chain, key file) (*tls.Certificate, error) {
	var encoded [2][]byte
	for i, f := range []file{chain, key} {
		blocks, err := f.blocks()
		if err != nil {
			return nil, err
		}
		for _, block := range blocks {
			if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
				return nil, fmt.Errorf("%s is locked with a passphrase: remove it with `openssl pkey`", f.path)
			}
			encoded[i] = append(encoded[i], pem.EncodeToMemory(block)...)
		}
	}
	pair, err := tls.X509KeyPair(encoded[0], encoded[1])
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate (first in its file) and its key: %w", chain.path, key.path, err)
	}
	return &pair, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
}

// encodePair returns a chain followed by its key.
func encodePair(pair *tls.Certificate) ([]byte, error) {
	var text []byte
	for _, der := range pair.Certificate {
		text = append(text, encodeCertificate(der)...)
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), err
}
