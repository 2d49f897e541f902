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
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/follow"
)

const (
	proxyUser = "osproxy"
	// maxOrigins bounds what is kept of the origins that a command has used.
	maxOrigins  = 10_000
	maxWarnings = 100
	// requestGrace is how long a process that outlives the command can keep the proxy.
	requestGrace = 10 * time.Second
)

// Options is what a Server needs. Recorder and AccessLog may be nil.
type Options struct {
	// Config has the settings that all clouds share.
	Config *config.Config
	// Discover asks each new origin whether it is a Keystone.
	Discover  bool
	Metrics   *metrics.Metrics
	Recorder  proxy.Recorder
	Log       *slog.Logger
	AccessLog io.Writer
	// Warn tells the user that something went round the proxy, or cannot work through it.
	Warn func(sentence string)
}

// Server is a running proxy on loopback.
type Server struct {
	options  Options
	address  string
	password string

	authority  *pki.Authority
	lastingCAs pki.CloudCAs
	caPEM      []byte // of them all

	clouds      cloudSet
	follower    *follow.Follower
	discovery   *discovery
	keystones   keystoneFolder
	intercepted *http.Server
	plainHTTP   *transport.Transport

	// passed has the origins whose traffic was passed on unread.
	passed  cache.Cache[urls.Origin, struct{}]
	tunnels sync.Map // those that are open
	// connects are tunnels, and connections to clouds that have brought no request yet.
	connects sync.WaitGroup
	// running ends with the server, and takes connects and discovery with it.
	running context.Context
	stop    context.CancelFunc

	mu        sync.Mutex
	servers   []*http.Server
	redirects []*cloud

	warningsMu sync.Mutex
	warnings   []string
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
	s := &Server{
		options: o, address: listener.Addr().String(), password: rand.Text(), authority: authority,
		keystones: keystoneFolder(filepath.Join(o.Config.StateDir, "discovered")),
		follower:  follow.New(o.Config, o.Metrics, o.Log), // it reads its files before the command does
		plainHTTP: transport.New(transport.Options{}),
		passed:    cache.New[urls.Origin, struct{}](maxOrigins),
	}
	if s.lastingCAs, err = pki.ReadCloudCAs(o.Config.StateDir); err != nil {
		s.Warn(err.Error())
	}
	s.caPEM = append(authority.PEM(), s.lastingCAs.PEM()...)
	s.running, s.stop = context.WithCancel(context.Background())
	s.discovery, s.intercepted = newDiscovery(s.examine), s.newInterceptedServer()
	outer := s.newProxyServer()
	s.servers = []*http.Server{outer, s.intercepted}
	go s.serve(outer, headListener{listener})
	return s, nil
}

func (s *Server) serve(httpServer *http.Server, listener net.Listener) {
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.Warn("stopped serving on " + listener.Addr().String() + ": " + err.Error())
	}
}

// URL is the value for HTTPS_PROXY. It contains the password.
func (s *Server) URL() string {
	return (&url.URL{Scheme: "http", User: url.UserPassword(proxyUser, s.password), Host: s.address}).String()
}

// CA returns the certificates that the command must trust, as PEM.
func (s *Server) CA() ([]byte, error) { return slices.Clone(s.caPEM), nil }

// Warn says each sentence once.
func (s *Server) Warn(sentence string) {
	s.warningsMu.Lock()
	defer s.warningsMu.Unlock()
	if len(s.warnings) > maxWarnings || slices.Contains(s.warnings, sentence) {
		return
	}
	if len(s.warnings) == maxWarnings {
		sentence = "further warnings are left out"
	}
	s.warnings = append(s.warnings, sentence)
	s.options.Warn(sentence)
}

// Shutdown ends the tunnels, and gives requests a few seconds to finish. It then awaits the
// logins in flight until ctx ends. One that is unanswered is on record as spent, so leaving it is safe.
func (s *Server) Shutdown(ctx context.Context) {
	s.warnOfUndecidedOrigins()
	s.stop()
	s.mu.Lock()
	servers, redirects := s.servers, s.redirects
	s.mu.Unlock()
	grace, cancel := context.WithTimeout(ctx, requestGrace)
	defer cancel()
	for _, httpServer := range servers {
		if httpServer.Shutdown(grace) != nil {
			_ = httpServer.Close()
		}
	}
	s.plainHTTP.Close()
	await(grace, &s.connects) // one that the command gave up as it ended may have a warning

	var closing sync.WaitGroup
	for _, c := range slices.Concat(s.clouds.all(), redirects) {
		closing.Go(c.close)
	}
	await(ctx, &closing)
}

func await(ctx context.Context, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
