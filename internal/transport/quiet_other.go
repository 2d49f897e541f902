//go:build !unix

package transport

import "net"

// quiet cannot look at a socket here, which leaves that to http.Transport's reader.
func quiet(net.Conn) bool { return true }
