package config

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// Reloaded returns what a process that runs with c may take from next, and the
// keys that changed but keep their old values until a restart.
func (c *Config) Reloaded(next *Config) (merged *Config, pending []string) {
	taken := *next
	old := c.keys()
	for i, k := range taken.keys() {
		if c.needsRestart(k.name, next) && !reflect.DeepEqual(k.field.Interface(), old[i].field.Interface()) {
			k.field.Set(old[i].field)
			pending = append(pending, k.name)
		}
	}
	return &taken, pending
}

// needsRestart also defers the keys that only make sense beside one that must wait.
func (c *Config) needsRestart(name string, next *Config) bool {
	section, _, _ := strings.Cut(name, ".")
	switch {
	case name == "log.format" || name == "upstream.idle_timeout":
		return true
	case name == "upstream.interfaces" && next.Loopback() != c.Loopback():
		return true // Its default would open internal endpoints to the listener still in use.
	case name == followKey && !c.Loopback():
		return true // It needs the loopback listener that is not in use yet.
	case section == "upstream":
		return next.Upstream.AuthURL != c.Upstream.AuthURL // The new cloud's CA would cut off the old one.
	case name == "public_url":
		return next.Listen != c.Listen || next.TLS.Off != c.TLS.Off || c.lacksCertificate(next.PublicURL)
	}
	return !slices.Contains([]string{"mode", "trusted_proxies", "fixes", "limits", "lockout", "login", "log"}, section)
}

// lacksCertificate says whether the certificate that the proxy issued or ordered at its start leaves out a URL's host.
func (c *Config) lacksCertificate(publicURL string) bool {
	if publicURL == "" || c.TLS.Off || c.TLS.CertFile != "" {
		return false
	}
	host := hostOf(publicURL)
	return host != hostOf(c.PublicURL) && host != "localhost" && host != "127.0.0.1" && !slices.Contains(c.TLS.Names, host)
}

func hostOf(origin string) string {
	u, err := url.Parse(origin)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
