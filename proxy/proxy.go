// Package proxy is the way of a request to the cloud and back. chain.go shows its stages in order.
package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/follow"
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
	// KeepURLs is for clients that use the cloud's own URLs. A request then goes
	// to the origin that it names, whichever that is, and no link is rewritten.
	KeepURLs bool
	// NoTokenLookups keeps unknown tokens from this Keystone, which may not be their issuer.
	NoTokenLookups bool
	// ClientsAuthenticated says that every client has shown a secret that only the store's owner has, so no login is a guess.
	ClientsAuthenticated bool
	// Follower is needed if Config.Login.Follow is set. All the proxies of a process share one.
	Follower *follow.Follower
	// OnCatalog, if set, is called when a catalog has brought news, before its token is relayed.
	OnCatalog func()
	// Recorder, if set, is told of every request.
	Recorder Recorder
}

// Proxy is an http.Handler in front of one cloud. It keeps what outlives a
// reload, and builds the stages on that.
type Proxy struct {
	options Options

	catalogs *catalogs
	tokens   *auth.Tokens
	guard    *auth.Guard
	limits   *limits
	reporter *reporter
	memory   buffer.Budget
	answers  buffer.Answers

	current atomic.Pointer[generation]

	stop   context.CancelFunc
	upkeep sync.WaitGroup
}

// generation is all that a reload replaces. A request keeps the one that it began with.
type generation struct {
	handler     http.Handler
	upstreamTLS *tls.Config
	transport   *transport.Transport
}

// New returns a working Proxy, which must be closed.
func New(o Options) (*Proxy, error) {
	directory, err := catalog.NewDirectory(o.Config.Upstream, o.Store)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		options:  o,
		catalogs: newCatalogs(directory, o.OnCatalog, o.Log),
		tokens:   auth.NewTokens(o.Metrics),
		guard:    auth.NewGuard(o.Config, o.Store, o.Metrics, o.Log),
		limits:   newLimits(o.Store.Buckets(), o.Metrics, o.Log),
		reporter: newReporter(o.Metrics, o.AccessLog, o.Recorder),
	}
	p.guard.ClientsAuthenticated = o.ClientsAuthenticated
	p.Reload(o.Config, o.UpstreamTLS)
	p.startUpkeep()
	return p, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.current.Load().handler.ServeHTTP(w, r)
}

// Table has the cloud's endpoints, by all catalogs so far.
func (p *Proxy) Table() *catalog.Table { return p.catalogs.Table() }

// KnowsToken reports whether this cloud's Keystone has issued or confirmed a token.
func (p *Proxy) KnowsToken(token string) bool {
	_, known := p.tokens.Known(token)
	return known
}

// Reload applies new settings. Buckets, tokens and the guard's state are kept.
func (p *Proxy) Reload(cfg *config.Config, upstreamTLS *tls.Config) {
	last := p.current.Load()
	next := &generation{upstreamTLS: upstreamTLS}
	if last != nil && last.upstreamTLS == upstreamTLS {
		next.transport = last.transport
	} else {
		next.transport = transport.New(transport.Options{TLS: upstreamTLS, Pin: pki.PinsFor(cfg).Apply, IdleTimeout: cfg.Upstream.IdleTimeout})
	}
	p.catalogs.Configure(cfg.Upstream)
	p.guard.Configure(cfg)
	p.limits.configure(cfg.Limits)
	p.reporter.configure(cfg.Log)
	next.handler = p.newHandler(cfg, next.transport)
	p.current.Store(next)
	if last != nil && last.transport != next.transport {
		last.transport.Close()
	}
}

// Close awaits the logins in flight, and stops. The store stays open.
func (p *Proxy) Close() error {
	p.stop()
	p.upkeep.Wait()
	p.guard.Close()
	p.current.Load().transport.Close()
	return nil
}
