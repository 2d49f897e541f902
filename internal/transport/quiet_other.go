//go:build !unix

package transport

import "net"

// quiet cannot look at a socket without blocking here, so each write gets a new connection.
func quiet(net.Conn) bool { return false }
