package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/osproxy/osproxy/proxy/request"
)

const forwardedFor = "X-Forwarded-For"

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
	return plainAddress(peer.Addr())
}

func schemeOf(r *http.Request) string {
	if r.TLS == nil {
		return "http"
	}
	return "https"
}

func isPath(target string) bool { return strings.HasPrefix(target, "/") }

// proxyURLs finds the client and the route of a request whose OS_AUTH_URL is the proxy.
type proxyURLs struct {
	publicURL      string
	trustedProxies []netip.Prefix
	catalogs       *catalogs
	identifier     *identifier
}

// locate believes the forwarding headers only if they come from a trusted proxy.
func (u *proxyURLs) locate(d *request.Description, r *http.Request) error {
	peer := peerOf(r)
	client, scheme, host := peer, schemeOf(r), r.Host
	var hops []string
	if u.trusts(peer) {
		client, hops = u.clientBehind(peer, r.Header)
		host = cmp.Or(lastValue(r.Header, "X-Forwarded-Host"), host)
		if proto := lastValue(r.Header, "X-Forwarded-Proto"); proto == "http" || proto == "https" {
			scheme = proto
		}
	}
	d.Address = network(client)
	if !isPath(r.RequestURI) || strings.Contains(r.RequestURI, " ") {
		return badRequest("the request's target must be a path. Use the proxy as OS_AUTH_URL, not as HTTPS_PROXY.")
	}
	d.Path, _, _ = strings.Cut(r.RequestURI, "?")

	// The other headers describe this hop's URLs, which would put the wrong host in the cloud's links.
	for name := range r.Header {
		if isForwardingHeader(name) {
			delete(r.Header, name)
		}
	}
	r.Header[forwardedFor] = []string{strings.Join(append(hops, peer.String()), ", ")}

	d.ProxyURL = u.publicURL
	if d.ProxyURL == "" {
		if host == "" || !httpguts.ValidHostHeader(host) {
			return badRequest("the request needs a valid Host header.")
		}
		d.ProxyURL = scheme + "://" + host
	}
	return nil
}

// clientBehind returns the client of a trusted peer, and the hops so far. A balancer
// may write only one of the two headers and pass on the client's own of the other,
// so if they name different clients, neither is believed.
func (u *proxyURLs) clientBehind(peer netip.Addr, header http.Header) (client netip.Addr, hops []string) {
	hops, standard := values(header, forwardedFor), forwardedHops(header)
	if hops == nil {
		hops = standard
	}
	client = u.firstUntrusted(hops, peer)
	if standard != nil && u.firstUntrusted(standard, peer) != client {
		return peer, nil
	}
	return client, hops
}

// firstUntrusted walks back from the peer for as long as the hops are trusted.
func (u *proxyURLs) firstUntrusted(hops []string, peer netip.Addr) netip.Addr {
	client := peer
	for _, hop := range slices.Backward(hops) {
		address, ok := parseAddress(hop)
		if !ok || !u.trusts(client) {
			break
		}
		client = address
	}
	return client
}

// network is an address, or for IPv6 its /64, all of which one host may use.
func network(address netip.Addr) string {
	if address.Is6() && !address.IsLoopback() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

func (u *proxyURLs) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(u.trustedProxies, func(trusted netip.Prefix) bool { return trusted.Contains(address) })
}

// forwardedHops lists the hops in the Forwarded header, the client first.
func forwardedHops(header http.Header) (hops []string) {
	for _, element := range values(header, "Forwarded") {
		for pair := range strings.SplitSeq(element, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(key, "for") {
				hops = append(hops, strings.Trim(value, `"`))
			}
		}
	}
	return hops
}

func parseAddress(text string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return plainAddress(withPort.Addr()), true
	}
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return plainAddress(address), err == nil
}

func plainAddress(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

// isForwardingHeader also knows the spellings with underscores, which WSGI cannot tell apart.
func isForwardingHeader(name string) bool {
	const prefix = "X-Forwarded-"
	name = strings.ReplaceAll(name, "_", "-")
	hasPrefix := len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
	return hasPrefix || strings.EqualFold(name, "Forwarded") || strings.EqualFold(name, "X-Real-Ip")
}
