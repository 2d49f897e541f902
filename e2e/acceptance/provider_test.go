//go:build e2e && provider

package acceptance_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/domains"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/osproxy/osproxy/e2e/harness"
)

// providerSample is the provider's tests that are run. None of them fetches an
// image or names an outside host. Read a test before adding it.
var providerSample = map[string][]string{
	"networks": {
		"TestAccNetworkingV2Network_basic", "TestAccNetworkingV2Network_importBasic", "TestAccOpenStackNetworkingNetworkV2DataSource_basic",
		"TestAccNetworkingV2Subnet_basic",
	},
	"ports and routers": {
		"TestAccNetworkingV2Port_multipleFixedIPs", "TestAccNetworkingV2SecGroupRule_basic", "TestAccNetworkingV2Router_updateExternalGateway",
	},
	"object storage": {
		"TestAccObjectStorageV1Account_basic", "TestAccObjectStorageV1Container_basic", "TestAccObjectStorageV1Container_importBasic",
		"TestAccObjectStorageV1Object_basic", "TestAccObjectStorageV1Object_copyFrom", "TestAccObjectStorageV1Object_objectManifest",
		"TestAccOpenStackObjectStorageTempurlV1_basic",
	},
	"key pairs": {
		"TestAccComputeV2Keypair_basic", "TestAccComputeV2Keypair_generatePrivate", "TestAccComputeV2Keypair_importBasic",
		"TestAccComputeV2KeypairDataSource_basic",
	},
}

func TestProviderSuite(t *testing.T) {
	lab, binary := harness.FindLab(t), compileProvider(t)
	// With no path given, the suite would download Terraform.
	terraform, err := exec.LookPath("terraform")
	harness.Check(t, err)
	settings := append(prepare(t, lab.As(lab.Admin)), "TF_ACC=1", "TF_ACC_TERRAFORM_PATH="+terraform,
		"OS_SWIFT_ENVIRONMENT=1", "OS_NETWORK_ID=unused", "OS_DOMAIN_ID=")

	for group, tests := range providerSample {
		for _, mode := range []string{"serve", "exec"} {
			t.Run(group+"/"+mode, func(t *testing.T) {
				t.Parallel()
				env := func(target harness.Target) []string { return append(demoEnv(t, lab, target), settings...) }
				pattern := "^(" + strings.Join(tests, "|") + ")$"
				var proxied outcome
				if mode == "serve" {
					proxied = run(t, env(lab.StartProxy(t).Target), pattern, binary)
				} else {
					proxied = runUnderExec(t, env(lab.Named(harness.CloudHost)), pattern, binary)
				}
				t.Logf("%d of %d pass, and these fail: %q", len(proxied.passed), len(tests), proxied.failed)
				if len(proxied.passed) == 0 {
					t.Errorf("none passes:\n%s", proxied.output)
				}
				for _, test := range tests {
					if !slices.Contains(proxied.passed, test) && len(run(t, env(lab.Target), "^"+test+"$", binary).failed) == 0 {
						t.Errorf("%s is skipped, or fails only through the proxy:\n%s", test, proxied.outputOf(test))
					}
				}
			})
		}
	}
}

// compileProvider builds the tests of the provider that the lab installs.
func compileProvider(t *testing.T) string {
	t.Helper()
	const module = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3@v" + string(harness.Provider3)
	var source struct{ Dir string }
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, os.Environ(), "go", "mod", "download", "-json", module).OK(t)), &source))
	binary := filepath.Join(t.TempDir(), "provider")
	harness.Run(t, os.Environ(), "go", "test", "-C", source.Dir, "-c", "-o", binary, "-vet=off", "./openstack").OK(t)
	return binary
}

// demoEnv is for a new project, and a new user named "demo" in a domain of its own: the suite skips any other name.
func demoEnv(t *testing.T, lab *harness.Lab, target harness.Target) []string {
	t.Helper()
	ctx, keystone, user := t.Context(), lab.Keystone(t), lab.NewUser(t)
	domain, err := domains.Create(ctx, keystone, domains.CreateOpts{Name: harness.UniqueName("domain")}).Extract()
	harness.Check(t, err)
	user.Name = "demo"
	demo, err := users.Create(ctx, keystone, users.CreateOpts{Name: user.Name, Password: user.Password, DomainID: domain.ID}).Extract()
	harness.Check(t, err)
	page, err := roles.List(keystone, roles.ListOpts{Name: "member"}).AllPages(ctx)
	harness.Check(t, err)
	member, err := roles.ExtractRoles(page)
	harness.Check(t, err)
	harness.Check(t, roles.Assign(ctx, keystone, member[0].ID, roles.AssignOpts{UserID: demo.ID, ProjectID: user.ProjectID}).Err)
	return append(target.As(user).Env(t), "OS_USER_DOMAIN_NAME="+domain.Name)
}
