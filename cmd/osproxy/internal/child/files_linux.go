//go:build !tempfiles

package child

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// privateFiles keeps files in this process's memory, so nothing can leave them behind.
type privateFiles struct{ files []*os.File }

func (f *privateFiles) add(name string, content []byte, _ *watchdog) (string, error) {
	// The path goes through this process: the command's own children may not inherit a descriptor.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return "", fmt.Errorf("/proc must be mounted: %w", err)
	}
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("keeping %s in memory: %w", name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	f.files = append(f.files, file)
	_, err = file.Write(content)
	return fmt.Sprintf("/proc/%s/fd/%d", pid, fd), errors.Join(err, file.Chmod(0o400))
}

func (f *privateFiles) close() (err error) {
	for _, file := range f.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
