package pki

import (
	"os"
	"path/filepath"
	"strings"
)

// A source is what clients take as a CA setting: a file, a folder of files as
// OpenSSL hashes it, or the PEM text itself.

func isPEM(source string) bool { return strings.Contains(source, "-----BEGIN") }

func readSource(source string) (file, error) {
	if isPEM(source) {
		return file{"the PEM text", source}, nil // which may contain a key, so no error may quote it
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return readFile(source)
	}
	entries, err := os.ReadDir(source)
	var files []file
	for _, entry := range entries {
		f, _ := readFile(filepath.Join(source, entry.Name())) // a folder may contain other things too
		files = append(files, f)
	}
	return file{source, string(join(files))}, err
}

// CheckCA says why a source has no certificate, if it has none.
func CheckCA(source string) error {
	ca, err := readSource(source)
	if err != nil {
		return err
	}
	_, err = ca.certificates()
	return err
}

// Certificates returns the certificates in sources as PEM, each once. A source
// that is empty or unreadable adds nothing.
func Certificates(sources ...string) []byte {
	files := make([]file, len(sources))
	for i, source := range sources {
		files[i], _ = readSource(source)
	}
	return join(files)
}
