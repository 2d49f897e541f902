package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/redact"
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
	cloud.CACert = cmp.Or(cloud.CACert, generalCA(d.getenv))
	up.fillFiles(cloud)
	return d.resolve(d.getenv)
}

// generalCA is the file that Python and curl trust for any host, if it exists. Go reads SSL_CERT_FILE itself.
func generalCA(getenv func(string) string) string {
	path := cmp.Or(getenv("REQUESTS_CA_BUNDLE"), getenv("CURL_CA_BUNDLE"))
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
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

// VersionedAuthURL is AuthURL with the API version that it was written with, or else v3.
func (up Upstream) VersionedAuthURL() string { return up.AuthURL + cmp.Or(up.version, "/v3") }

// ExportedURL returns a ClientURL with the API version that the proxy's settings ask for, or
// else the client's own settings for this cloud: some clouds have v2.0 alone.
func (c *Config) ExportedURL(clientURL string, getenv func(string) string) string {
	version := c.Upstream.version
	if cloud, err := clouds.Current(getenv); err == nil && (c.Upstream.AuthURL == "" || c.CheckCredentials(cloud, false) == nil) {
		version = cmp.Or(version, clouds.Version(cloud.AuthURL))
	}
	return strings.TrimSuffix(clientURL, "/v3") + cmp.Or(version, "/v3")
}

// CheckCredentials says why a cloud's credentials must not go to this config's Keystone: the password
// of another cloud would leak, and count as a failure. named says that --auth-url was given,
// which confirms a cloud that the user chose.
func (c *Config) CheckCredentials(cloud clouds.Cloud, named bool) error {
	if cloud.Implied && cloud.AuthURL != "" && !c.serves(cloud.AuthURL) {
		return fmt.Errorf("the only entry of clouds.yaml is for %s, not for %s: set OS_CLOUD, or OS_USERNAME and OS_PASSWORD",
			redact.Quote(cloud.AuthURL), c.Upstream.AuthURL)
	}
	if named || !c.isAnotherCloud(cloud.AuthURL) {
		return nil
	}
	return fmt.Errorf("the credentials in OS_CLOUD or OS_* are for %s, but the config's cloud is %s: if these are one cloud, confirm it with --auth-url",
		redact.Quote(cloud.AuthURL), c.Upstream.AuthURL)
}

// isAnotherCloud reports whether credentials for authURL belong neither to this cloud nor to a proxy for it.
func (c *Config) isAnotherCloud(authURL string) bool {
	if authURL == "" || c.serves(authURL) {
		return false
	}
	root, _ := urls.KeystoneRoot(authURL)
	// A proxy's exports name this machine, with no path.
	return !OnLoopback(root) || strings.Count(root, "/") > 2
}

func (c *Config) serves(authURL string) bool {
	return urls.SameKeystone(authURL, c.Upstream.AuthURL) || urls.SameKeystone(authURL, c.PublicURL) ||
		urls.SameKeystone(authURL, c.ClientURL(Dialable(c.Listen)))
}
