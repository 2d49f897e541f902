// Package proxy is the path of a request: identify, route, pace, forward, rewrite links.
package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/limit"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/internal/core/transport"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/fix"
)

// Options is what a Proxy is made from.
type Options struct {
	Config      *config.Config
	UpstreamTLS *tls.Config
	Store       store.Store
	Metrics     *metrics.Metrics
	Log         *slog.Logger
	// AccessLog is written to when Config.Log.Access is set.
	AccessLog io.Writer
}

// Proxy is an http.Handler in front of one cloud.
type Proxy struct {
	current atomic.Pointer[settings]

	store     store.Store
	metrics   *metrics.Metrics
	log       *slog.Logger
	accessLog *slog.Logger

	directory *catalog.Directory
	tokens    *auth.Tokens
	guard     *auth.Guard
	limiter   *limit.Limiter
	brakes    *limit.Brakes
	seats     limit.Seats
	held      limit.Held
	retries   retryBudgets
	buffers   buffers
	totals    totals

	catalogSyncs, failureLogs, observedLogs rate.Sometimes

	stop   context.CancelFunc
	upkeep sync.WaitGroup
}

// settings is all that a reload replaces. A request keeps the one that it began with.
type settings struct {
	*config.Config
	upstreamTLS *tls.Config
	transport   *transport.Transport
	fixes       *fix.Set
}

// New returns a working Proxy, which must be closed.
func New(o Options) (*Proxy, error) {
	directory, err := catalog.NewDirectory(o.Config.Upstream, o.Store)
	if err != nil {
		return nil, err
	}
	sharedBuckets, _ := o.Store.(store.Buckets)
	p := &Proxy{
		store: o.Store, metrics: o.Metrics, log: o.Log, accessLog: slog.New(slog.NewJSONHandler(o.AccessLog, nil)),
		directory: directory,
		tokens:    auth.NewTokens(o.Metrics),
		guard:     auth.NewGuard(o.Config, o.Store, o.Metrics, o.Log),
		limiter:   limit.New(sharedBuckets, o.Metrics),
		brakes:    limit.NewBrakes(),

		catalogSyncs: rate.Sometimes{Interval: 100 * time.Millisecond},
		failureLogs:  rate.Sometimes{Interval: time.Second},
		observedLogs: rate.Sometimes{Interval: 10 * time.Second},
	}
	p.Reload(o.Config, o.UpstreamTLS)
	p.startUpkeep()
	return p, nil
}

// Reload applies new settings. Buckets, tokens and the guard's state are kept.
func (p *Proxy) Reload(cfg *config.Config, upstreamTLS *tls.Config) {
	next := &settings{Config: cfg, upstreamTLS: upstreamTLS, fixes: fix.New(cfg, p.store, p.metrics, p.log)}
	if last := p.current.Load(); last != nil && last.upstreamTLS == upstreamTLS {
		next.transport = last.transport
	} else {
		next.transport = transport.New(upstreamTLS, cfg.Upstream.IdleTimeout)
		if last != nil {
			defer last.transport.Close()
		}
	}
	p.directory.Configure(cfg.Upstream)
	p.guard.Configure(cfg)
	p.limiter.Configure(cfg.Limits)
	p.seats.Resize(cfg.Limits.InFlight)
	p.current.Store(next)
}

// Close awaits the logins in flight, and stops. The store stays open.
func (p *Proxy) Close() error {
	p.stop()
	p.upkeep.Wait()
	p.guard.Close()
	p.current.Load().transport.Close()
	return nil
}
