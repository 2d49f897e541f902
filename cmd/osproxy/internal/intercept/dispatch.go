package intercept

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/urls"
)

// serveCloud hands a request for an intercepted origin to its cloud.
func (s *Server) serveCloud(w http.ResponseWriter, r *http.Request, to target) {
	r.URL.Scheme, r.URL.Host = to.url.Scheme, to.url.Host // a request goes where its connection was meant to, whatever its Host
	c := s.owner(r, to.origin)
	if root, isLogin := loginRoot(r.Method, to, r.URL.Path); isLogin && !c.isObjectStore(r.URL) {
		// A password must go to the Keystone that it was sent to, under that Keystone's guard.
		var err error
		c, err = s.addDiscovered(root, c.currentTrust())
		if err != nil {
			refuse(w, http.StatusServiceUnavailable, err.Error()+".")
			return
		}
	}
	c.ServeHTTP(w, r)
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, err := c.open()
	switch {
	case err != nil:
		refuse(w, http.StatusBadGateway, err.Error()+".")
	case c.redirectURL == "" && isUpgrade(r):
		c.serveUpgrade(w, r)
	default:
		p.ServeHTTP(w, r)
	}
}

// owner chooses among clouds, which may share an origin.
func (s *Server) owner(r *http.Request, at urls.Origin) *cloud {
	all := s.clouds.all()
	if len(all) == 1 {
		return all[0]
	}
	token := auth.TokenOf(r.Header)
	for _, matches := range [...]func(*cloud) bool{
		func(c *cloud) bool { return c.isKeystone(at, r.URL.Path) },
		func(c *cloud) bool { return token != "" && c.issued(token) },
		func(c *cloud) bool { return c.lists(at) },
		func(c *cloud) bool { return c.wants(at) }, // by upstream.allow_hosts
	} {
		if c := s.clouds.first(matches); c != nil {
			return c
		}
	}
	return all[0]
}

func (c *cloud) issued(token string) bool {
	p := c.proxy.Load()
	return p != nil && p.KnowsToken(token)
}

// isObjectStore is true where a path is an object's name, which may look like a login's.
func (c *cloud) isObjectStore(u *url.URL) bool {
	p := c.proxy.Load()
	if p == nil {
		return false
	}
	route, ok := p.Table().RouteAt(u.Scheme, u.Host, u.EscapedPath())
	return ok && route.Endpoint.IsObjectStore()
}

// loginRoot returns the root of the Keystone that a request would have check a password.
func loginRoot(method string, to target, decodedPath string) (root string, isLogin bool) {
	call := keystone.Recognise(method, decodedPath)
	if call.Kind == keystone.NotGuarded || call.Kind == keystone.UserUpdate {
		return "", false
	}
	prefix := path.Clean("/" + decodedPath)
	for range strings.Count(call.Path, "/") {
		prefix = path.Dir(prefix)
	}
	root, err := urls.KeystoneRoot(to.url.String() + strings.ReplaceAll((&url.URL{Path: prefix}).EscapedPath(), "@", "%40"))
	return root, err == nil
}
