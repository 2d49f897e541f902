package intercept

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
	"github.com/osproxy/osproxy/proxy"
)

// Trust is what a client would have used for TLS with a cloud. Each value is a path or PEM text.
type Trust struct {
	CAs       []string
	Cert, Key string
}

// with adds more CAs. The first client certificate stays.
func (t Trust) with(more Trust) Trust {
	t.CAs = slices.Clone(t.CAs)
	for _, ca := range more.CAs {
		if ca != "" && !slices.Contains(t.CAs, ca) {
			t.CAs = append(t.CAs, ca)
		}
	}
	if t.Cert == "" {
		t.Cert, t.Key = more.Cert, more.Key
	}
	return t
}

// cloud is one Keystone, with its own guard and limits. It is opened on first use.
type cloud struct {
	server *Server
	root   string // Keystone's
	origin origin
	path   string // of root
	// named is false for a cloud that was discovered: the user never said that it may be trusted.
	named bool
	// chosen is true for a cloud that the command is expected to use.
	chosen atomic.Bool
	// used is set by the first request.
	used atomic.Bool
	// redirectURL takes the place of root, if the cloud has a listener that rewrites URLs.
	redirectURL string

	proxy atomic.Pointer[proxy.Proxy]

	mu    sync.Mutex
	trust Trust
	// otherCertificate is set when settings for this Keystone differ in their client certificates.
	otherCertificate bool
	config           *config.Config
	records          store.Store
}

func (s *Server) newCloud(root string, named bool) *cloud {
	u, _ := urls.Parse(root) // KeystoneRoot has parsed it
	return &cloud{server: s, root: root, origin: origin{u.Scheme, u.Host}, path: u.Path, named: named}
}

// open returns the cloud's proxy. After an error it tries again, as the cause may have been mended.
func (c *cloud) open() (*proxy.Proxy, error) {
	if p := c.proxy.Load(); p != nil {
		return p, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.proxy.Load(); p != nil {
		return p, nil
	}
	p, err := c.newProxy()
	if err != nil {
		err = fmt.Errorf("cannot serve %s: %w", c.root, err)
		c.server.warn(err.Error())
		return nil, err
	}
	if c.otherCertificate {
		c.server.warn("the settings for " + c.root + " name several client certificates, and the first is used for all: choose one with --cloud")
	}
	c.proxy.Store(p)
	return p, nil
}

func (c *cloud) newProxy() (_ *proxy.Proxy, err error) {
	o := c.server.options
	c.config, err = o.Config.ForCloud(clouds.Cloud{AuthURL: c.root})
	if err != nil {
		return nil, err
	}
	upstreamTLS, err := c.upstreamTLS()
	if err != nil {
		return nil, err
	}
	c.records, err = store.Open(c.config)
	if err != nil {
		return nil, err
	}
	p, err := proxy.New(proxy.Options{
		Config: c.config, UpstreamTLS: upstreamTLS, Store: c.records,
		Metrics: o.Metrics, Log: o.Log, AccessLog: cmp.Or(o.AccessLog, io.Discard), Observer: o.Observer,
		KeepURLs: c.redirectURL == "", NoTokenLookups: !c.named, OnCatalog: c.server.warnOfEarlierTunnels,
	})
	if err != nil {
		_ = c.records.Close() // the cause matters more
	}
	return p, err
}

// upstreamTLS lets the settings of osproxy itself win over the client's.
func (c *cloud) upstreamTLS() (*tls.Config, error) {
	upstream := c.config.Upstream
	if upstream.CertFile == "" {
		upstream.CertFile, upstream.KeyFile = c.trust.Cert, c.trust.Key
	}
	return pki.UpstreamTLS(upstream, c.trust.CAs...)
}

// addTrust takes effect at once, also on a cloud that is open.
func (c *cloud) addTrust(more Trust) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.trust
	c.trust = before.with(more)
	c.otherCertificate = c.otherCertificate || !c.chosen.Load() && more.Cert != "" && more.Cert != c.trust.Cert
	p := c.proxy.Load()
	if p == nil || len(before.CAs) == len(c.trust.CAs) && before.Cert == c.trust.Cert {
		return nil
	}
	upstreamTLS, err := c.upstreamTLS()
	if err == nil {
		p.Reload(c.config, upstreamTLS)
	}
	return err
}

func (c *cloud) currentTrust() Trust {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trust
}

// lists reports whether an origin is the cloud's Keystone's, or in one of its catalogs.
func (c *cloud) lists(at origin) bool {
	p := c.proxy.Load()
	origin, _ := urls.OriginOf(at.url())
	return c.origin == at || p != nil && p.Table().Routes(origin)
}

// isKeystone reports whether a URL is the root of the cloud's Keystone, or below one of its versions.
func (c *cloud) isKeystone(at origin, path string) bool {
	rest, below := strings.CutPrefix(path, c.path)
	return c.origin == at && below && (rest == "" || rest == "/" || strings.HasPrefix(rest, "/v3") || strings.HasPrefix(rest, "/v2.0"))
}

// close awaits the logins in flight.
func (c *cloud) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.proxy.Load(); p != nil {
		if err := errors.Join(p.Close(), c.records.Close()); err != nil {
			c.server.warn("closing " + c.root + ": " + err.Error())
		}
	}
}
