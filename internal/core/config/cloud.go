package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/urls"
)

// adoptCloud fills in what the OpenStack clients' own settings already say.
func (d *draft) adoptCloud(getenv func(string) string) error {
	// With an auth URL of our own, OS_CLOUD may well name another cloud, or this proxy.
	if d.Upstream.AuthURL != "" {
		d.Upstream.CAFile = cmp.Or(d.Upstream.CAFile, strings.TrimSpace(getenv("OS_CACERT")))
		return nil
	}
	cloud, err := clouds.Current(getenv)
	if err != nil {
		return err
	}
	if cloud.AuthURL == "" {
		return errors.New("no cloud to proxy: pass --auth-url, or set OS_CLOUD or OS_AUTH_URL")
	}
	d.Upstream.AuthURL = cloud.AuthURL
	d.Upstream.fillFiles(cloud)
	d.origins["upstream.auth_url"] = "OS_AUTH_URL"
	if cloud.Name != "" {
		d.origins["upstream.auth_url"] = fmt.Sprintf("auth_url of the cloud %q", cloud.Name)
	}
	return nil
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
