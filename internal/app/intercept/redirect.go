package intercept

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/osproxy/osproxy/internal/app/server"
	"github.com/osproxy/osproxy/internal/core/config"
)

// redirect is a listener for one cloud that rewrites URLs, as serve's does.
type redirect struct {
	cloud *cloud
	url   string // in the place of Keystone's root
}

// redirectFor returns the listener for a Keystone, which it starts if there is none.
func (s *Server) redirectFor(root string, chosen bool) (*redirect, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.redirects {
		if r.cloud.root == root || r.url == root { // an inner run sees the latter
			return r, nil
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
	r := &redirect{cloud: s.newCloud(root, true), url: strings.TrimSuffix(cfg.ClientURL(address), "/v3")}
	r.cloud.keepURLs = false

	httpServer := server.NewHTTPServer(r.cloud, s.options.Log)
	if !cfg.TLS.Off {
		host, _, _ = net.SplitHostPort(address)
		names := append([]string{host, "localhost", "::1"}, cfg.TLS.Names...)
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			NextProtos:     []string{"h2", "http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.authority.Certificate(names...) },
		})
	}
	s.servers = append(s.servers, httpServer)
	s.redirects[root] = r
	go s.serve(httpServer, listener)
	return r, nil
}

// isRedirect is true of our own listeners, which answer as a Keystone and are guarded already.
func (s *Server) isRedirect(at origin) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.redirects {
		if r.url == at.String() {
			return true
		}
	}
	return false
}
