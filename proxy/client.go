package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const forwardedFor = "X-Forwarded-For"

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
	return peer.Addr().Unmap().WithZone("")
}

// locateClient finds the client's address and its name for the proxy. Only a
// trusted proxy's word on either is taken, or passed on.
func (x *exchange) locateClient() error {
	header, peer := x.r.Header, peerOf(x.r)
	client, scheme, host := peer, "https", x.r.Host
	if x.r.TLS == nil {
		scheme = "http"
	}
	var chain []string
	if x.trusts(peer) {
		chain = forwardedChain(header)
		for _, hop := range slices.Backward(chain) {
			address, ok := parseAddress(hop)
			if !ok || !x.trusts(client) {
				break
			}
			client = address
		}
		host = cmp.Or(lastValue(header, "X-Forwarded-Host"), host)
		if proto := lastValue(header, "X-Forwarded-Proto"); proto == "http" || proto == "https" {
			scheme = proto
		}
	}
	// The rest describe this hop's URLs, which would put the wrong host in the cloud's links.
	for name := range header {
		if isForwardingHeader(name) {
			delete(header, name)
		}
	}
	peerText := peer.String()
	header[forwardedFor] = []string{strings.Join(append(chain, peerText), ", ")}
	if x.Address = peerText; client != peer || client.Is6() {
		x.Address = network(client)
	}
	if x.base = x.PublicURL; x.base == "" {
		if host == "" || !httpguts.ValidHostHeader(host) {
			return badRequest("the request needs a valid Host header.")
		}
		x.base = scheme + "://" + host
	}
	return nil
}

// network is an address, or for IPv6 its /64, all of which one host may use.
func network(address netip.Addr) string {
	if address.Is6() && !address.IsLoopback() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}

func (x *exchange) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(x.TrustedProxies, func(trusted netip.Prefix) bool { return trusted.Contains(address) })
}

// forwardedChain lists the hops so far, the client first.
func forwardedChain(header http.Header) (chain []string) {
	chain = values(header, forwardedFor)
	if chain != nil {
		return chain
	}
	for _, element := range values(header, "Forwarded") {
		for pair := range strings.SplitSeq(element, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(key, "for") {
				chain = append(chain, strings.Trim(value, `"`))
			}
		}
	}
	return chain
}

func parseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if withPort, portErr := netip.ParseAddrPort(text); portErr == nil {
		address, err = withPort.Addr(), nil
	}
	return address.Unmap().WithZone(""), err == nil
}

// isForwardingHeader also knows the spellings with underscores, which WSGI cannot tell apart.
func isForwardingHeader(name string) bool {
	if len(name) < len("Forwarded") || name[0] != 'F' && name[2]|0x20 != 'f' && name[2]|0x20 != 'r' {
		return false
	}
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return name == "forwarded" || name == "x-real-ip" || strings.HasPrefix(name, "x-forwarded-")
}

// values splits a header that is a comma-separated list.
func values(header http.Header, name string) (list []string) {
	for _, line := range header[name] {
		for value := range strings.SplitSeq(line, ",") {
			list = append(list, strings.TrimSpace(value))
		}
	}
	return list
}

func lastValue(header http.Header, name string) string {
	if list := values(header, name); len(list) > 0 {
		return list[len(list)-1]
	}
	return ""
}

// dropHopHeaders removes what concerns one connection only.
func dropHopHeaders(header http.Header) {
	for _, name := range values(header, "Connection") {
		header.Del(name)
	}
	for name := range header {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Upgrade":
			delete(header, name)
		}
	}
}
