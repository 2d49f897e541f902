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

	clients, admin        *http.Server
	listener              net.Listener
	listenAddr, adminAddr string
	connections           connections
	draining              atomic.Bool
	failed                chan error
	stopOnce              sync.Once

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
	s.listener, s.listenAddr, err = s.listen(cfg.Listen, "--listen", maxClientConnections)
	if err != nil {
		return err
	}
	var adminListener net.Listener
	if cfg.AdminListen != config.AdminOff {
		adminListener, s.adminAddr, err = s.listen(cfg.AdminListen, "--admin-listen", maxAdminConnections)
		if err != nil {
			return err
		}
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

	s.clients = NewHTTPServer(http.HandlerFunc(s.serveClient), s.log)
	s.clients.TLSConfig = s.certs.TLSConfig()
	s.connections.room = maxClientConnections
	s.clients.ConnState = s.connections.track
	go s.serve(s.clients, s.listener)
	if adminListener != nil {
		s.admin = NewHTTPServer(adminHandler(registry, &s.draining), s.log)
		s.admin.ReadTimeout, s.admin.WriteTimeout = adminTimeout, adminTimeout
		go s.serve(s.admin, adminListener)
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
	if s.adminAddr == "" {
		return ""
	}
	return "http://" + s.adminAddr
}

// CAFile holds the built-in CA's certificate alone. It is empty if that CA is not in use.
func (s *Server) CAFile() string { return s.certs.CAFile() }

// BundleFile holds every root that a client needs, the system's included.
func (s *Server) BundleFile() string { return s.certs.BundleFile() }
