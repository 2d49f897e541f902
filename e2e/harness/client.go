//go:build e2e

package harness

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
)

// Client is a user of a Target. It trusts the target's CA alone, so a client
// of the proxy fails if any link leads it to the cloud directly.
type Client struct {
	Target
	User
	Region string // RegionOne if empty
}

// As is the target as user reaches it.
func (g Target) As(user User) Client { return Client{Target: g, User: user} }

// In is the same client in another region.
func (c Client) In(region string) Client {
	c.Region = region
	return c
}

// Endpoint selects the public endpoints of the client's region.
func (c Client) Endpoint() gophercloud.EndpointOpts {
	return gophercloud.EndpointOpts{Region: cmp.Or(c.Region, "RegionOne")}
}

// Env is a program's whole environment: BareEnv, the credentials and the CA.
// What is appended to it wins.
func (c Client) Env(t testing.TB) []string {
	t.Helper()
	return append(BareEnv(t),
		"OS_AUTH_URL="+c.AuthURL, "OS_REGION_NAME="+c.Endpoint().Region, "OS_IDENTITY_API_VERSION=3",
		"OS_USERNAME="+c.Name, "OS_PASSWORD="+c.Password, "OS_USER_DOMAIN_NAME=Default",
		"OS_PROJECT_NAME="+c.Project, "OS_PROJECT_DOMAIN_NAME=Default",
		"OS_CACERT="+c.CAFile, "REQUESTS_CA_BUNDLE="+c.CAFile, "SSL_CERT_FILE="+c.CAFile, "SSL_CERT_DIR="+t.TempDir())
}

// BareEnv is a program's whole environment, with an empty home and no cloud.
func BareEnv(t testing.TB) []string {
	t.Helper()
	// The openstack command takes seconds longer without its cache of plugins.
	cache := filepath.Join(FindLab(t).dir, "cache")
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "XDG_CACHE_HOME=" + cache, "LANG=C.UTF-8", "CHECKPOINT_DISABLE=1"}
}

// OpenStack runs the openstack command.
func (c Client) OpenStack(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, c.Env(t), "openstack", args...)
}

// Rclone runs rclone, in which "swift:" is the client's object storage.
func (c Client) Rclone(t testing.TB, args ...string) Result {
	t.Helper()
	env := append(c.Env(t), "RCLONE_CONFIG=", "RCLONE_CONFIG_SWIFT_TYPE=swift", "RCLONE_CONFIG_SWIFT_ENV_AUTH=true")
	return Run(t, env, "rclone", args...)
}

// TryLogin logs in with gophercloud, which logs in again when its token is refused.
func (c Client) TryLogin(ctx context.Context) (*gophercloud.ProviderClient, error) {
	provider, err := openstack.NewClient(c.AuthURL)
	if err != nil {
		return nil, err
	}
	client, err := c.newHTTPClient()
	if err != nil {
		return nil, err
	}
	provider.HTTPClient = *client
	return provider, openstack.Authenticate(ctx, provider, gophercloud.AuthOptions{
		IdentityEndpoint: c.AuthURL, Username: c.Name, Password: c.Password, DomainName: "Default",
		TenantName: c.Project, AllowReauth: true,
	})
}

// Login is TryLogin for a login that must work.
func (c Client) Login(t testing.TB) *gophercloud.ProviderClient {
	t.Helper()
	provider, err := c.TryLogin(t.Context())
	Check(t, err)
	return provider
}

// Service logs in, and returns the client that open makes, such as openstack.NewNetworkV2.
func (c Client) Service(t testing.TB, open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)) *gophercloud.ServiceClient {
	t.Helper()
	service, err := open(c.Login(t), c.Endpoint())
	Check(t, err)
	return service
}
