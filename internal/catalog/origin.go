// Package catalog knows which origins the proxy may dial, which service lies
// behind each path, and how their URLs map to the proxy's and back.
package catalog

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/urls"
)

var versionLike = regexp.MustCompile(`v([0-9._])`)

// place is an origin, and the spelling under which it is dialled.
type place struct {
	urls.Origin
	// ID is a path segment, such as https_nova.example.com_8774. It is stored.
	ID string
	// Authority is the Host header. Like ID, it keeps a host's trailing dot.
	Authority string
}

func locate(u *url.URL) (place, bool) {
	origin, ok := urls.OriginOf(u)
	spelt := origin
	if strings.HasSuffix(u.Hostname(), ".") {
		spelt.Host += "."
	}
	return place{origin, originID(spelt.Scheme, spelt.Host, spelt.Port), spelt.Authority()}, ok
}

// splitURL parts an absolute URL into its origin and all that follows, untouched.
func splitURL(link string) (place, string, bool) {
	end := originLength([]byte(link))
	parsed, err := url.Parse(link[:end])
	if err != nil || parsed.User != nil {
		return place{}, "", false
	}
	at, ok := locate(parsed)
	return at, link[end:], ok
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

// originID parts pairs like "v2" with an underscore, since clients cut URLs at them, even mid-word.
func originID(scheme, host, port string) string {
	return scheme + "_" + versionLike.ReplaceAllString(host, "v_$1") + "_" + port
}

func looksLikeID(segment string) bool {
	return strings.HasPrefix(segment, "https_") || strings.HasPrefix(segment, "http_")
}

// parseID undoes originID.
func parseID(id string) (place, bool) {
	scheme, rest, _ := strings.Cut(id, "_")
	last := strings.LastIndexByte(rest, '_')
	if last < 0 {
		return place{}, false
	}
	host := strings.ToLower(strings.ReplaceAll(rest[:last], "v_", "v"))
	at, ok := locate(&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, rest[last+1:])})
	return at, ok && originID(scheme, host, at.Port) == id
}

// withOtherScheme keeps the port.
func (p place) withOtherScheme() place {
	other := url.URL{Scheme: "https", Host: net.JoinHostPort((&url.URL{Host: p.Authority}).Hostname(), p.Port)}
	if p.Scheme == "https" {
		other.Scheme = "http"
	}
	at, _ := locate(&other) // p is valid
	return at
}

// isAllowed reports whether one of upstream.allow_hosts names the origin. urls.HostPattern has spelled each as an authority.
func isAllowed(origin urls.Origin, patterns []string) bool {
	return origin.Scheme == "https" && slices.ContainsFunc(patterns, func(pattern string) bool {
		if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
			return strings.HasSuffix(origin.Authority(), suffix)
		}
		return origin.Authority() == pattern
	})
}
