//go:build !tempfiles

package child

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// secrets keeps files in this process's memory, so nothing can leave them behind.
type secrets struct{ files []*os.File }

// write makes path a link to content.
func (s *secrets) write(path string, content []byte) error {
	// The link goes through this process: the command's own children may not inherit a descriptor.
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return fmt.Errorf("/proc must be mounted: %w", err)
	}
	fd, err := unix.MemfdCreate("osproxy", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("keeping %s in memory: %w", path, err)
	}
	file := os.NewFile(uintptr(fd), path)
	s.files = append(s.files, file)
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(0o400), os.Symlink(fmt.Sprintf("/proc/%s/fd/%d", pid, fd), path))
}

func (s *secrets) close() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
