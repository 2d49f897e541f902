package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/urls"
)

// ErrNoCloud says that nothing names a cloud.
var ErrNoCloud = errors.New("no cloud to proxy: pass --auth-url, or set OS_CLOUD or OS_AUTH_URL")

// resolveWithCloud first fills in what the OpenStack clients' own settings already say.
func (d *draft) resolveWithCloud() error {
	up := &d.Upstream
	cloud, err := clouds.Current(d.getenv)
	switch {
	case up.AuthURL != "":
		// OS_CLOUD may well name another cloud, this proxy, or nothing that exists.
		if err != nil || cloud.AuthURL != "" && !urls.SameKeystone(cloud.AuthURL, up.AuthURL) {
			cloud = clouds.Cloud{CACert: strings.TrimSpace(d.getenv("OS_CACERT"))}
		}
	case err != nil:
		return err
	case cloud.AuthURL == "":
		return ErrNoCloud
	default:
		up.AuthURL, d.origins["upstream.auth_url"] = cloud.AuthURL, "OS_AUTH_URL"
		if cloud.Name != "" {
			d.origins["upstream.auth_url"] = fmt.Sprintf("auth_url of the cloud %q", cloud.Name)
		}
	}
	if !d.Loopback() {
		cloud.Cert = "" // It can stand for a login, so it is not lent to other machines unasked.
	}
	up.fillFiles(cloud)
	return d.resolve(d.getenv)
}

// fillFiles takes the files that a client would have used, where the settings name none.
func (up *Upstream) fillFiles(cloud clouds.Cloud) {
	up.CAFile = cmp.Or(up.CAFile, cloud.CACert)
	if up.CertFile == "" && cloud.Cert != "" {
		up.CertFile, up.KeyFile = cloud.Cert, cloud.Key
	}
}

// ForCloud returns a copy of c for one cloud, with its auth URL, CA and client
// certificate. The files that c names win, unless c names them for another cloud.
func (c *Config) ForCloud(cloud clouds.Cloud) (*Config, error) {
	root, err := urls.KeystoneRoot(cloud.AuthURL)
	if err != nil {
		return nil, err
	}
	derived := *c
	up := &derived.Upstream
	if up.AuthURL != "" && up.AuthURL != root {
		up.CAFile, up.CertFile, up.KeyFile = cmp.Or(cloud.CACert, up.CAFile), "", ""
	}
	up.AuthURL = root
	up.fillFiles(cloud)
	if err := derived.Resolve(); err != nil {
		return nil, err
	}
	return &derived, nil
}

// IsAnotherCloud reports whether credentials for authURL belong neither to this cloud nor to a proxy for it.
func (c *Config) IsAnotherCloud(authURL string) bool {
	if authURL == "" || urls.SameKeystone(authURL, c.Upstream.AuthURL) || urls.SameKeystone(authURL, c.PublicURL) {
		return false
	}
	root, _ := urls.KeystoneRoot(authURL)
	// A proxy's exports name this machine, with no path.
	return !OnLoopback(root) || strings.Count(root, "/") > 2
}
