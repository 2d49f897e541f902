package config

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/redact"
	"github.com/osproxy/osproxy/internal/urls"
)

// AdminOff is the AdminListen that opens no admin port.
const AdminOff = "off"

// Loopback says whether only this machine can reach the listener.
func (c *Config) Loopback() bool {
	host, _, _ := net.SplitHostPort(c.Listen)
	return isLoopback(host)
}

// OnLoopback says whether a URL's host is one that only this machine can reach.
func OnLoopback(link string) bool { return isLoopback(hostOf(link)) }

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || addr.IsLoopback()
}

// Dialable returns the host:port at which this machine reaches one of its own listeners.
func Dialable(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if everyAddress(host) {
		host = "127.0.0.1" // Go listens on both families, whichever was named.
	}
	return net.JoinHostPort(host, port)
}

// ClientURL is what clients set OS_AUTH_URL to, given the listener's Dialable address.
func (c *Config) ClientURL(address string) string {
	if c.PublicURL != "" {
		return c.PublicURL + "/v3"
	}
	if c.TLS.Off {
		return "http://" + address + "/v3"
	}
	host, port, _ := net.SplitHostPort(address)
	if i := slices.IndexFunc(c.TLS.Names, func(name string) bool { return name[0] != '*' }); i >= 0 && !c.Loopback() {
		host = c.TLS.Names[i]
	}
	return "https://" + net.JoinHostPort(host, port) + "/v3"
}

func everyAddress(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "" || addr.IsUnspecified()
}

func (c *Config) resolveListeners() error {
	return cmp.Or(
		at("listen", normalise(&c.Listen, listenAddress)),
		at("admin_listen", normalise(&c.AdminListen, adminAddress)),
		at("public_url", normalise(&c.PublicURL, publicOrigin)),
		at("tls.names", normaliseEach(&c.TLS.Names, urls.WildcardName)),
		keyPair("tls", c.TLS.CertFile, c.TLS.KeyFile),
		c.checkTLS(),
	)
}

func listenAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err == nil && host != "" {
		host, err = urls.HostName(host)
	}
	port, portErr := urls.PortNumber(port)
	if err != nil || portErr != nil {
		return "", fmt.Errorf("%s is not HOST:PORT, such as 127.0.0.1:5443, or :5443 for every address", redact.Quote(text))
	}
	return net.JoinHostPort(host, port), nil
}

func adminAddress(text string) (string, error) {
	if on, err := parseBool(text); err == nil && !on && text != "0" {
		return AdminOff, nil
	}
	return listenAddress(text)
}

func optionalRoot(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return urls.KeystoneRoot(text)
}

func publicOrigin(text string) (string, error) {
	root, err := optionalRoot(text)
	if strings.Count(root, "/") > 2 {
		return "", fmt.Errorf("%s has a path, but the proxy must be at the root of its host", redact.Quote(text))
	}
	return root, err
}

func (c *Config) checkTLS() error {
	acme := c.TLS.ACME.Directory
	switch {
	case c.TLS.Off && !c.Loopback():
		return faultf("tls.off", "plain HTTP is only allowed on loopback, and %s is not", c.Listen)
	case c.TLS.Off && c.TLS.CertFile+c.TLS.ClientCAFile+acme != "":
		return faultf("tls.off", "cannot be used with tls.cert_file, tls.client_ca_file or tls.acme")
	case !c.TLS.Off && strings.HasPrefix(c.PublicURL, "http://"):
		return faultf("public_url", "must be https://, as the proxy serves TLS")
	case acme != "" && c.TLS.CertFile != "":
		return faultf("tls.acme.directory", "cannot be used with tls.cert_file: choose one source of certificates")
	case acme != "" && !strings.HasPrefix(strings.ToLower(acme), "https://"):
		return faultf("tls.acme.directory", "%s is not an https:// URL", redact.Quote(acme))
	}
	return nil
}

// cloudRoot reads an auth URL. It catches the shell that still has the exports of an earlier run.
func (c *Config) cloudRoot(authURL string) (string, error) {
	root, err := optionalRoot(authURL)
	if err != nil || root == "" {
		return "", err
	}
	if c.isThisProxy(root) {
		return "", fmt.Errorf("%s is this proxy itself: OS_AUTH_URL is probably the proxy's own export; pass the cloud's URL with --auth-url", redact.Quote(root))
	}
	return root, nil
}

// isThisProxy says whether a Keystone's root names one of the proxy's own listeners.
func (c *Config) isThisProxy(root string) bool {
	u, _ := url.Parse(root) // A root always parses.
	return u.Scheme+"://"+u.Host == c.PublicURL || c.answers(c.Listen, u) || c.answers(c.AdminListen, u)
}

// answers says whether a listener is what u names. It asks no DNS server.
func (c *Config) answers(listen string, u *url.URL) bool {
	bound, port, _ := net.SplitHostPort(listen)
	if port != urls.PortOf(u) {
		return false
	}
	host := u.Hostname()
	if thisMachine(host) && thisMachine(bound) || host == bound || slices.Contains(c.TLS.Names, host) {
		return true
	}
	return everyAddress(bound) && isLocal(host)
}

// thisMachine is true of the spellings that people use for one another. A
// cloud on 127.0.0.2 is another server.
func thisMachine(host string) bool {
	return everyAddress(host) || slices.Contains([]string{"localhost", "localhost.", "127.0.0.1", "::1"}, host)
}

func isLocal(host string) bool {
	if name, err := os.Hostname(); err == nil && strings.EqualFold(name, host) {
		return true
	}
	ip := net.ParseIP(host)
	addrs, _ := net.InterfaceAddrs() // Without them, only this check for a loop is less thorough.
	return ip.IsLoopback() || slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
