package intercept

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/urls"
)

// intercepts decides between a cloud and a tunnel.
func (s *Server) intercepts(ctx context.Context, to origin) bool {
	if s.clouds.listing(to) != nil {
		return true
	}
	// A client that has a token or a temporary URL never logs in, so only the store knows its endpoints.
	for _, c := range s.clouds.all() {
		if c.chosen.Load() {
			_, _ = c.open() // it reports its own failure
		}
	}
	return s.clouds.listing(to) != nil || s.options.Discover && !s.isRedirect(to) && s.discover(ctx, to)
}

// serveCloud hands a request for an intercepted origin to its cloud.
func (s *Server) serveCloud(w http.ResponseWriter, r *http.Request, to origin) {
	r.Host = to.authority // a request goes where its connection was meant to
	c := s.owner(r, to)
	if root, isLogin := loginRoot(r.Method, to, r.URL.Path); isLogin && !c.holdsObjects(to, r.URL.EscapedPath()) {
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
	if err != nil {
		refuse(w, http.StatusBadGateway, err.Error()+".")
		return
	}
	c.used.Store(true)
	p.ServeHTTP(w, r)
}

// owner chooses among clouds, which may share an origin.
func (s *Server) owner(r *http.Request, to origin) *cloud {
	all := s.clouds.all()
	if len(all) == 1 {
		return all[0]
	}
	token := auth.TokenOf(r.Header)
	for _, matches := range [...]func(*cloud) bool{
		func(c *cloud) bool { return c.isKeystone(to, r.URL.Path) },
		func(c *cloud) bool { return token != "" && c.issued(token) },
		func(c *cloud) bool { return c.lists(to) },
		func(c *cloud) bool { return c.used.Load() }, // for a service that no catalog lists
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

// holdsObjects is true where a path is an object's name, which may look like a login's.
func (c *cloud) holdsObjects(at origin, escapedPath string) bool {
	p := c.proxy.Load()
	if p == nil {
		return false
	}
	route, ok := p.Table().RouteAt(at.scheme, at.authority, escapedPath)
	return ok && route.Endpoint.HoldsObjects()
}

// loginRoot returns the root of the Keystone that a request would have check a password.
func loginRoot(method string, to origin, decodedPath string) (root string, isLogin bool) {
	call := keystone.Recognise(method, decodedPath)
	if call.Kind == keystone.NotGuarded || call.Kind == keystone.UserUpdate {
		return "", false
	}
	prefix := path.Clean("/" + decodedPath)
	for range strings.Count(call.Path, "/") {
		prefix = path.Dir(prefix)
	}
	root, err := urls.KeystoneRoot(to.String() + strings.ReplaceAll((&url.URL{Path: prefix}).EscapedPath(), "@", "%40"))
	return root, err == nil
}
