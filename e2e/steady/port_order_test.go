//go:build e2e

package steady_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// reverseAddresses is the stand-in: the lab's Neutron never changes its order.
func reverseAddresses(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			reverseAddresses(element)
		}
	case map[string]any:
		for key, member := range value {
			if list, ok := member.([]any); ok && (key == "fixed_ips" || key == "allowed_address_pairs") {
				slices.Reverse(list)
			}
			reverseAddresses(member)
		}
	}
}

func TestASecondPlanIsEmptyWithPortOrder(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	var reversed atomic.Bool
	user, region := lab.NewUser(t), regionBehind(t, lab, func(w http.ResponseWriter, r *http.Request, neutron http.Handler) {
		answer := httptest.NewRecorder()
		neutron.ServeHTTP(answer, r)
		body := answer.Body.Bytes()
		var document any
		if reversed.Load() && json.Unmarshal(body, &document) == nil {
			reverseAddresses(document)
			body, _ = json.Marshal(document)
		}
		maps.Copy(w.Header(), answer.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body)
	})
	fixed := lab.StartProxy(t, "--fix=port-order")
	with, without := fixed.As(user).In(region), lab.StartProxy(t).As(user).In(region)

	direct := openNeutron(t, lab.As(user))
	network := direct.create(t, "network", `"name": "net"`)
	for cidr, version := range map[string]int{"10.0.0.0/24": 4, "200.1.0.0/24": 4, "9.0.0.0/24": 4, "2001:db8::/64": 6, "fd00::/64": 6} {
		direct.create(t, "subnet", `"network_id": %q, "cidr": %q, "ip_version": %d, "enable_dhcp": false`, network, cidr, version)
	}
	var ips []string
	for ip := range strings.FieldsSeq("fd00::a 10.0.0.9 2001:db8::10 9.0.0.5 10.0.0.10 2001:db8::9 200.1.0.4 10.0.0.100 2001:db8::1:0") {
		ips = append(ips, `{"ip_address": "`+ip+`"}`)
	}
	port := direct.create(t, "port", `"network_id": %q, "fixed_ips": [%s], "allowed_address_pairs": [
		{"ip_address": "10.1.0.9"}, {"ip_address": "10.1.0.10"}, {"ip_address": "FD01::B"}, {"ip_address": "fd01::a"},
		{"ip_address": "9.1.0.0/24", "mac_address": "fa:16:3e:ff:ff:ff"}, {"ip_address": "1.1.0.1", "mac_address": "FA:16:3E:FF:FF:FE"},
		{"ip_address": "99.1.0.1", "mac_address": "02:00:00:00:00:01"}]`, network, strings.Join(ips, ", "))

	tofu := without.Tofu(t, harness.Provider3, fmt.Sprintf(`
data "openstack_networking_port_v2" "port" { port_id = %q }
resource "terraform_data" "server" { triggers_replace = data.openstack_networking_port_v2.port.all_fixed_ips[0] }`, port))
	tofu.Apply(t)
	reversed.Store(true)
	expectChanges(t, tofu.Run(t, "plan", "-detailed-exitcode"), "terraform_data.server")
	tofu.Client = with
	tofu.PlanClean(t)

	proxied := openNeutron(t, with)
	for _, path := range []string{"ports/" + port + "?", "ports?network_id=" + network + "&"} {
		read := func(n neutron) string {
			return fmt.Sprint(decode[any](t, n.do(t, http.MethodGet, path+"fields=fixed_ips&fields=allowed_address_pairs", "").Expect(t, http.StatusOK).Body))
		}
		if got, want := read(proxied), read(direct); got != want {
			t.Errorf("the order is not Neutron's:\ngot  %s\nwant %s", got, want)
		}
	}
	if count := fixed.Metric(t, "osproxy_fixes_total", `fix="port-order"`); count < 3 {
		t.Errorf("the fix is counted %v times", count)
	}
}
