package pki

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/osproxy/osproxy/internal/textfile"
)

// folder is the state folder, which processes share.
type folder string

func (f folder) path(name ...string) string { return filepath.Join(string(f), filepath.Join(name...)) }
func (f folder) caFile() string             { return f.path("ca.pem") }
func (f folder) keyFile() string            { return f.path("tls", "ca-key.pem") }

// BundleFile returns where a proxy on stateDir keeps the bundle for its clients.
func BundleFile(stateDir string) string { return folder(stateDir).path("bundle.pem") }

// locked runs work while no other process changes the folder's TLS files.
func (f folder) locked(work func() error) error {
	if err := textfile.MakeDir(f.path("tls")); err != nil {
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
