// Package catalog knows which origins the proxy may dial, which service lies
// behind each path, and how their URLs map to the proxy's and back.
package catalog

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/urls"
)

// Origin is a scheme, host and port.
type Origin struct {
	Scheme, Host, Port string
}

var (
	hostName    = regexp.MustCompile(`^[a-z0-9_][a-z0-9._-]{0,252}$`)
	versionLike = regexp.MustCompile(`v([0-9._])`)
)

func newOrigin(scheme, host, port string) (Origin, bool) {
	host = strings.ToLower(host)
	defaultPort := urls.DefaultPort(scheme)
	port, err := urls.PortNumber(cmp.Or(port, defaultPort))
	return Origin{scheme, host, port}, defaultPort != "" && err == nil && isHost(host)
}

func isHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == ""
	}
	return hostName.MatchString(host)
}

// splitURL parts an absolute URL into its origin and all that follows, untouched.
func splitURL(link string) (Origin, string, bool) {
	end := originLength([]byte(link))
	parsed, err := url.Parse(link[:end])
	if err != nil || parsed.User != nil {
		return Origin{}, "", false
	}
	origin, ok := newOrigin(parsed.Scheme, parsed.Hostname(), parsed.Port())
	return origin, link[end:], ok
}

// originLength is the length of link's leading scheme://host:port.
func originLength(link []byte) int {
	slashes := 0
	for i, c := range link {
		if c == '/' {
			slashes++
		}
		if slashes == 3 || c == '?' || c == '#' {
			return i
		}
	}
	return len(link)
}

// ID is the origin as a path segment, such as https_nova.example.com_8774.
// Clients cut URLs at anything like "v2", even mid-word, so an underscore parts such pairs.
func (o Origin) ID() string {
	return o.Scheme + "_" + versionLike.ReplaceAllString(o.Host, "v_$1") + "_" + o.Port
}

func looksLikeID(segment string) bool {
	return strings.HasPrefix(segment, "https_") || strings.HasPrefix(segment, "http_")
}

// parseID undoes ID.
func parseID(id string) (Origin, bool) {
	scheme, rest, _ := strings.Cut(id, "_")
	last := strings.LastIndexByte(rest, '_')
	if last < 0 {
		return Origin{}, false
	}
	origin, ok := newOrigin(scheme, strings.ReplaceAll(rest[:last], "v_", "v"), rest[last+1:])
	return origin, ok && origin.ID() == id
}

func (o Origin) withOtherScheme() Origin {
	if o.Scheme == "https" {
		return Origin{"http", o.Host, o.Port}
	}
	return Origin{"https", o.Host, o.Port}
}

// authority is the origin's Host header.
func (o Origin) authority() string {
	return strings.TrimSuffix(net.JoinHostPort(o.Host, o.Port), ":"+urls.DefaultPort(o.Scheme))
}

// allowedBy reports whether one of upstream.allow_hosts names the origin. urls.HostPattern has spelled each as an authority.
func (o Origin) allowedBy(patterns []string) bool {
	return o.Scheme == "https" && slices.ContainsFunc(patterns, func(pattern string) bool {
		if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
			return strings.HasSuffix(o.authority(), suffix)
		}
		return o.authority() == pattern
	})
}
