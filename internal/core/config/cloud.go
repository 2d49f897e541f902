package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/osproxy/osproxy/internal/core/clouds"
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
	d.Upstream.AuthURL = cloud.AuthURL
	d.Upstream.CAFile = cmp.Or(d.Upstream.CAFile, cloud.CACert)
	d.origins["upstream.auth_url"] = "OS_AUTH_URL"
	if cloud.Name != "" {
		d.origins["upstream.auth_url"] = fmt.Sprintf("auth_url of the cloud %q", cloud.Name)
	}
	return nil
}
