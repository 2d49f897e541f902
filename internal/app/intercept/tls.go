package intercept

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const handshakeTimeout = 30 * time.Second

// interceptedConn is a client's connection, after its CONNECT to a cloud's origin.
type interceptedConn struct {
	net.Conn
	origin origin
	early  []byte
}

func (c *interceptedConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	return n, nil
}

// intercept answers in the place of the origin.
func (s *Server) intercept(conn *interceptedConn) {
	if err := answerConnect(conn, http.StatusOK, "OK"); err != nil {
		_ = conn.Close()
		return
	}
	if conn.origin.scheme == "http" {
		s.intercepted.add(conn)
		return
	}
	secured := tls.Server(conn, &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"}, // as toward the cloud
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.authority.Certificate(conn.origin.url().Hostname())
		},
		SessionTicketsDisabled: true,
	})
	ctx, cancel := context.WithTimeout(s.running, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		if isRefusedCertificate(err) {
			s.warn("a client of " + conn.origin.String() + " has a CA of its own, and refused the proxy's certificate: " +
				"remove that setting (such as cacert_file in a provider block), and set OS_CACERT before osproxy exec")
		}
		_ = conn.Close()
		return
	}
	s.intercepted.add(secured)
}

// isRefusedCertificate recognises a client's alert. OpenSSL sends its own in the clear, where Go expects it encrypted.
func isRefusedCertificate(err error) bool {
	return isRemoteAlert(err) || strings.Contains(err.Error(), "bad record MAC")
}

func isRemoteAlert(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error"
}

type originKey struct{}

func withOrigin(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, originKey{}, conn.(*interceptedConn).origin)
}

func (s *Server) serveIntercepted(w http.ResponseWriter, r *http.Request) {
	s.serveCloud(w, r, r.Context().Value(originKey{}).(origin))
}

// connQueue is a listener for connections that were accepted elsewhere.
type connQueue struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	close   sync.Once
}

func newConnQueue(address net.Addr) *connQueue {
	return &connQueue{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *connQueue) add(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		_ = conn.Close()
	}
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *connQueue) Close() error {
	q.close.Do(func() { close(q.closed) })
	return nil
}

func (q *connQueue) Addr() net.Addr { return q.address }
