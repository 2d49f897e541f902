package intercept

import (
	"crypto/tls"
	"net/http"
	"slices"

	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/transport"
)

// maxCAs bounds a run whose inner runs each name a new temporary file.
const maxCAs = 1000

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
	if surplus := len(t.CAs) - maxCAs; surplus > 0 {
		t.CAs = slices.Delete(t.CAs, maxCAs/2, maxCAs/2+surplus) // the run's own came first
	}
	if t.Cert == "" {
		t.Cert, t.Key = more.Cert, more.Key
	}
	return t
}

// newUpstreamTLS lets the settings of osproxy itself win over the client's.
func (c *cloud) newUpstreamTLS() (*tls.Config, error) {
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
	if p == nil || slices.Equal(before.CAs, c.trust.CAs) && before.Cert == c.trust.Cert {
		return nil
	}
	upstreamTLS, err := c.newUpstreamTLS()
	if err != nil {
		c.trust = before // or every later addition would fail too
		return err
	}
	c.upstreamTLS = upstreamTLS
	p.Reload(c.config, upstreamTLS)
	return nil
}

func (c *cloud) currentTrust() Trust {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trust
}

// singleUseTransport verifies an open cloud as its proxy does.
func (c *cloud) singleUseTransport() http.RoundTripper {
	c.mu.Lock()
	defer c.mu.Unlock()
	return transport.New(transport.Options{TLS: c.upstreamTLS, Pin: pki.PinsFor(c.config).Apply, SingleUse: true})
}
