package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// lastWordTime is how long a failed write lets the reader find out why. A server
// says that before it hangs up, but http.Transport reports whichever it meets first.
const lastWordTime = 200 * time.Millisecond

// socket is a connection below its server's TLS. It counts its bytes, and ends a stall.
type socket struct {
	net.Conn
	epoch int64
	idle  IdleDeadline

	read, written atomic.Int64
	stalled       atomic.Bool
	writing       sync.Mutex

	closed    chan struct{}
	closeOnce sync.Once
}

func (t *Transport) newSocket(conn net.Conn, epoch int64) *socket {
	s := &socket{Conn: conn, epoch: epoch, closed: make(chan struct{})}
	s.idle.Timeout, s.idle.Set = t.options.IdleTimeout, conn.SetDeadline
	return s
}

func socketOf(conn net.Conn) *socket {
	if stream, ok := conn.(*tls.Conn); ok {
		conn = stream.NetConn()
	}
	return conn.(*socket)
}

func (s *socket) Read(p []byte) (int, error) {
	s.idle.Renew()
	n, err := s.Conn.Read(p)
	s.read.Add(int64(n))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.stalled.Store(true)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.idle.Renew()
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	if err != nil {
		select {
		case <-s.closed:
		case <-time.After(lastWordTime):
		}
	}
	return n, err
}

func (s *socket) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return s.Conn.Close()
}

// closeAndCount returns how many bytes were written, once no more can be.
func (s *socket) closeAndCount() int64 {
	_ = s.Close()
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.written.Load()
}
