package textfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/rogpeppe/go-internal/robustio"
)

// Write gives path its content in one step, so that no reader sees half of it,
// and waits for the disk. A file that has this content already is left alone.
func Write(path string, content []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	// The library refuses a symlink. What it leads to may not be ours to change.
	if _, err := os.Readlink(path); err == nil {
		_ = os.Remove(path) // If it stays, the library says so.
	}
	err := atomicwriter.WriteFile(path, content, mode)
	// Windows does not replace a file while a reader has it open.
	for tries := 0; runtime.GOOS == "windows" && robustio.IsEphemeralError(err) && tries < 100; tries++ {
		time.Sleep(10 * time.Millisecond)
		err = atomicwriter.WriteFile(path, content, mode)
	}
	if err != nil {
		return err
	}
	return syncName(path)
}

// MakeDir is os.MkdirAll for folders that only their owner may read, and that survive a power cut.
func MakeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if runtime.GOOS == "windows" {
		return nil
	}
	return syncName(dir)
}

// syncName commits the entry for path in its folder.
func syncName(path string) error {
	target, access := filepath.Dir(path), os.O_RDONLY
	if runtime.GOOS == "windows" {
		// Windows cannot flush a folder, but flushing a file commits its name too.
		target, access = path, os.O_WRONLY
	}
	file, err := os.OpenFile(target, access, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
