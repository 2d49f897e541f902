package config

import (
	"errors"
	"path/filepath"

	"github.com/osproxy/osproxy/internal/urls"
)

const followKey = "login.follow"

func (c *Config) resolveFollow() error {
	const risk = "it keeps an old secret working for all who reach the proxy"
	switch {
	case len(c.Login.Follow) == 0:
		return nil
	case !c.Loopback():
		return faultf(followKey, "%s, so it needs a loopback listener, and %s is not one: run the proxy beside the client", risk, c.Listen)
	case len(c.TrustedProxies) > 0:
		return faultf(followKey, "%s, so it cannot be used with trusted_proxies, which bring clients from other machines", risk)
	case c.Mode == Observe:
		return faultf(followKey, "cannot be used in observe mode, which changes no login")
	}
	return at(followKey, normaliseEach(&c.Login.Follow, fileName))
}

func fileName(path string) (string, error) {
	if path == "" {
		return "", errors.New("a file's name is empty")
	}
	return filepath.Clean(path), nil
}

// Serves reports whether a login at an auth URL reaches this cloud: the URL is the cloud's, or this proxy's.
func (c *Config) Serves(authURL string) bool {
	root, err := urls.KeystoneRoot(authURL)
	return err == nil && (root == c.Upstream.AuthURL || c.isThisProxy(root))
}
