package intercept

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/urls"
)

// redirectFor returns a cloud with a listener of its own that rewrites URLs, as serve's does. It starts one if there is none.
func (s *Server) redirectFor(root string, chosen bool) (*cloud, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.redirects {
		if c.name == urls.KeystoneName(root) || c.redirectURL == root { // an inner run sees the latter
			return c, nil
		}
	}
	cfg := *s.options.Config
	if !chosen || len(s.redirects) > 0 {
		cfg.Listen = "127.0.0.1:0" // --listen can serve only one
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another address with --listen", cfg.Listen, err)
	}
	host, _, _ := net.SplitHostPort(cfg.Listen)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	address := config.Dialable(net.JoinHostPort(host, port))
	c := s.newCloud(root)
	c.redirectURL = strings.TrimSuffix(cfg.ClientURL(address), "/v3")

	httpServer := server.NewHTTPServer(c, s.options.Log)
	if !cfg.TLS.Off {
		c.watchHandshakes(httpServer)
		host, _, _ = net.SplitHostPort(address)
		names := append([]string{host, "localhost", "::1"}, cfg.TLS.Names...)
		signer := s.authority
		if lasting := c.lastingCAs.For(host); lasting != nil {
			signer, names = lasting, []string{host}
		}
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return signer.Certificate(names...) },
		})
	}
	s.servers = append(s.servers, httpServer)
	s.redirects = append(s.redirects, c)
	go s.serve(httpServer, listener)
	return c, nil
}

// watchHandshakes says once that clients refuse the certificate, in place of net/http's line for each.
func (c *cloud) watchHandshakes(httpServer *http.Server) {
	var served atomic.Bool
	httpServer.ErrorLog = log.New(withoutHandshakes{httpServer.ErrorLog.Writer()}, "", 0)
	httpServer.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateActive:
			served.Store(true)
		case http.StateClosed:
			// Handshake repeats its result. A client that has been served may hang up on a connection that it has to spare.
			secured := conn.(*tls.Conn)
			if isRefusedCertificate(secured.Handshake()) || !served.Load() && secured.ConnectionState().Version != 0 {
				c.warnOfRefusal(c.origin)
			}
		}
	}
}

type withoutHandshakes struct{ io.Writer }

func (w withoutHandshakes) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

// isRedirect is true of our own listeners, which answer as a Keystone and are guarded already.
func (s *Server) isRedirect(to target) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.redirects, func(c *cloud) bool { return c.redirectURL == to.origin.String() })
}
