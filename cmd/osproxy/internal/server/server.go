// Package server runs the proxy: its listeners, its reloads and its shutdown.
package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/follow"
)

// Options is what a Server needs. Only Config and Log are required.
type Options struct {
	Config    *config.Config
	Log       *slog.Logger
	AccessLog io.Writer
	// LogLevel, if Log filters by it, lets a reload change log.level.
	LogLevel *slog.LevelVar
	// Version is reported in osproxy_build_info.
	Version string
}

// Server is a running proxy.
type Server struct {
	log      *slog.Logger
	logLevel *slog.LevelVar
	metrics  *metrics.Metrics
	certs    *pki.Server
	proxy    *proxy.Proxy
	// closers release what Start opened, last first.
	closers []io.Closer

	clients     *http.Server
	admin       *admin // nil if that port is off
	listener    net.Listener
	listenAddr  string
	connections connections
	draining    atomic.Bool
	failed      chan error
	stopOnce    sync.Once

	mu          sync.Mutex // guards the rest, and orders reloads
	config      *config.Config
	upstreamTLS *tls.Config
	upstreamSum string // of the files behind upstreamTLS
}

// Start returns a Server that is listening.
func Start(options Options) (*Server, error) {
	s := &Server{log: options.Log, logLevel: options.LogLevel, config: options.Config, failed: make(chan error, 2)}
	if err := s.open(options); err != nil {
		_ = s.release() // The cause matters more than a fault in undoing it.
		return nil, err
	}
	return s, nil
}

func (s *Server) open(options Options) (err error) {
	cfg := options.Config
	registry := newRegistry(options.Version)
	s.metrics = metrics.New(registry)

	s.upstreamSum = upstreamFiles(cfg)
	s.upstreamTLS, err = pki.UpstreamTLS(cfg.Upstream)
	if err != nil {
		return err
	}
	// The ports come first, so that a second start changes nothing in the state folder.
	s.listener, s.listenAddr, err = listen(cfg.Listen, "--listen", maxClientConnections)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.listener)
	if cfg.AdminListen != config.AdminOff {
		s.admin, err = listenAdmin(cfg.AdminListen, registry, &s.draining, s.log)
		if err != nil {
			return err
		}
		s.closers = append(s.closers, s.admin.listener)
	}
	s.certs, err = pki.Open(cfg, s.log, s.metrics)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.certs)
	records, err := store.Open(cfg)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, records)
	s.proxy, err = proxy.New(proxy.Options{
		Config: cfg, UpstreamTLS: s.upstreamTLS, Store: records, Metrics: s.metrics, Log: s.log,
		AccessLog: cmp.Or(options.AccessLog, io.Discard), Follower: follow.New(cfg, s.metrics, s.log),
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.proxy)

	s.connections.room = maxClientConnections
	s.clients = newHTTPServer(http.HandlerFunc(s.serveClient), s.log, &s.connections)
	s.clients.TLSConfig = s.certs.TLSConfig()
	go s.serve(s.clients, s.listener)
	if s.admin != nil {
		go s.serve(s.admin.server, s.admin.listener)
	}
	return nil
}

func (s *Server) serve(server *http.Server, listener net.Listener) {
	var err error
	if server.TLSConfig != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		err = server.Serve(listener)
	}
	if !s.draining.Load() {
		s.failed <- fmt.Errorf("stopped serving on %s: %w", listener.Addr(), err)
	}
}

func (s *Server) release() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		if err := closer.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Failed yields the cause if a listener stops by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// AuthURL is what clients set OS_AUTH_URL to.
func (s *Server) AuthURL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config.ClientURL(s.listenAddr)
}

// AdminURL is empty when the admin port is off.
func (s *Server) AdminURL() string {
	if s.admin == nil {
		return ""
	}
	return "http://" + s.admin.address
}

// CAFile contains the built-in CA's certificate alone. It is empty if that CA is not in use.
func (s *Server) CAFile() string { return s.certs.CAFile() }

// BundleFile contains every root that a client needs, the system's included.
func (s *Server) BundleFile() string { return s.certs.BundleFile() }
