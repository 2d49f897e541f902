package pki

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/osproxy/osproxy/internal/textfile"
)

// Bundle returns the certificates in own, those in sources and the system's roots as
// PEM, each once. A source that is empty or unreadable adds nothing, as for a client.
func Bundle(own []byte, sources ...string) []byte {
	return Certificates(slices.Concat([]string{string(own)}, sources, []string{systemRoots().text})...)
}

// join keeps only certificates, so that a key stored beside one is never published.
// It does not parse them, which would be the slowest step of starting.
func join(files []file) []byte {
	var bundle []byte
	seen := map[string]bool{}
	for _, f := range files {
		if seen[f.text] {
			continue
		}
		seen[f.text] = true
		blocks, _ := f.blocks()
		for _, block := range blocks {
			if block.Type == certificateBlock && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, encodeCertificate(block.Bytes)...)
			}
		}
	}
	return bundle
}

// publish writes bundle.pem with own, the CAs that this process's clients need.
//
// Proxies for other clouds may share the folder. So each leaves its CAs in a
// file, and keeps a shared lock on it until it ends: bundle.pem has the CAs of
// all that run, and forgets the rest. The lock that it returns, even with an
// error, takes the place of claim.
func (f folder) publish(own []byte, claim *flock.Flock) (*flock.Flock, error) {
	err := f.locked(func() error {
		if err := release(claim); err != nil {
			return err
		}
		claim = flock.New(f.path("tls", fmt.Sprintf("trust-%.8x.pem", sha256.Sum256(own))))
		// Written in place: a rename would take the file from under others' locks.
		if old, _ := os.ReadFile(claim.Path()); string(old) != string(own) {
			if err := os.WriteFile(claim.Path(), own, 0o600); err != nil {
				return err
			}
		}
		if err := claim.RLock(); err != nil {
			return err
		}
		claimed, err := f.sweepClaims()
		if err != nil {
			return err
		}
		return textfile.Write(BundleFile(string(f)), Bundle(nil, append([]string{f.caFile()}, claimed...)...), 0o644)
	})
	return claim, err
}

func release(claim *flock.Flock) error {
	if claim == nil {
		return nil
	}
	return claim.Close()
}

// sweepClaims deletes the files of proxies that have ended, and returns the others.
func (f folder) sweepClaims() (claimed []string, err error) {
	names, err := fs.Glob(os.DirFS(f.path("tls")), "trust-*.pem")
	for _, name := range names {
		lock := flock.New(f.path("tls", name))
		if abandoned, _ := lock.TryLock(); abandoned {
			err = errors.Join(err, lock.Close(), os.Remove(lock.Path()))
		} else {
			claimed = append(claimed, lock.Path())
		}
	}
	return claimed, err
}
