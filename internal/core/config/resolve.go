package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/core/redact"
	"github.com/osproxy/osproxy/internal/core/urls"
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
		at("mode", choose(&c.Mode, Enforce, Observe)),
		at("fixes", chooseEach(&c.Fixes, DeleteInUse, PortOrder, Kubeconfig)),
		at("lockout.threshold", between(c.Lockout.Threshold, 3, 100)),
		at("lockout.duration", between(c.Lockout.Duration, time.Second, year)),
		at("lockout.forget_after", between(c.Lockout.ForgetAfter, 0, year)),
		at("login.reuse", between(c.Login.Reuse, 0, 24*time.Hour)),
		at("log.level", choose(&c.Log.Level, "debug", "info", "warn", "error")),
		at("log.format", choose(&c.Log.Format, "text", "json")),
		c.resolvePaths(getenv),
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
	if len(up.Interfaces) == 0 {
		up.Interfaces = []string{"public"}
		if c.Loopback() {
			up.Interfaces = []string{"public", "internal", "admin"}
		}
	}
	return cmp.Or(
		at("upstream.auth_url", c.resolveAuthURL()),
		at("upstream.allow_hosts", normaliseEach(&up.AllowHosts, urls.HostPattern)),
		at("upstream.interfaces", normaliseEach(&up.Interfaces, interfaceName)),
		at("upstream.bypass", normaliseEach(&up.Bypass, word)),
		at("upstream.idle_timeout", between(up.IdleTimeout, time.Millisecond, year)),
		keyPair("upstream", up.CertFile, up.KeyFile),
	)
}

func (c *Config) resolveAuthURL() error {
	if c.Upstream.AuthURL == "" {
		return nil
	}
	return cmp.Or(normalise(&c.Upstream.AuthURL, urls.KeystoneRoot), c.refuseLoop())
}

// interfaceName also takes the v2.0 spellings, such as publicURL.
func interfaceName(name string) (string, error) {
	name = strings.TrimSuffix(strings.ToLower(name), "url")
	err := choose(&name, "public", "internal", "admin")
	return name, err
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

// keyPair allows a certificate file alone, as that may hold the key too.
func keyPair(section, cert, key string) error {
	if key != "" && cert == "" {
		return faultf(section+".key_file", "needs its certificate in %s.cert_file", section)
	}
	return nil
}

func between[T int | time.Duration](value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%v is out of range: it must be from %v to %v", value, least, most)
	}
	return nil
}

// choose sets value to the choice that it spells, in whatever case.
func choose[T ~string](value *T, choices ...T) error {
	spelled := strings.ReplaceAll(squeeze(string(*value)), "_", "-")
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(spelled, names[i]) {
			*value = choice
			return nil
		}
	}
	return fmt.Errorf("%s is not one of %s", redact.Quote(string(*value)), strings.Join(names, ", "))
}

func chooseEach[T ~string](list *[]T, choices ...T) error {
	return normaliseEach(list, func(item T) (T, error) {
		err := choose(&item, choices...)
		return item, err
	})
}

func normalise(value *string, clean func(string) (string, error)) error {
	cleaned, err := clean(*value)
	if err == nil {
		*value = cleaned
	}
	return err
}

// normaliseEach cleans each item and drops repeats, in a new list: copies of a Config share the old one.
func normaliseEach[T ~string](list *[]T, clean func(T) (T, error)) error {
	var cleaned []T
	seen := map[T]bool{}
	for _, item := range *list {
		item, err := clean(item)
		if err != nil {
			return err
		}
		if !seen[item] {
			seen[item] = true
			cleaned = append(cleaned, item)
		}
	}
	*list = slices.Clip(cleaned)
	return nil
}

// word is a service's type or name. Two in one item would silently match nothing.
func word(name string) (string, error) {
	if name == "" || strings.Contains(name, ",") {
		return "", fmt.Errorf("%s is not one name: write a list as [a, b]", redact.Quote(name))
	}
	return strings.ToLower(name), nil
}
