package intercept

import (
	"context"
	"slices"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/urls"
)

// choose returns the candidate that is intercepted, or else the first. An error is
// a refusal by the user's own proxy, which must not be asked again for this client.
func (s *Server) choose(ctx context.Context, candidates ...target) (to target, intercepted bool, refusal error) {
	i := slices.IndexFunc(candidates, s.intercepts)
	if i < 0 {
		s.openChosenClouds()
		i = slices.IndexFunc(candidates, s.intercepts)
	}
	if i < 0 && s.mayDiscover(candidates) {
		refusal = s.discovery.await(ctx, candidates)
		i = slices.IndexFunc(candidates, s.intercepts)
	}
	return candidates[max(i, 0)], i >= 0, refusal
}

// openChosenClouds is for a client that has a token, and so never logs in: only the store knows its endpoints.
func (s *Server) openChosenClouds() {
	for _, c := range s.clouds.all() {
		if c.chosen.Load() {
			_, _ = c.open() // it reports its own failure
		}
	}
}

func (s *Server) mayDiscover(candidates []target) bool {
	origin := candidates[0].origin
	return s.options.Discover && origin != urls.Origin{} && !isLinkLocal(origin.Host) && !slices.ContainsFunc(candidates, s.isRedirect)
}

func (s *Server) intercepts(to target) bool {
	return s.clouds.first(func(c *cloud) bool { return c.wants(to.origin) && !c.lacksCA(to.origin) }) != nil
}

// wants is true of Keystone's origin, and those of the catalog and upstream.allow_hosts. One with
// only object stores has no password to guard, and Terraform's state often lives there.
func (c *cloud) wants(at urls.Origin) bool {
	if c.origin == at {
		return true
	}
	p := c.proxy.Load()
	if p == nil || !p.Table().Routes(at) {
		return false
	}
	endpoints := p.Table().EndpointsAt(at)
	return len(endpoints) == 0 || slices.ContainsFunc(endpoints, func(e *catalog.Endpoint) bool {
		return !e.IsObjectStore() || isNamedByRule(e, c.server.options.Config.Limits.Rules)
	})
}

func isNamedByRule(endpoint *catalog.Endpoint, rules []config.Rule) bool {
	return slices.ContainsFunc(rules, func(rule config.Rule) bool {
		return !rule.Exempt && slices.ContainsFunc(rule.Match.Service, endpoint.Is)
	})
}

// lacksCA is true of a host that the cloud's lasting CA cannot sign, so that a client which
// trusts only that would fail. Keystone is intercepted even so: a tunnel could lock the account.
func (c *cloud) lacksCA(at urls.Origin) bool {
	if len(c.lastingCAs) == 0 || at.Scheme != "https" || c.lastingCAs.For(at.Host) != nil {
		return false
	}
	return c.origin != at && !slices.ContainsFunc(c.endpointsAt(at), func(e *catalog.Endpoint) bool { return e.Type == catalog.Identity })
}
