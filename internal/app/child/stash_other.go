//go:build !linux || tempfiles

// The tag tempfiles lets Linux test this file.

package child

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const folderPattern = "osproxy-exec-*"

// stash keeps files in a private folder. If this process is killed the watchdog
// removes it; if that is killed too, the next run does.
type stash struct {
	folder string
	inUse  *flock.Flock
}

func (s *stash) add(name string, content []byte, dog *watchdog) (string, error) {
	if s.folder == "" {
		sweep()
		folder, err := os.MkdirTemp("", folderPattern)
		if err != nil {
			return "", err
		}
		dog.tell(orders{Folder: folder})
		s.folder, s.inUse = folder, flock.New(filepath.Join(folder, "lock"))
		if err := s.inUse.Lock(); err != nil {
			return "", err
		}
	}
	path := filepath.Join(s.folder, name)
	return path, os.WriteFile(path, content, 0o600)
}

// sweep removes the folders of dead runs. A run takes its lock before it adds any file with a suffix.
func sweep() {
	secrets, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPattern, "*.*"))
	for _, secret := range secrets {
		lock := flock.New(filepath.Join(filepath.Dir(secret), "lock"), flock.SetFlag(os.O_RDWR))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = (&stash{filepath.Dir(secret), lock}).close() // another run may be sweeping too
		}
	}
}

func (s *stash) close() error {
	if s.folder == "" {
		return nil
	}
	return errors.Join(s.inUse.Close(), os.RemoveAll(s.folder))
}
