package intercept

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/urls"
	"github.com/osproxy/osproxy/proxy"
)

// cloud is one Keystone, with its own guard and limits. It is opened on first use.
type cloud struct {
	server *Server
	root   string // Keystone's
	name   string // the same for each spelling of root
	origin urls.Origin
	path   string // of root
	// named is false for a cloud that was discovered: the user never said that it may be trusted.
	named atomic.Bool
	// chosen is true for a cloud that the command is expected to use.
	chosen atomic.Bool
	// lastingCAs are those that osproxy ca has made for it.
	lastingCAs pki.CloudCAs
	// redirectURL takes the place of root, if the cloud has a listener that rewrites URLs.
	redirectURL string

	proxy atomic.Pointer[proxy.Proxy]

	mu    sync.Mutex
	trust Trust
	// otherCertificate is set when settings for this Keystone differ in their client certificates.
	otherCertificate bool
	config           *config.Config
	upstreamTLS      *tls.Config
	records          store.Store
}

func (s *Server) newCloud(root string) *cloud {
	u, _ := urls.Parse(root) // KeystoneRoot has parsed it
	origin, _ := urls.OriginOf(u)
	return &cloud{server: s, root: root, name: urls.KeystoneName(root), origin: origin, path: u.Path, lastingCAs: s.lastingCAs.Of(origin)}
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
		c.server.Warn(err.Error())
		return nil, err
	}
	if c.otherCertificate {
		c.server.Warn("the settings for " + c.root + " name several client certificates, and the first is used for all: choose one with --cloud")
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
	c.upstreamTLS, err = c.newUpstreamTLS()
	if err != nil {
		return nil, err
	}
	c.records, err = store.Open(c.config)
	if err != nil {
		return nil, err
	}
	p, err := proxy.New(proxy.Options{
		Config: c.config, UpstreamTLS: c.upstreamTLS, Store: c.records, Follower: c.server.follower,
		Metrics: o.Metrics, Log: o.Log, AccessLog: cmp.Or(o.AccessLog, io.Discard), Recorder: o.Recorder,
		KeepURLs: c.redirectURL == "", ClientsAuthenticated: c.redirectURL == "", // a redirect has no password
		NoTokenLookups: !c.named.Load(), OnCatalog: c.server.warnOfEarlierTunnels,
	})
	if err != nil {
		_ = c.records.Close() // the cause matters more
	}
	return p, err
}

// lists reports whether an origin is the cloud's Keystone's, or in one of its catalogs.
func (c *cloud) lists(at urls.Origin) bool { return c.origin == at || len(c.endpointsAt(at)) > 0 }

func (c *cloud) endpointsAt(at urls.Origin) []*catalog.Endpoint {
	if p := c.proxy.Load(); p != nil {
		return p.Table().EndpointsAt(at)
	}
	return nil
}

// isKeystone reports whether a URL is the root of the cloud's Keystone, or below one of its versions.
func (c *cloud) isKeystone(at urls.Origin, path string) bool {
	rest, below := strings.CutPrefix(path, c.path)
	return c.origin == at && below && (rest == "" || rest == "/" || strings.HasPrefix(rest, "/v3") || strings.HasPrefix(rest, "/v2.0"))
}

// close awaits the logins in flight.
func (c *cloud) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.proxy.Load(); p != nil {
		if err := errors.Join(p.Close(), c.records.Close()); err != nil {
			c.server.Warn("closing " + c.root + ": " + err.Error())
		}
	}
}
