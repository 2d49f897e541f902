package pki

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/osproxy/osproxy/internal/core/config"
)

// configuredNames returns the names that the settings promise to clients.
func configuredNames(cfg *config.Config) []string {
	var names []string
	if public, err := url.Parse(cfg.PublicURL); err == nil {
		names = append(names, public.Hostname())
	}
	return normalNames(append(names, cfg.TLS.Names...))
}

// builtInNames returns what the built-in CA must sign, and what it should if it can.
// The latter are this machine's names, for a listener on every address: they may
// change at each start, as in a container, and that must not stop the proxy.
func builtInNames(cfg *config.Config) (required, guessed []string) {
	required = append([]string{"localhost", "127.0.0.1", "::1"}, configuredNames(cfg)...)
	host, _, _ := net.SplitHostPort(cfg.Listen)
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return normalNames(append(required, host)), nil
	}
	if name, err := os.Hostname(); err == nil {
		if _, err := idna.Lookup.ToASCII(name); err == nil {
			guessed = append(guessed, name)
		}
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			guessed = append(guessed, network.IP.String())
		}
	}
	return normalNames(required), normalNames(guessed)
}

// normalNames spells names as certificates do, each once.
func normalNames(names []string) []string {
	var normal []string
	for _, name := range names {
		name = strings.ToLower(strings.Trim(name, " []."))
		if address, err := netip.ParseAddr(name); err == nil {
			name = address.WithZone("").Unmap().String()
		} else if ascii, err := idna.ToASCII(name); err == nil {
			name = ascii
		}
		if name != "" && !slices.Contains(normal, name) {
			normal = append(normal, name)
		}
	}
	return normal
}

func splitNames(names []string) (domains []string, addresses []net.IP) {
	for _, name := range names {
		if address, err := netip.ParseAddr(name); err == nil {
			addresses = append(addresses, address.AsSlice())
		} else {
			domains = append(domains, name)
		}
	}
	return domains, addresses
}
