package pki

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// folder is the state folder, which processes share.
type folder string

func (f folder) path(name ...string) string { return filepath.Join(string(f), filepath.Join(name...)) }
func (f folder) caFile() string             { return f.path("ca.pem") }
func (f folder) keyFile() string            { return f.path("tls", "ca-key.pem") }

// BundleFile returns where a proxy on stateDir keeps the bundle for its clients.
func BundleFile(stateDir string) string { return folder(stateDir).path("bundle.pem") }

// keyFileHeader opens the key file. That file holds the CA's certificate too,
// so one rename makes the whole CA, and ca.pem is only a copy.
const keyFileHeader = "# osproxy CA, format 1\n"

// locked runs work while no other process changes the folder's TLS files.
func (f folder) locked(work func() error) error {
	if err := os.MkdirAll(f.path("tls"), 0o700); err != nil {
		return fmt.Errorf("state_dir: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	lock := flock.New(f.path("tls", "lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("state_dir: locking %s: %w", lock.Path(), err)
	}
	return errors.Join(work(), lock.Close())
}

// openAuthority returns the folder's CA, which it makes for names if there is none.
func (f folder) openAuthority(names []string) (ca authority, err error) {
	err = f.locked(func() error {
		if ca, err = f.readAuthority(); errors.Is(err, fs.ErrNotExist) {
			ca, err = f.createAuthority(names)
		}
		if err != nil {
			return err
		}
		return replaceFile(f.caFile(), encodeCertificate(ca.Leaf.Raw), 0o644)
	})
	return ca, err
}

// readAuthority returns fs.ErrNotExist only if a new CA would replace nothing.
func (f folder) readAuthority() (authority, error) {
	public, publicErr := readFile(f.caFile())
	stored, err := readFile(f.keyFile())
	switch {
	case errors.Is(err, fs.ErrNotExist) && publicErr == nil:
		return authority{}, f.unusable("has lost its key: restore " + f.keyFile())
	case err != nil:
		return authority{}, err
	case !strings.HasPrefix(stored.text, keyFileHeader):
		return authority{}, f.unusable("is damaged, or from a newer osproxy: restore " + f.keyFile() + ", or upgrade")
	}
	pair, err := keyPair(stored, stored)
	if err != nil {
		return authority{}, f.unusable("is damaged: " + err.Error())
	}
	if trusted, err := public.certificates(); err == nil && !slices.ContainsFunc(trusted, pair.Leaf.Equal) {
		return authority{}, f.unusable("is not the one in " + f.caFile() + ": move that file away")
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return authority{}, f.unusable("expired on " + pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return authority{pair}, nil
}

func (f folder) createAuthority(names []string) (authority, error) {
	ca, err := newAuthority(names)
	if err != nil {
		return ca, fmt.Errorf("making a CA for %q: %w", names, err)
	}
	pair, err := encodePair(ca.Certificate)
	if err != nil {
		return ca, err
	}
	return ca, replaceFile(f.keyFile(), append([]byte(keyFileHeader), pair...), 0o600)
}

// unusable describes a fault of the CA. Replacing it is left to the user, as clients trust it.
func (f folder) unusable(why string) error {
	return fmt.Errorf("the built-in CA %s. For a new CA, delete %s and %s, start again, and give clients the new bundle.pem", why, f.caFile(), f.keyFile())
}

func (f folder) checkNames(ca authority, names []string) error {
	if outside := ca.cannotSign(names); len(outside) > 0 {
		return f.unusable("was made for other names, and cannot sign " + strings.Join(outside, ", ") + ": give --tls-cert and --tls-key, or make a new CA")
	}
	return nil
}

// replaceFile gives path its content in one step, unless it has it already.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}
