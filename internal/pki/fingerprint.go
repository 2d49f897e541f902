package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"strings"
)

// Fingerprint names a certificate by its SHA-256 digest.
func Fingerprint(certificate *x509.Certificate) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.Raw))
}

// ParseFingerprint spells text as Fingerprint does. It also takes bare digits, and what OpenSSL or a browser shows.
func ParseFingerprint(text string) (string, error) {
	decoration := strings.NewReplacer("sha256", "", "fingerprint=", "", ":", "", " ", "")
	digest, err := hex.DecodeString(decoration.Replace(strings.ToLower(strings.TrimSpace(text))))
	if err != nil || len(digest) != sha256.Size {
		return "", fmt.Errorf("%.100q is not a fingerprint: it is sha256: and 64 hexadecimal digits", text)
	}
	return fmt.Sprintf("sha256:%x", digest), nil
}
