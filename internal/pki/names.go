package pki

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/osproxy/osproxy/internal/config"
)

// configuredNames returns the names that the settings promise to clients.
func configuredNames(cfg *config.Config) []string {
	var names []string
	if public, err := url.Parse(cfg.PublicURL); err == nil {
		names = append(names, public.Hostname())
	}
	return normalNames(append(names, cfg.TLS.Names...))
}

// requiredNames returns what the built-in CA must be able to sign.
func requiredNames(cfg *config.Config) []string {
	return normalNames(append([]string{"localhost", "127.0.0.1", "::1", listenHost(cfg)}, configuredNames(cfg)...))
}

// listenHost is empty for a listener on every address.
func listenHost(cfg *config.Config) string {
	host, _, _ := net.SplitHostPort(cfg.Listen)
	if net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return host
}

// machineNames returns this machine's names, for a listener on every address. They are
// not required: they may change at each start, as in a container. An error means that some are missing.
func machineNames(cfg *config.Config) ([]string, error) {
	if listenHost(cfg) != "" {
		return nil, nil
	}
	var names []string
	host, hostErr := os.Hostname()
	if _, err := idna.Lookup.ToASCII(host); err == nil {
		names = append(names, host)
	}
	addresses, addressErr := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	if err := errors.Join(hostErr, addressErr); err != nil {
		return normalNames(names), fmt.Errorf("cannot list this machine's names and addresses (%w): under systemd, add AF_NETLINK to RestrictAddressFamilies", err)
	}
	return normalNames(names), nil
}

// namesForNewCA fails if the names that clients will use are unknown, since a CA cannot gain any later.
func namesForNewCA(cfg *config.Config) ([]string, error) {
	machine, err := machineNames(cfg)
	if err != nil && len(configuredNames(cfg)) == 0 {
		return nil, fmt.Errorf("making the built-in CA: %w, or give the proxy's names with --tls-name", err)
	}
	return normalNames(append(requiredNames(cfg), machine...)), nil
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
