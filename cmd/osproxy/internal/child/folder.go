package child

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

const (
	folderPattern = "osproxy-exec-*"
	lockFile      = "lock"
	// lockedFile is made once the lock is taken, so that no sweep takes a new folder for an abandoned one.
	lockedFile = "locked"
)

// Folder has the files that a command needs, and that any user may read. If its run is
// killed the watchdog removes it; if that is killed too, the next run does.
type Folder string

// Write makes a file unless it exists, and in one step, since several launchers may write the same one. name may have folders.
func (f Folder) Write(name string, content []byte) (path string, err error) {
	path, err = f.prepare(name)
	if _, missing := os.Stat(path); err != nil || missing == nil {
		return path, err
	}
	file, err := os.CreateTemp(string(f), "new")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// AddProgram makes this program available under another name, which may have folders.
func (f Folder) AddProgram(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	path, err := f.prepare(name)
	if err != nil {
		return err
	}
	return linkProgram(self, path)
}

// prepare returns the path of a name, whose folder it makes, whatever the umask.
func (f Folder) prepare(name string) (path string, err error) {
	path = filepath.Join(string(f), name)
	if folder := filepath.Dir(path); folder != string(f) {
		err = errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o755))
	}
	return path, err
}

// temporaryFolders lists where a Folder may be, best first.
func temporaryFolders() []string {
	temporary, _ := filepath.Abs(os.TempDir()) // with no working folder, the next one serves
	if runtime.GOOS != "windows" && !openToAll(temporary) {
		return []string{"/tmp", temporary}
	}
	return []string{temporary}
}

// newFolder returns a Folder in the first parent that can be written, and the lock that shows it to be in use.
func newFolder(parents []string) (Folder, *flock.Flock, error) {
	var failures error
	for _, parent := range parents {
		path, err := makeUnder(parent)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		sweep(filepath.Dir(path))
		lock := flock.New(filepath.Join(path, lockFile))
		return Folder(path), lock, errors.Join(os.Chmod(path, 0o755), lock.Lock(), os.WriteFile(filepath.Join(path, lockedFile), nil, 0o600))
	}
	return "", nil, fmt.Errorf("the command's CA bundle needs a folder that can be written: set TMPDIR (%w)", failures)
}

// makeUnder makes a run's folder inside one that is this user's, and stays. A process that outlives
// the run still has the path in PATH and PYTHONPATH, so no other user must be able to make it again.
func makeUnder(parent string) (path string, err error) {
	own := filepath.Join(parent, fmt.Sprint("osproxy-", os.Geteuid()))
	if err := errors.Join(os.MkdirAll(parent, 0o700), os.MkdirAll(own, 0o755)); err != nil {
		return "", err
	}
	if info, err := os.Lstat(own); err != nil || !info.IsDir() || !isOwn(info) {
		return "", fmt.Errorf("%s is not this user's own folder", own)
	}
	if err := os.Chmod(own, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(own, folderPattern)
}

// openToAll reports whether any user can reach what is in a folder. That is not so of macOS's TMPDIR.
func openToAll(folder string) bool {
	info, err := os.Stat(folder)
	if err != nil || info.Mode()&0o001 == 0 {
		return false
	}
	return filepath.Dir(folder) == folder || openToAll(filepath.Dir(folder))
}

func readableByAll(file string) bool {
	target, _ := filepath.EvalSymlinks(file) // if it is missing, so is the empty path
	info, err := os.Stat(target)
	return err == nil && info.Mode()&0o004 != 0 && openToAll(filepath.Dir(file)) && openToAll(filepath.Dir(target))
}

// sweep removes the folders of dead runs.
func sweep(parent string) {
	markers, _ := filepath.Glob(filepath.Join(parent, folderPattern, lockedFile))
	for _, marker := range markers {
		lock := flock.New(filepath.Join(filepath.Dir(marker), lockFile), flock.SetFlag(os.O_RDWR))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = remove(lock) // another run may be sweeping too
		}
	}
}

// remove removes a lock's folder.
func remove(lock *flock.Flock) error {
	return errors.Join(lock.Close(), os.RemoveAll(filepath.Dir(lock.Path())))
}
