package intercept

import (
	"errors"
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
		return "", s.clouds.addDefaultTrust(named.Trust)
	}
	root, err := urls.KeystoneRoot(named.AuthURL)
	if err != nil {
		return "", err
	}
	var c *cloud
	if named.Redirect {
		c, err = s.redirectFor(root, named.Chosen)
	} else {
		c, err = s.cloudAt(root, named.Trust)
	}
	if err != nil {
		return "", err
	}
	s.clouds.markNamed(c)
	if named.Chosen {
		c.chosen.Store(true)
	}
	return c.redirectURL, c.addTrust(named.Trust)
}

// addDiscovered is cloudAt for a Keystone that no setting has named.
func (s *Server) addDiscovered(root string, trust Trust) (*cloud, error) {
	return s.cloudAt(root, trust.with(s.clouds.defaultTrust()))
}

// cloudAt returns the cloud with that root. If there is none, it makes one with that trust.
func (s *Server) cloudAt(root string, trust Trust) (*cloud, error) {
	candidate := s.newCloud(root)
	candidate.trust = trust
	c, err := s.clouds.add(candidate)
	if c == candidate {
		s.closeTunnelsToKeystones()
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

// add returns the cloud that has the candidate's Keystone already, or else the candidate.
func (set *cloudSet) add(candidate *cloud) (*cloud, error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	all := set.all()
	if known := set.first(func(c *cloud) bool { return c.name == candidate.name }); known != nil {
		return known, nil
	}
	if len(all) >= maxClouds {
		return nil, fmt.Errorf("one run can serve at most %d clouds", maxClouds)
	}
	set.ordered.Store(new(append(slices.Clone(all), candidate)))
	return candidate, nil
}

func (set *cloudSet) markNamed(c *cloud) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if c.named.Swap(true) {
		return
	}
	var named, discovered []*cloud
	for _, c := range set.all() {
		if c.named.Load() {
			named = append(named, c)
		} else {
			discovered = append(discovered, c)
		}
	}
	set.ordered.Store(new(append(named, discovered...)))
}

func (set *cloudSet) first(matches func(*cloud) bool) *cloud {
	all := set.all()
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

// addDefaultTrust also reaches the clouds that have been discovered already.
func (set *cloudSet) addDefaultTrust(more Trust) (err error) {
	set.mu.Lock()
	set.trust = set.trust.with(more)
	set.mu.Unlock()
	for _, c := range set.all() {
		if !c.named.Load() {
			err = errors.Join(err, c.addTrust(more))
		}
	}
	return err
}

func (set *cloudSet) defaultTrust() Trust {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.trust
}
