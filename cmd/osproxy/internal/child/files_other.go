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

// privateFiles keeps files in a private folder. If this process is killed the watchdog
// removes it; if that is killed too, the next run does.
type privateFiles struct {
	folder string
	inUse  *flock.Flock
}

func (f *privateFiles) add(name string, content []byte, dog *watchdog) (string, error) {
	if f.folder == "" {
		sweep()
		folder, err := os.MkdirTemp("", folderPattern)
		if err != nil {
			return "", err
		}
		dog.tell(cleanup{Folder: folder})
		f.folder, f.inUse = folder, flock.New(filepath.Join(folder, "lock"))
		if err := f.inUse.Lock(); err != nil {
			return "", err
		}
	}
	path := filepath.Join(f.folder, name)
	return path, os.WriteFile(path, content, 0o600)
}

// sweep removes the folders of dead runs. A run takes its lock before it adds any file with a suffix.
func sweep() {
	secrets, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPattern, "*.*"))
	for _, secret := range secrets {
		lock := flock.New(filepath.Join(filepath.Dir(secret), "lock"), flock.SetFlag(os.O_RDWR))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = (&privateFiles{filepath.Dir(secret), lock}).close() // another run may be sweeping too
		}
	}
}

func (f *privateFiles) close() error {
	if f.folder == "" {
		return nil
	}
	return errors.Join(f.inUse.Close(), os.RemoveAll(f.folder))
}
