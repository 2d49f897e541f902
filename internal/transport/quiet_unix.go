//go:build unix

package transport

import (
	"errors"
	"net"
	"syscall"
)

// quiet reports whether an idle socket is still open, with nothing to read.
// http.Transport's reader finds that out too, but only once it gets to run.
func quiet(conn net.Conn) (ok bool) {
	system, isSystem := conn.(syscall.Conn)
	if !isSystem {
		return true // through a proxy's TLS or SOCKS, that reader must do
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		ok = errors.Is(err, syscall.EAGAIN)
	}) == nil && ok
}
