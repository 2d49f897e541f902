package intercept

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// lastWordTimeout is for what a peer has sent already, on a connection that is about to be closed.
const lastWordTimeout = 250 * time.Millisecond

// peekedConn is a connection whose first bytes have been read already, and are given again.
type peekedConn struct {
	net.Conn
	early []byte
	// ended is the error that peek met. A reset is reported only once.
	ended error
}

func (c *peekedConn) Read(p []byte) (int, error) {
	switch {
	case len(c.early) > 0:
		n := copy(p, c.early)
		c.early = c.early[n:]
		return n, nil
	case c.ended != nil:
		return 0, c.ended
	}
	return c.Conn.Read(p)
}

// WriteTo leaves the bytes in the kernel, between two TCP sockets on Linux.
func (c *peekedConn) WriteTo(w io.Writer) (int64, error) {
	n, err := bytes.NewReader(c.early).WriteTo(w)
	c.early = nil
	switch {
	case err != nil || errors.Is(c.ended, io.EOF):
		return n, err
	case c.ended != nil:
		return n, c.ended
	}
	more, err := io.Copy(w, c.Conn)
	return n + more, err
}

// CloseWrite closes the whole of a connection that has no halves.
func (c *peekedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// hurry makes reads fail soon.
func (c *peekedConn) hurry() { _ = c.SetReadDeadline(time.Now().Add(lastWordTimeout)) }

// peek waits for the first byte, and reports whether it came.
func (c *peekedConn) peek() bool {
	if len(c.early) == 0 && c.ended == nil {
		first := make([]byte, 1)
		n, err := c.Conn.Read(first)
		c.early = first[:n]
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			c.ended = err
		}
	}
	return len(c.early) > 0
}

// peekEither waits for the first byte of either side: in some protocols the server speaks first.
func peekEither(a, b *peekedConn) {
	var peeking sync.WaitGroup
	for one, other := range map[*peekedConn]*peekedConn{a: b, b: a} {
		peeking.Go(func() {
			one.peek()
			_ = other.SetReadDeadline(time.Now())
		})
	}
	peeking.Wait()
	_, _ = a.SetReadDeadline(time.Time{}), b.SetReadDeadline(time.Time{})
}

// serverName returns the name in a client's ClientHello, if it sends one with a name. server may be nil.
func serverName(client, server *peekedConn) (name string) {
	const handshakeRecord = 22
	if server == nil {
		client.peek()
	} else {
		peekEither(client, server)
	}
	if len(client.early) == 0 || client.early[0] != handshakeRecord {
		return ""
	}
	var hello bytes.Buffer
	_ = tls.Server(muteConn{client, io.TeeReader(client, &hello)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			name = info.ServerName
			return nil, io.EOF // which ends the handshake
		},
	}).Handshake()
	client.early = append(hello.Bytes(), client.early...)
	return name
}

// muteConn drops what is written to it.
type muteConn struct {
	net.Conn
	reader io.Reader
}

func (c muteConn) Read(p []byte) (int, error)  { return c.reader.Read(p) }
func (c muteConn) Write(p []byte) (int, error) { return len(p), nil }
