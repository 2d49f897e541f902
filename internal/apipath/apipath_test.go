package apipath

import (
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/catalog"
)

func TestARouteHasNoIDAndNoName(t *testing.T) {
	const uuid, project = "0b9c7a3e-51f4-4c2e-9d0a-7f6e5d4c3b2a", "8f14e45fceea167a5a36dedd4bea2543"
	for _, c := range []struct{ service, path, want string }{
		{"network", "/", "/"},
		{"network", "/v2.0/ports/" + uuid, "/v2.0/ports/{id}"},
		{"network", "/v2.0/ports.json", "/v2.0/ports"},
		{"network", "/v2.0/networks/private", "/v2.0/networks/{id}"},
		{"network", "/v2.0/networks/v2", "/v2.0/networks/{id}"},
		{"network", "/v2.0/routers/" + uuid + "/add_router_interface", "/v2.0/routers/{id}/add_router_interface"},
		{"network", "/v2.0/qos/policies/gold/bandwidth_limit_rules", "/v2.0/qos/policies/{id}/bandwidth_limit_rules"},
		{"load-balancer", "/v2/lbaas/l7policies/" + uuid + "/rules", "/v2/lbaas/l7policies/{id}/rules"},
		{"compute", "/v2.1/servers/detail", "/v2.1/servers/detail"},
		{"compute", "/v2.1/" + project + "/servers/web/metadata/owner", "/v2.1/{id}/servers/{id}/metadata/{id}"},
		{"compute", "/v2.1/os-console-auth-tokens/letters", "/v2.1/os-console-auth-tokens/{id}"},
		{"orchestration", "/v1/" + project + "/stacks/web/" + uuid + "/resources", "/v1/{id}/stacks/{id}/{id}/resources"},
		{"identity", "/v3/auth/tokens", "/v3/auth/tokens"},
		{"identity", "/v2.0/TOKENS/letters", "/v2.0/TOKENS/{id}"},
		{"identity", "/v2.0/tokens/with/slash", "/v2.0/tokens/{id}/..."},
		{"identity", "/v3/users/ann/credentials/OS-EC2/key", "/v3/users/{id}/credentials/OS-EC2/{id}"},
		{"compute", "/swift/v1/AUTH_x/payroll/june", "/..."},
		{"object-store", "/info", "/info"},
		{"object-store", "/v1/AUTH_" + project, "/v1/{account}"},
		{"object-store", "/v1/AUTH_" + project + "/payroll/june/ann", "/v1/{account}/{container}/{object}"},
		{"object-store", "/v1/payroll", "/v1/{container}"},
		{"s3", "/payroll/v1/ann", "/{container}/{object}"},
		{"unknown", "/dns/v2/zones/" + uuid, "/dns/v2/zones/{id}"},
		{"network", strings.Repeat("/a", 1000), strings.Repeat("/a", maxSegments) + "/..."},
	} {
		if got := Of(catalog.Route{Clean: c.path, Endpoint: &catalog.Endpoint{Type: c.service}}).Route; got != c.want {
			t.Errorf("%.80s is %s, want %s", c.path, got, c.want)
		}
	}
}
