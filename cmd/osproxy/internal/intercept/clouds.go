package intercept

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/osproxy/osproxy/internal/urls"
)

const maxClouds = 1000

// Cloud is a cloud that the user has named.
type Cloud struct {
	// AuthURL is empty to give the Trust of the clouds that are discovered.
	AuthURL string
	Trust   Trust
	// Chosen marks a cloud that the command is expected to use. The endpoints that
	// earlier runs have seen for it are intercepted even before a login.
	Chosen bool
	// Redirect asks for a listener that rewrites URLs, for clients that will not use HTTPS_PROXY.
	Redirect bool
}

// Add makes a cloud known, or adds to its trust. For a redirect it returns the
// URL that takes the place of Keystone's root.
func (s *Server) Add(named Cloud) (redirectURL string, err error) {
	if named.AuthURL == "" {
		s.clouds.addDefaultTrust(named.Trust)
		return "", nil
	}
	root, err := urls.KeystoneRoot(named.AuthURL)
	if err != nil {
		return "", err
	}
	var c *cloud
	if named.Redirect {
		c, err = s.redirectFor(root, named.Chosen)
	} else {
		c, err = s.clouds.add(s.newCloud(root, true))
	}
	if err != nil {
		return "", err
	}
	if named.Chosen {
		c.chosen.Store(true)
	}
	s.warnOfEarlierTunnels()
	return c.redirectURL, c.addTrust(named.Trust)
}

// addDiscovered returns the cloud with that root, which it makes if there is none.
func (s *Server) addDiscovered(root string, trust Trust) (*cloud, error) {
	candidate := s.newCloud(root, false)
	candidate.trust = trust.with(s.clouds.defaultTrust())
	c, err := s.clouds.add(candidate)
	if c == candidate {
		s.warnOfEarlierTunnels()
	}
	return c, err
}

// cloudSet is the clouds that are intercepted. Reading it takes no lock.
type cloudSet struct {
	// ordered has the named clouds first, so that a discovered one never takes their origins.
	ordered atomic.Pointer[[]*cloud]

	mu    sync.Mutex
	trust Trust
}

func (set *cloudSet) all() []*cloud {
	if ordered := set.ordered.Load(); ordered != nil {
		return *ordered
	}
	return nil
}

// add returns the cloud that has the candidate's root already, or else the candidate.
func (set *cloudSet) add(candidate *cloud) (*cloud, error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	all := set.all()
	if known := set.first(func(c *cloud) bool { return c.root == candidate.root }); known != nil {
		return known, nil
	}
	if len(all) >= maxClouds {
		return nil, fmt.Errorf("one run can serve at most %d clouds", maxClouds)
	}
	place := len(all)
	for candidate.named && place > 0 && !all[place-1].named {
		place--
	}
	set.ordered.Store(new(slices.Insert(slices.Clone(all), place, candidate)))
	return candidate, nil
}

func (set *cloudSet) first(matches func(*cloud) bool) *cloud {
	all := set.all()
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

// listing returns the first cloud that lists an origin, or nil.
func (set *cloudSet) listing(at origin) *cloud {
	return set.first(func(c *cloud) bool { return c.lists(at) })
}

func (set *cloudSet) addDefaultTrust(more Trust) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.trust = set.trust.with(more)
}

func (set *cloudSet) defaultTrust() Trust {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.trust
}
