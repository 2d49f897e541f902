package intercept

import (
	"net/url"

	"github.com/osproxy/osproxy/internal/urls"
)

// origin is a scheme, host and port, in one spelling: lower case, and no default port.
type origin struct{ scheme, authority string }

func parseOrigin(scheme, authority string) (origin, bool) {
	u, err := urls.Parse(scheme + "://" + authority)
	if err != nil || u.Path != "" {
		return origin{}, false
	}
	return origin{u.Scheme, u.Host}, true
}

func (o origin) String() string { return o.scheme + "://" + o.authority }

func (o origin) url() *url.URL { return &url.URL{Scheme: o.scheme, Host: o.authority} }
