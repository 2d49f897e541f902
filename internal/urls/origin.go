package urls

import (
	"net"
	"net/url"
	"strings"
)

// Origin is a scheme, host and port in one spelling, so that == compares them.
// A host's case and trailing dot make no other host. The dot does change how
// DNS is asked, so dial a URL as it was written, and not its Origin.
type Origin struct {
	Scheme, Host, Port string
}

// OriginOf fails for a URL that is not http or https, or has no valid host and port.
func OriginOf(u *url.URL) (Origin, bool) {
	host, hostErr := HostName(u.Hostname())
	port, portErr := PortNumber(PortOf(u))
	if DefaultPort(u.Scheme) == "" || hostErr != nil || portErr != nil {
		return Origin{}, false
	}
	return Origin{u.Scheme, strings.TrimSuffix(host, "."), port}, true
}

// ParseOrigin returns the origin of what Parse can read.
func ParseOrigin(text string) (Origin, error) {
	u, err := Parse(text)
	if err != nil {
		return Origin{}, err
	}
	origin, _ := OriginOf(u) // Parse has checked it
	return origin, nil
}

// Address is host:port.
func (o Origin) Address() string { return net.JoinHostPort(o.Host, o.Port) }

// Authority is Address without the scheme's default port.
func (o Origin) Authority() string {
	return strings.TrimSuffix(o.Address(), ":"+DefaultPort(o.Scheme))
}

func (o Origin) String() string { return o.Scheme + "://" + o.Authority() }
