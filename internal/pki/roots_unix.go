//go:build !windows

package pki

// systemRoots returns the system's own bundle, as crypto/x509 cannot list its roots.
func systemRoots() file {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", // SUSE
		"/etc/ssl/cert.pem",      // macOS, the BSDs
	} {
		if roots, err := readFile(path); err == nil {
			return roots
		}
	}
	return file{}
}
