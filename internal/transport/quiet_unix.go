//go:build unix

package transport

import (
	"errors"
	"net"
	"syscall"
)

// quiet reports whether an idle socket is still open, with nothing to read.
func quiet(socket net.Conn) (ok bool) {
	system, isSystem := socket.(syscall.Conn)
	if !isSystem {
		return false
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, err := syscall.Read(int(fd), make([]byte, 1))
		ok = errors.Is(err, syscall.EAGAIN)
	}) == nil && ok
}
