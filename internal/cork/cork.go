// Package cork gathers a connection's writes into one, as TCP_CORK does. TLS
// writes each 16 KiB by itself, and a system call costs more than the copy.
package cork

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"github.com/osproxy/osproxy/internal/buffer"
)

// Conn goes under TLS.
type Conn struct {
	net.Conn

	mu       sync.Mutex
	gathered *buffer.Body // nil unless corked
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	c.gathered.Data = append(c.gathered.Data, p...)
	return len(p), nil
}

// Gather calls write, and then sends all that it wrote to the connection. A nil Conn just calls it.
func (c *Conn) Gather(write func() error) error {
	if c == nil {
		return write()
	}
	gathered := buffer.Get()
	defer gathered.Close()
	c.mu.Lock()
	c.gathered = gathered
	c.mu.Unlock()

	err := write()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = nil
	if err == nil {
		_, err = c.Conn.Write(gathered.Data)
	}
	return err
}

// Listener accepts connections as Conn.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn}, nil
}

type connKey struct{}

// NewContext is an http.Server's ConnContext.
func NewContext(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		return context.WithValue(ctx, connKey{}, secured.NetConn())
	}
	return ctx
}

// From returns the Conn under a request's TLS, or nil.
func From(ctx context.Context) *Conn {
	conn, _ := ctx.Value(connKey{}).(*Conn)
	return conn
}
