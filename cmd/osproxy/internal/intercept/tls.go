package intercept

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/transport"
)

const handshakeTimeout = 30 * time.Second

// earlyConn is a connection whose first bytes have been read already, and are given again.
type earlyConn struct {
	net.Conn
	reader io.Reader
}

func (c earlyConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// intercept answers in the place of the origin.
func (s *Server) intercept(client net.Conn, early []byte, to origin) {
	if err := answerConnect(client, http.StatusOK, "OK"); err != nil {
		_ = client.Close()
		return
	}
	conn := earlyConn{client, io.MultiReader(bytes.NewReader(early), client)}
	if to.scheme == "http" {
		s.serveConn(conn, to)
		return
	}
	secured := tls.Server(conn, &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"}, // as toward the cloud
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.authority.Certificate(to.url().Hostname())
		},
		SessionTicketsDisabled: true,
	})
	ctx, cancel := context.WithTimeout(s.running, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		if isRefusedCertificate(err) {
			s.warn("a client of " + to.String() + " has a CA of its own, and refused the proxy's certificate: " +
				"remove that setting (such as cacert_file in a provider block), and set OS_CACERT before osproxy exec")
		}
		_ = conn.Close()
		return
	}
	s.serveConn(secured, to)
}

// isRefusedCertificate recognises a client's alert. OpenSSL sends its own in the clear, where Go expects it encrypted.
func isRefusedCertificate(err error) bool {
	return transport.IsAlert(err) || strings.Contains(err.Error(), "bad record MAC")
}

type originKey struct{}

func withOrigin(listener net.Listener) context.Context {
	return context.WithValue(context.Background(), originKey{}, listener.(*oneConn).origin)
}

func (s *Server) serveIntercepted(w http.ResponseWriter, r *http.Request) {
	s.serveCloud(w, r, r.Context().Value(originKey{}).(origin))
}

// serveConn hands a connection to the server of intercepted requests, which goes on with it after Serve has returned.
func (s *Server) serveConn(conn net.Conn, to origin) {
	listener := &oneConn{conn: conn, origin: to}
	_ = s.intercepted.Serve(listener) // it ends at the second Accept, or at once after Shutdown
	if !listener.accepted {
		_ = conn.Close()
	}
}

// oneConn is a listener for one connection that was accepted elsewhere.
type oneConn struct {
	conn     net.Conn
	origin   origin
	accepted bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
