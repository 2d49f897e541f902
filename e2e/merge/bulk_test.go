//go:build e2e

package merge_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

const rulesPerGroup = 20

const bulkHCL = `
variable "groups" {}
variable "ports" {}
variable "network" {}

resource "openstack_networking_secgroup_v2" "group" {
  count = var.groups
  name  = "group-${count.index}"
}

resource "openstack_networking_secgroup_rule_v2" "rule" {
  count             = var.groups * 20
  security_group_id = openstack_networking_secgroup_v2.group[floor(count.index / 20)].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 1000 + count.index
  port_range_max    = 1000 + count.index
}

resource "openstack_networking_port_v2" "port" {
  count      = var.ports
  name       = "port-${count.index}"
  network_id = var.network
}
`

// newBulkStack has groups of 20 rules, and ports. Neutron's bulk requests make
// them many times sooner than an apply would, and a refresh completes the state.
func newBulkStack(t testing.TB, groups, ports int) stack {
	t.Helper()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	direct := newNeutron(t, lab.As(user))
	newNeutron(t, lab.As(lab.Admin)).do(t, http.MethodPut, "quotas/"+user.ProjectID,
		`{"quota": {"security_group": -1, "security_group_rule": -1}}`).Expect(t, http.StatusOK)
	network := direct.create(t, "networks", "")
	direct.create(t, "subnets", `"ip_version": 4, "cidr": "10.10.0.0/20", "network_id": "`+network+`"`)
	portIDs := direct.createMany(t, "ports", ports, func(n int) string { return fmt.Sprintf(`"name": "port-%d", "network_id": %q`, n, network) })
	groupIDs := direct.createMany(t, "security-groups", groups, func(n int) string { return fmt.Sprintf(`"name": "group-%d"`, n) })
	ruleIDs := direct.createMany(t, "security-group-rules", groups*rulesPerGroup, func(n int) string {
		return fmt.Sprintf(`"direction": "ingress", "protocol": "tcp", "port_range_min": %d, "port_range_max": %[1]d, "security_group_id": %q`,
			1000+n, groupIDs[n/rulesPerGroup])
	})
	s := stack{lab.As(user).Tofu(t, harness.Provider3, bulkHCL, fmt.Sprint("groups=", groups), fmt.Sprint("ports=", ports), "network="+network), lab, user}
	state := fmt.Sprintf(`{"version": 4, "resources": [%s, %s, %s]}`,
		stateOf("secgroup", "group", groupIDs), stateOf("secgroup_rule", "rule", ruleIDs), stateOf("port", "port", portIDs))
	harness.Check(t, os.WriteFile(filepath.Join(s.Dir, "terraform.tfstate"), []byte(state), 0o600))
	s.Run(t, "apply", "-refresh-only", "-auto-approve").OK(t)
	return s
}

// deleteBulk keeps a large stack from slowing the lab down.
func (s stack) deleteBulk(t testing.TB) {
	direct := newNeutron(t, s.lab.As(s.user))
	for kind, collection := range map[string]string{"port": "ports/", "secgroup": "security-groups/"} {
		for _, id := range s.ids(t, kind) {
			direct.do(t, http.MethodDelete, collection+id, "").Expect(t, http.StatusNoContent)
		}
	}
}

// createMany makes 20 objects to a request, since the rules of one must be of one group.
func (n neutron) createMany(t testing.TB, collection string, count int, fields func(n int) string) (ids []string) {
	t.Helper()
	name := strings.ReplaceAll(collection, "-", "_")
	for len(ids) < count {
		var objects []string
		for i := len(ids); i < min(count, len(ids)+rulesPerGroup); i++ {
			objects = append(objects, "{"+fields(i)+"}")
		}
		created := n.do(t, http.MethodPost, collection, fmt.Sprintf(`{%q: [%s]}`, name, strings.Join(objects, ","))).Expect(t, http.StatusCreated)
		var answer map[string][]struct{ ID string }
		harness.Check(t, json.Unmarshal([]byte(created.Body), &answer))
		for _, object := range answer[name] {
			ids = append(ids, object.ID)
		}
	}
	return ids
}

// stateOf is a resource with a count, of which only the ids are known.
func stateOf(kind, name string, ids []string) string {
	var instances []string
	for n, id := range ids {
		instances = append(instances, fmt.Sprintf(`{"index_key": %d, "attributes": {"id": %q}}`, n, id))
	}
	return fmt.Sprintf(`{"mode": "managed", "type": "openstack_networking_%s_v2", "name": %q, "instances": [%s],
		"provider": "provider[\"registry.opentofu.org/terraform-provider-openstack/openstack\"]"}`, kind, name, strings.Join(instances, ","))
}
