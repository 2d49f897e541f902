//go:build e2e

package merge_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

// neutron is one token's plain requests.
type neutron struct {
	target     harness.Target
	url, token string
}

func newNeutron(t testing.TB, client harness.Client) neutron {
	t.Helper()
	service := client.Service(t, openstack.NewNetworkV2)
	return neutron{client.Target, service.ResourceBaseURL(), service.Token()}
}

func (n neutron) do(t testing.TB, method, path, body string) harness.Response {
	return n.target.Do(t, method, n.url+path, body, "X-Auth-Token", n.token)
}

// create returns the id of a new object.
func (n neutron) create(t testing.TB, collection, fields string) (id string) {
	t.Helper()
	created := n.do(t, http.MethodPost, collection, wrap(collection, fields)).Expect(t, http.StatusCreated)
	var answer map[string]struct{ ID string }
	harness.Check(t, json.Unmarshal([]byte(created.Body), &answer))
	for _, object := range answer {
		id = object.ID
	}
	return id
}

// update sets fields of an object.
func (n neutron) update(t testing.TB, collection, id, fields string) {
	t.Helper()
	n.do(t, http.MethodPut, collection+"/"+id, wrap(collection, fields)).Expect(t, http.StatusOK)
}

func (n neutron) deleteFloatingIP(t testing.TB, id string) {
	t.Helper()
	var list struct {
		Forwardings []struct{ ID string } `json:"port_forwardings"`
	}
	forwardings := "floatingips/" + id + "/port_forwardings"
	harness.Check(t, json.Unmarshal([]byte(n.do(t, http.MethodGet, forwardings, "").Body), &list))
	for _, forwarding := range list.Forwardings {
		n.do(t, http.MethodDelete, forwardings+"/"+forwarding.ID, "").Expect(t, http.StatusNoContent)
	}
	n.do(t, http.MethodDelete, "floatingips/"+id, "").Expect(t, http.StatusNoContent)
}

func wrap(collection, fields string) string {
	name := strings.NewReplacer("-", "_", "policies", "policy").Replace(path.Base(collection))
	return fmt.Sprintf(`{%q: {%s}}`, strings.TrimSuffix(name, "s"), fields)
}

// each fills in a pattern for some numbers, in an order that is neither theirs nor that of their text.
func each(pattern string) string {
	var filled []string
	for _, n := range []string{"7", "12", "3", "9"} {
		filled = append(filled, strings.ReplaceAll(pattern, "#", n))
	}
	return "[" + strings.Join(filled, ",") + "]"
}

// filledObjects makes objects of each collection that is merged, with their nested fields filled.
// The first of each is one that lists show alike, wherever that can be.
func filledObjects(t *testing.T, lab *harness.Lab, user harness.User) map[string][]string {
	n, ids := newNeutron(t, lab.As(user)), map[string][]string{}
	add := func(collection, fields string, args ...any) string {
		id := n.create(t, collection, `"description": "café", `+fmt.Sprintf(fields, args...))
		if collection != "security-group-rules" {
			n.do(t, http.MethodPut, collection+"/"+id+"/tags", `{"tags": `+each(`"tag#"`)+`}`).Expect(t, http.StatusOK)
		}
		ids[collection] = append(ids[collection], id)
		return id
	}
	var external struct{ Networks []struct{ ID string } }
	harness.Check(t, json.Unmarshal([]byte(n.do(t, http.MethodGet, "networks?name=public", "").Body), &external))
	public, network := external.Networks[0].ID, n.create(t, "networks", "")
	policy := newNeutron(t, lab.As(lab.Admin)).create(t, "qos/policies", fmt.Sprintf(`"project_id": %q`, user.ProjectID))

	for i := range 3 {
		add("subnets", `"network_id": %q, "ip_version": 4, "cidr": "10.%d.0.0/16", "dns_nameservers": %s, "host_routes": %s, "allocation_pools": %s`,
			network, i, each(`"192.0.2.#"`), each(fmt.Sprintf(`{"destination": "172.16.#.0/24", "nexthop": "10.%d.0.#"}`, i)),
			each(fmt.Sprintf(`{"start": "10.%d.#.10", "end": "10.%[1]d.#.99"}`, i)))
		group := add("security-groups", `"name": "café"`)
		add("security-group-rules", `"security_group_id": %q, "direction": "ingress", "remote_group_id": %[1]q`, group)
		add("security-group-rules", `"security_group_id": %q, "direction": "egress", "protocol": "tcp", "remote_ip_prefix": "192.0.2.0/24"`, group)
	}
	subnets, groups := ids["subnets"], ids["security-groups"]
	for range 3 {
		add("ports", `"network_id": %q, "qos_policy_id": %q, "security_groups": [%q, %q, %q], "allowed_address_pairs": %s,
			"fixed_ips": [{"subnet_id": %q}, {"subnet_id": %q}, {"subnet_id": %q}], "extra_dhcp_opts": [{"opt_name": "mtu", "opt_value": "1400"}]`,
			network, policy, groups[1], groups[2], groups[0], each(`{"ip_address": "192.0.2.#"}`), subnets[2], subnets[0], subnets[1])
	}
	add("ports", `"network_id": %q, "extra_dhcp_opts": %s`, network, each(`{"opt_name": "#", "opt_value": "x"}`))
	parent, child := add("ports", `"network_id": %q`, network), add("ports", `"network_id": %q`, network)
	n.create(t, "trunks", fmt.Sprintf(`"port_id": %q, "sub_ports": [{"port_id": %q, "segmentation_type": "vlan", "segmentation_id": 5}]`, parent, child))

	for i, subnet := range subnets {
		router := add("routers", `"name": "café"`)
		n.do(t, http.MethodPut, "routers/"+router+"/add_router_interface", fmt.Sprintf(`{"subnet_id": %q}`, subnet)).Expect(t, http.StatusOK)
		n.update(t, "routers", router, `"routes": `+each(fmt.Sprintf(`{"destination": "172.16.#.0/24", "nexthop": "10.%d.0.#"}`, i)))
	}
	n.update(t, "routers", ids["routers"][0], fmt.Sprintf(`"external_gateway_info": {"network_id": %q}`, public))
	server := func(address string) string {
		return n.create(t, "ports", fmt.Sprintf(`"network_id": %q, "fixed_ips": [{"ip_address": %q}]`, network, address))
	}
	add("floatingips", `"floating_network_id": %q, "port_id": %q, "qos_policy_id": %q`, public, server("10.0.1.1"), policy)
	forwarded := server("10.0.1.2")
	for _, ports := range [][]int{{}, {22}, {443, 25, 8080, 80}} {
		address := add("floatingips", `"floating_network_id": %q`, public)
		for _, port := range ports {
			n.create(t, "floatingips/"+address+"/port_forwardings", fmt.Sprintf(
				`"protocol": "tcp", "external_port": %d, "internal_port": %[1]d, "internal_port_id": %q, "internal_ip_address": "10.0.1.2"`, port, forwarded))
		}
	}
	return ids
}

func TestEachCollectionsListEqualsItsSingleReads(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	direct := newNeutron(t, lab.As(user))
	proxy := lab.StartProxy(t, slowLimit...)
	proxied, objects := newNeutron(t, proxy.As(user)), filledObjects(t, lab, user)
	defer func() { // the lab has few public addresses
		for _, id := range objects["floatingips"] {
			direct.deleteFloatingIP(t, id)
		}
		direct.update(t, "routers", objects["routers"][0], `"external_gateway_info": null`)
	}()
	for collection, ids := range objects {
		t.Run(collection, func(t *testing.T) {
			merged := func() float64 { return proxy.Metric(t, "osproxy_merged_requests_total") }
			before, want := merged(), map[string]string{}
			for _, id := range ids {
				want[id] = direct.do(t, http.MethodGet, collection+"/"+id, "").Expect(t, http.StatusOK).Body
			}
			compare := func(id string) {
				if got := proxied.do(t, http.MethodGet, collection+"/"+id, ""); got.Status != http.StatusOK || got.Body != want[id] {
					t.Errorf("%s is %d %s, but directly %s", id, got.Status, got.Body, want[id])
				}
			}
			compareAll := func() {
				var reads sync.WaitGroup
				for _, id := range ids {
					reads.Go(func() { compare(id) })
				}
				reads.Wait()
			}
			isUnlisted := func(id string) bool { return len(lab.AccessLog(t, "id="+id)) == 0 }

			compare(ids[0])
			if collection == "security-groups" && lab.Release != harness.Zed {
				if compareAll(); slices.ContainsFunc(ids, func(id string) bool { return !isUnlisted(id) }) {
					t.Error("groups were listed, though their rules differ in a list")
				}
				return
			}
			for round := 0; slices.ContainsFunc(ids, isUnlisted) || merged() == before; round++ {
				if round == 20 {
					t.Fatal("some objects were never in a list, or no read was merged")
				}
				compareAll()
			}
		})
	}
}
