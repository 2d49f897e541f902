package config

import (
	"cmp"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/textfile"
	"github.com/osproxy/osproxy/internal/urls"
)

// Resolve normalises, fills in and validates a Config made in code from Default.
func (c *Config) Resolve() error { return c.resolve(os.Getenv) }

// resolve takes its steps in order, and reports the first fault.
func (c *Config) resolve(getenv func(string) string) error {
	return cmp.Or(
		c.resolveListeners(),
		c.resolveUpstream(),
		c.resolveStore(),
		c.Limits.resolve(),
		at("mode", normalise(&c.Mode, oneOf(Choices("mode")...))),
		at("fixes", normaliseEach(&c.Fixes, oneOf(Choices("fix")...))),
		at("lockout.threshold", between(c.Lockout.Threshold, 3, 100)),
		at("lockout.duration", between(c.Lockout.Duration, time.Second, year)),
		at("lockout.forget_after", between(c.Lockout.ForgetAfter, 0, year)),
		at("login.reuse", between(c.Login.Reuse, 0, 24*time.Hour)),
		at("log.level", normalise(&c.Log.Level, oneOf(Choices("log-level")...))),
		at("log.format", normalise(&c.Log.Format, oneOf(Choices("log-format")...))),
		c.resolvePaths(getenv),
		c.resolveFollow(),
	)
}

const year = 365 * 24 * time.Hour

// SlogLevel is Level as log/slog knows it.
func (l Log) SlogLevel() slog.Level {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.Level)) // Resolve admits only slog's own names.
	return level
}

func (c *Config) resolveUpstream() error {
	up := &c.Upstream
	up.version = cmp.Or(up.version, clouds.Version(up.AuthURL))
	if len(up.Interfaces) == 0 {
		up.Interfaces = []string{"public"}
		if c.Loopback() {
			up.Interfaces = []string{"public", "internal", "admin"}
		}
	}
	return cmp.Or(
		at("upstream.auth_url", normalise(&up.AuthURL, c.cloudRoot)),
		at("upstream.allow_hosts", normaliseEach(&up.AllowHosts, urls.HostPattern)),
		at("upstream.interfaces", normaliseEach(&up.Interfaces, interfaceName)),
		at("upstream.bypass", normaliseEach(&up.Bypass, serviceName)),
		at("upstream.idle_timeout", between(up.IdleTimeout, time.Millisecond, year)),
		keyPair("upstream", up.CertFile, up.KeyFile),
	)
}

// interfaceName also takes the v2.0 spellings, such as publicURL.
func interfaceName(name string) (string, error) {
	return oneOf("public", "internal", "admin")(strings.TrimSuffix(strings.ToLower(name), "url"))
}

// resolveStore never repeats the URL: a password may be anywhere in a broken one.
func (c *Config) resolveStore() error {
	if c.Store == "" {
		return nil
	}
	u, err := url.Parse(c.Store)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || strings.Contains(u.Path+u.Fragment, "@") {
		return faultf("store", "expected redis://HOST:PORT or rediss://HOST:PORT; percent-encode a password in it, or use store_password_file")
	}
	c.Store = u.Scheme + c.Store[len(u.Scheme):]
	return nil
}

// keyPair allows a certificate file alone, as that may contain the key too.
func keyPair(section, cert, key string) error {
	if key != "" && cert == "" {
		return faultf(section+".key_file", "needs its certificate in %s.cert_file", section)
	}
	return nil
}

// resolvePaths makes every path absolute, as clients are handed them in other folders.
func (c *Config) resolvePaths(getenv func(string) string) error {
	for _, base := range []string{getenv("XDG_STATE_HOME"), getenv("LOCALAPPDATA"), textfile.ExpandHome("~/.local/state", getenv)} {
		if filepath.IsAbs(base) {
			c.StateDir = cmp.Or(c.StateDir, filepath.Join(base, "osproxy"))
		}
	}
	if c.StateDir == "" {
		return faultf("state_dir", "there is no home folder to keep state in: pass --state-dir")
	}
	// Without a working folder, only a relative path is at fault: opening it will say so.
	dir, _ := filepath.Abs(".")
	c.anchorPaths(dir, getenv)
	return nil
}

// anchorPaths makes relative paths start at dir.
func (c *Config) anchorPaths(dir string, getenv func(string) string) {
	for _, k := range c.keys() {
		if strings.HasSuffix(k.name, "_file") || strings.HasSuffix(k.name, "_dir") {
			k.field.SetString(textfile.Locate(k.field.String(), dir, getenv))
		}
	}
	c.Login.Follow = slices.Clone(c.Login.Follow) // Copies of a Config share the list.
	for i, path := range c.Login.Follow {
		c.Login.Follow[i] = textfile.Locate(path, dir, getenv)
	}
}
