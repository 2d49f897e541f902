package intercept

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
)

// intercept answers in the place of the origin.
func (s *Server) intercept(client *peekedConn, to target) {
	if to.origin.Scheme == "http" {
		s.serveConn(client, to)
		return
	}
	var presented bool
	handshake := tls.Server(client, &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"}, // as toward the cloud
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			presented = true
			return s.signerFor(to.origin).Certificate(to.origin.Host)
		},
		SessionTicketsDisabled: true,
	})
	err := handshake.Handshake()
	secured := &peekedConn{Conn: handshake}
	if err == nil && secured.peek() {
		s.serveConn(secured, to)
		return
	}
	// Node and GnuTLS judge the certificate after the handshake, and just hang up. So does Go with a connection that it has to spare.
	hungUp := to.variables != transport.GoVariables && (err != nil || secured.ended != nil)
	if c := s.clouds.first(func(c *cloud) bool { return c.wants(to.origin) }); c != nil && presented && (hungUp || isRefusedCertificate(err)) {
		c.warnOfRefusal(to.origin)
	}
	_ = client.Close()
}

// signerFor prefers a lasting CA, which more clients trust than the run's.
func (s *Server) signerFor(at urls.Origin) *pki.Authority {
	for _, c := range s.clouds.all() {
		if lasting := c.lastingCAs.For(at.Host); lasting != nil && c.wants(at) {
			return lasting
		}
	}
	return s.authority
}

// isRefusedCertificate recognises a client's alert. OpenSSL sends its own in the clear, where Go expects it encrypted.
func isRefusedCertificate(err error) bool {
	return err != nil && (transport.IsAlert(err) || strings.Contains(err.Error(), "bad record MAC"))
}

func (c *cloud) warnOfRefusal(at urls.Origin) {
	c.server.Warn("a client of " + at.String() + " refused the proxy's certificate, or hung up on it: if it has a CA file of its own " +
		"(such as cacert_file, ca-file or curl --cacert), add to that what `osproxy ca " + c.root + "` prints")
}

type targetKey struct{}

// newInterceptedServer serves the connections to clouds, once TLS has been ended.
func (s *Server) newInterceptedServer() *http.Server {
	httpServer := server.NewHTTPServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.serveCloud(w, r, r.Context().Value(targetKey{}).(target))
	}), s.options.Log)
	httpServer.BaseContext = func(listener net.Listener) context.Context {
		to := listener.(*oneConn).to
		return context.WithValue(to.dialContext(context.Background()), targetKey{}, to)
	}
	return httpServer
}

// serveConn hands a connection to the server of intercepted requests, which goes on with it after Serve has returned.
func (s *Server) serveConn(conn net.Conn, to target) {
	listener := &oneConn{conn: conn, to: to}
	_ = s.intercepted.Serve(listener) // it ends at the second Accept, or at once after Shutdown
	if !listener.accepted {
		_ = conn.Close()
	}
}

// oneConn is a listener for one connection that was accepted elsewhere.
type oneConn struct {
	conn     net.Conn
	to       target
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
