// Package intercept is the proxy of `osproxy exec`: the HTTPS_PROXY of one command.
// It ends TLS for a cloud's origins and hands their requests to that cloud's
// proxy.Proxy. Every other origin gets a tunnel, whose bytes it does not read.
package intercept

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/server"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
)

const proxyUser = "osproxy"

// Options is what a Server needs. Observer and AccessLog may be nil.
type Options struct {
	// Config holds the settings that all clouds share.
	Config *config.Config
	// Discover asks each new origin whether it is a cloud's.
	Discover  bool
	Metrics   *metrics.Metrics
	Observer  proxy.Observer
	Log       *slog.Logger
	AccessLog io.Writer
	// Warn tells the user that something went round the proxy, or cannot work through it.
	Warn func(sentence string)
}

// Server is a running proxy on loopback.
type Server struct {
	options   Options
	authority *pki.Authority
	address   string
	password  string

	clouds    cloudSet
	forwarder http.Handler
	// intercepted serves the connections to clouds, once TLS has been ended.
	intercepted *http.Server

	discovering singleflight.Group
	verdicts    sync.Map // of discovery, by origin
	tunnelled   sync.Map // origins whose traffic was passed on unread
	warned      sync.Map // sentences
	// running ends with the server, and takes tunnels and discovery with it.
	running context.Context
	stop    context.CancelFunc

	mu        sync.Mutex
	servers   []*http.Server
	redirects []*cloud
}

// Start returns a Server that is listening. It opens no cloud until one is used.
func Start(o Options) (*Server, error) {
	authority, err := pki.NewMemoryAuthority()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{options: o, authority: authority, address: listener.Addr().String(), password: rand.Text()}
	s.running, s.stop = context.WithCancel(context.Background())
	s.forwarder = s.newForwarder()
	s.intercepted = server.NewHTTPServer(http.HandlerFunc(s.serveIntercepted), o.Log)
	s.intercepted.BaseContext = withOrigin
	outer := server.NewHTTPServer(http.HandlerFunc(s.serveProxyRequest), o.Log)
	s.servers = []*http.Server{outer, s.intercepted}
	go s.serve(outer, listener)
	return s, nil
}

func (s *Server) serve(httpServer *http.Server, listener net.Listener) {
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.warn("stopped serving on " + listener.Addr().String() + ": " + err.Error())
	}
}

// URL is the value for HTTPS_PROXY. It holds the password.
func (s *Server) URL() string {
	return (&url.URL{Scheme: "http", User: url.UserPassword(proxyUser, s.password), Host: s.address}).String()
}

// CA returns the certificate that the command must trust, as PEM.
func (s *Server) CA() ([]byte, error) { return s.authority.PEM(), nil }

// warn says each sentence once.
func (s *Server) warn(sentence string) {
	if _, said := s.warned.LoadOrStore(sentence, true); !said {
		s.options.Warn(sentence)
	}
}

// Shutdown ends the tunnels, and lets requests to clouds finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop()
	s.warnOfUnansweredDiscovery()
	s.mu.Lock()
	servers, redirects := s.servers, s.redirects
	s.mu.Unlock()
	for _, httpServer := range servers {
		if httpServer.Shutdown(ctx) != nil {
			_ = httpServer.Close()
		}
	}
	var closing sync.WaitGroup
	for _, c := range slices.Concat(s.clouds.all(), redirects) {
		closing.Go(c.close)
	}
	closed := make(chan struct{})
	go func() {
		closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done(): // A login that is still unanswered is on record as spent, so leaving it is safe.
	}
}
