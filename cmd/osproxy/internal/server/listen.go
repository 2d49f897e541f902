package server

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/config"
)

// Past these, a new connection waits in the kernel's queue. See also connections.
const (
	maxClientConnections = 16384
	maxAdminConnections  = 1024
)

// listen also returns the address to dial, with the port that was really bound.
func listen(address, flag string, limit int) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
		return nil, "", fmt.Errorf("cannot listen on %s (%w): stop what uses that port, or choose another with %s", address, err, flag)
	}
	host, _, _ := net.SplitHostPort(address)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return netutil.LimitListener(listener, limit), config.Dialable(net.JoinHostPort(host, port)), nil
}

// NewHTTPServer bounds its idle connections. It sets no time limit on a body, which may be an image of any size.
func NewHTTPServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return newHTTPServer(handler, logger, new(connections))
}

func newHTTPServer(handler http.Handler, logger *slog.Logger, open *connections) *http.Server {
	return &http.Server{
		Handler:           handler,
		ConnState:         open.track,
		ReadHeaderTimeout: 10 * time.Second,
		// Longer than clients and balancers keep theirs. The side that closes
		// first must be the sender, or a POST can cross the close and be lost.
		IdleTimeout:    5 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       log.New(newErrorLog(logger), "", 0),
	}
}

// An errorLog passes on net/http's complaints, at a pace that no client can
// turn into a flood. Failed handshakes have a pace of their own, so that they
// cannot hide a panic.
type errorLog struct {
	log                *slog.Logger
	handshakes, others pacedLog
}

func newErrorLog(logger *slog.Logger) *errorLog {
	pace := func() *rate.Limiter { return rate.NewLimiter(rate.Every(time.Minute), 5) }
	return &errorLog{log: logger, handshakes: pacedLog{pace: pace()}, others: pacedLog{pace: pace()}}
}

func (e *errorLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	rest, handshake := strings.CutPrefix(text, "http: TLS handshake error from ")
	client, cause, _ := strings.Cut(rest, ": ")
	switch {
	case !handshake:
		e.others.warn(e.log, "HTTP server error", "error", text)
	case cause == "EOF" || strings.HasSuffix(cause, net.ErrClosed.Error()):
		// A balancer's check that the port is open, or our own shutdown.
	case strings.Contains(cause, "remote error") || strings.Contains(cause, "bad record MAC"):
		e.handshakes.warn(e.log, "a client did not trust the proxy's certificate: check its OS_CACERT", "client", client, "error", cause)
	default:
		e.handshakes.warn(e.log, "TLS handshake failed", "client", client, "error", cause)
	}
	return len(line), nil
}

type pacedLog struct {
	pace    *rate.Limiter
	skipped atomic.Int64
}

func (p *pacedLog) warn(logger *slog.Logger, message string, attrs ...any) {
	if !p.pace.Allow() {
		p.skipped.Add(1)
		return
	}
	if skipped := p.skipped.Swap(0); skipped > 0 {
		attrs = append(attrs, "skipped", skipped)
	}
	logger.Warn(message, attrs...)
}
