package intercept

import (
	"context"
	"net"
	"net/url"

	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
)

// target is what a client wants to reach, and how it would have got there.
type target struct {
	// origin is zero for a host that is not valid, which only the dialler may judge.
	origin urls.Origin
	// url has the scheme, and the host as the client wrote it.
	url       url.URL
	variables transport.ProxyVariables
	// address is set if the client connects to another host than the one that it names in TLS.
	address string
}

func newTarget(scheme, authority string, variables transport.ProxyVariables) target {
	t := target{url: url.URL{Scheme: scheme, Host: authority}, variables: variables}
	t.origin, _ = urls.OriginOf(&t.url)
	return t
}

// connectTargets are what a CONNECT may mean, the likelier first: some clients tunnel plain HTTP too.
func connectTargets(address string, variables transport.ProxyVariables) []target {
	return []target{newTarget("https", address, variables), newTarget("http", address, variables)}
}

// named returns the target that a client means, if it gives a server name in TLS.
func (t target) named(serverName string) (_ target, isOther bool) {
	other := newTarget("https", net.JoinHostPort(serverName, t.origin.Port), t.variables)
	other.address = t.url.Host
	return other, other.origin != urls.Origin{} && other.origin != t.origin
}

// base is scheme://host, with no default port.
func (t target) base() string {
	root, _ := urls.KeystoneRoot(t.url.String()) // only a valid origin is asked for its base
	return root
}

func (t target) dialOptions() transport.DialOptions {
	return transport.DialOptions{Variables: t.variables, Origin: t.origin, Address: t.address}
}

// dialContext makes the connections for a request go the way that the client's would have.
func (t target) dialContext(ctx context.Context) context.Context {
	return transport.WithDialOptions(ctx, t.dialOptions())
}
