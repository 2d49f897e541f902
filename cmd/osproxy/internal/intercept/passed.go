package intercept

import (
	"slices"

	"github.com/osproxy/osproxy/internal/urls"
)

// notePassed records that traffic for one of the candidates was passed on unread.
func (s *Server) notePassed(candidates ...target) {
	for _, to := range candidates {
		s.passed.Set(to.origin, struct{}{})
		if c := s.clouds.first(func(c *cloud) bool { return c.wants(to.origin) && c.lacksCA(to.origin) }); c != nil {
			s.Warn("the CA from osproxy ca does not cover every host of " + c.root + ", so the others are not paced: " +
				"add what `osproxy ca " + c.root + "` prints now to the same file")
		}
	}
}

// warnOfEarlierTunnels is called whenever more origins have become a cloud's.
func (s *Server) warnOfEarlierTunnels() {
	for origin := range s.passed.All {
		if s.intercepts(target{origin: origin}) {
			s.Warn(origin.String() + " belongs to a cloud, but the command connected to it before that was known: " +
				"those connections were neither guarded nor paced")
		}
	}
}

// warnOfUndecidedOrigins names those that were tunnelled for want of an answer.
func (s *Server) warnOfUndecidedOrigins() {
	for origin := range s.passed.All {
		if s.discovery.isUndecided(origin) && !s.isInCatalog(origin) && !s.intercepts(target{origin: origin}) {
			s.Warn(origin.String() + " did not say whether it is a Keystone, so no login to it was guarded: if it is one, name it with --auth-url")
		}
	}
}

// TunnelledCatalogOrigins lists the origins of the clouds' catalogs whose traffic was passed on unread, and so not paced.
func (s *Server) TunnelledCatalogOrigins() (origins []string) {
	for origin := range s.passed.All {
		if s.isInCatalog(origin) {
			origins = append(origins, origin.String())
		}
	}
	slices.Sort(origins)
	return origins
}

func (s *Server) isInCatalog(origin urls.Origin) bool {
	return s.clouds.first(func(c *cloud) bool { return c.lists(origin) }) != nil
}
