package launch

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/urls"
)

// Adopt makes cloud the client of cfg's upstream: what the client would have used
// to reach it, the proxy now needs.
//
// It refuses a cloud that seems to be another, whose password would leak and
// count as a failure, unless the user named the upstream on this very command line.
func Adopt(cfg *config.Config, cloud clouds.Cloud, named bool) error {
	same := sameKeystone(cloud.AuthURL, cfg.Upstream.AuthURL)
	if !same && !named && cloud.AuthURL != "" && !isProxy(cloud.AuthURL, cfg) {
		theirs, _ := urls.KeystoneRoot(cloud.AuthURL)
		return fmt.Errorf("the credentials in OS_CLOUD or OS_* are for %q, but the config's cloud is %s: if these are one cloud, confirm it with --auth-url", theirs, cfg.Upstream.AuthURL)
	}
	if up := &cfg.Upstream; same || cloud.AuthURL == "" {
		up.CAFile = cmp.Or(up.CAFile, cloud.CACert)
		if up.CertFile == "" {
			up.CertFile, up.KeyFile = cloud.Cert, cloud.Key
		}
	}
	return nil
}

func sameKeystone(a, b string) bool {
	rootA, errA := urls.KeystoneRoot(a)
	rootB, errB := urls.KeystoneRoot(b)
	return errA == nil && errB == nil && rootA == rootB
}

// isProxy recognises the exports of another osproxy: on this machine with no path, or at public_url.
func isProxy(authURL string, cfg *config.Config) bool {
	root, _ := urls.KeystoneRoot(authURL)
	u, err := url.Parse(root)
	return err == nil && root != "" && (root == cfg.PublicURL || u.Path == "" && net.ParseIP(u.Hostname()).IsLoopback())
}

// Getenv is getenv as the command sees it: --os-cloud among its arguments beats OS_CLOUD.
func Getenv(getenv func(string) string, args []string) func(string) string {
	cloud := getenv("OS_CLOUD")
	for i, arg := range args {
		if name, ok := strings.CutPrefix(arg, "--os-cloud="); ok {
			cloud = name
		} else if arg == "--os-cloud" && i+1 < len(args) {
			cloud = args[i+1]
		}
	}
	return func(name string) string {
		if name == "OS_CLOUD" {
			return cloud
		}
		return getenv(name)
	}
}
