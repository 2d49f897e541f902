// Package urls reads URLs and host names as people write them.
package urls

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/osproxy/osproxy/internal/redact"
)

var (
	versionSuffix = regexp.MustCompile(`(?i)(/+v(3(\.\d+)?|2(\.0)?)(/+auth/+tokens|/+tokens)?)*/*$`)
	dnsName       = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*\.?$`)
)

// KeystoneRoot brings every spelling of an auth URL to the form of Upstream.AuthURL.
func KeystoneRoot(authURL string) (string, error) {
	u, err := Parse(authURL)
	if err != nil {
		return "", err
	}
	return u.Scheme + "://" + u.Host + versionSuffix.ReplaceAllString(u.EscapedPath(), ""), nil
}

// KeystoneName is the same for every root of one Keystone: it has no dot after the host.
func KeystoneName(root string) string {
	u, err := Parse(root)
	if err != nil {
		return root
	}
	origin, _ := OriginOf(u) // Parse has checked it
	return origin.String() + u.EscapedPath()
}

// SameKeystone says whether two auth URLs are spellings of one.
func SameKeystone(a, b string) bool {
	rootA, errA := KeystoneRoot(a)
	rootB, errB := KeystoneRoot(b)
	return errA == nil && errB == nil && KeystoneName(rootA) == KeystoneName(rootB)
}

// Parse reads a web address, which is HTTPS unless it says otherwise. The
// result has a lower-case host and no default port.
func Parse(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") {
		return nil, errors.New("the URL must not contain a user name or password")
	}
	if strings.ContainsAny(text, "?#") {
		return nil, errors.New("the URL must not have a query or a fragment")
	}
	full := text
	if !strings.Contains(text, "//") {
		full = "https://" + text
	}
	bad := fmt.Errorf("%s is not a URL such as https://cloud.example.com:5000", redact.Quote(text))
	u, err := url.Parse(full)
	if err != nil || DefaultPort(u.Scheme) == "" || strings.HasSuffix(u.Host, ":") || len(strings.Fields(text)) != 1 {
		return nil, bad
	}
	host, err := HostName(u.Hostname())
	if err != nil {
		return nil, bad
	}
	port, err := PortNumber(PortOf(u))
	if err != nil || port == "0" {
		return nil, bad
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, port), ":"+DefaultPort(u.Scheme))
	return u, nil
}

// DefaultPort is empty for a scheme other than http and https.
func DefaultPort(scheme string) string {
	switch scheme {
	case "https":
		return "443"
	case "http":
		return "80"
	}
	return ""
}

// PortOf is a URL's port, or its scheme's default.
func PortOf(u *url.URL) string { return cmp.Or(u.Port(), DefaultPort(u.Scheme)) }

// PortNumber returns a port in its plain decimal spelling.
func PortNumber(text string) (string, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	return strconv.FormatUint(port, 10), err
}

// HostName returns a DNS name in lower case, or an address with no brackets.
func HostName(text string) (string, error) {
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil && addr.Zone() == "" {
		return addr.String(), nil
	}
	name := strings.ToLower(text)
	if len(name) > 253 || !dnsName.MatchString(name) {
		return "", fmt.Errorf("%s is not a host name or an address", redact.Quote(text))
	}
	return name, nil
}

// WildcardName is HostName, or *. and a DNS name.
func WildcardName(text string) (string, error) {
	if domain, ok := strings.CutPrefix(strings.ToLower(text), "*."); ok && dnsName.MatchString(domain) {
		return "*." + domain, nil
	}
	return HostName(text)
}

// HostPattern reads an item of upstream.allow_hosts.
func HostPattern(text string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "https://"), "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = address, "443"
	}
	host, hostErr := WildcardName(host)
	port, portErr := PortNumber(port)
	if hostErr != nil || portErr != nil {
		return "", fmt.Errorf("%s is not host, host:port or *.domain", redact.Quote(text))
	}
	return strings.TrimSuffix(net.JoinHostPort(strings.TrimSuffix(host, "."), port), ":443"), nil
}
