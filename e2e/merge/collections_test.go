//go:build e2e

package merge_test

import (
	"encoding/json"
	"fmt"
	"net/http"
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

func newNeutron(t *testing.T, client harness.Client) neutron {
	t.Helper()
	service := client.Service(t, openstack.NewNetworkV2)
	return neutron{client.Target, service.ResourceBaseURL(), service.Token()}
}

func (n neutron) do(t *testing.T, method, path, body string) harness.Response {
	return n.target.Do(t, method, n.url+path, body, "X-Auth-Token", n.token)
}

// create returns the id of a new object.
func (n neutron) create(t *testing.T, collection, fields string) (id string) {
	t.Helper()
	name := strings.ReplaceAll(strings.TrimSuffix(collection, "s"), "-", "_")
	created := n.do(t, http.MethodPost, collection, fmt.Sprintf(`{%q: {%s}}`, name, fields)).Expect(t, http.StatusCreated)
	var answer map[string]struct{ ID string }
	harness.Check(t, json.Unmarshal([]byte(created.Body), &answer))
	return answer[name].ID
}

func TestEachCollectionsListEqualsItsSingleReads(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	direct := newNeutron(t, lab.As(user))
	var external struct{ Networks []struct{ ID string } }
	harness.Check(t, json.Unmarshal([]byte(direct.do(t, http.MethodGet, "networks?name=public", "").Body), &external))
	network, group := direct.create(t, "networks", ""), direct.create(t, "security-groups", "")

	proxy := lab.StartProxy(t, slowLimit...)
	proxied := newNeutron(t, proxy.As(user))
	// In each, # stands for the object's number.
	for collection, fields := range map[string]string{
		"subnets":              `"name": "café #", "ip_version": 4, "cidr": "10.#.0.0/24", "network_id": "` + network + `"`,
		"ports":                `"name": "café #", "network_id": "` + network + `"`,
		"routers":              `"name": "café #"`,
		"floatingips":          `"description": "café #", "floating_network_id": "` + external.Networks[0].ID + `"`,
		"security-groups":      `"name": "café #"`,
		"security-group-rules": `"direction": "ingress", "protocol": "10#", "security_group_id": "` + group + `"`,
	} {
		want := map[string]string{}
		for n := range 3 {
			path := collection + "/" + direct.create(t, collection, strings.ReplaceAll(fields, "#", fmt.Sprint(n)))
			want[path] = direct.do(t, http.MethodGet, path, "").Expect(t, http.StatusOK).Body
			if collection == "floatingips" {
				defer direct.do(t, http.MethodDelete, path, "") // the lab has few
			}
		}
		merged := func() float64 { return proxy.Metric(t, "osproxy_merged_requests_total") }
		for before, round := merged(), 0; merged() == before; round++ {
			if round == 20 {
				t.Fatalf("no reads of %s were merged", collection)
			}
			var reads sync.WaitGroup
			for path, body := range want {
				reads.Go(func() {
					if got := proxied.do(t, http.MethodGet, path, ""); got.Status != http.StatusOK || got.Body != body {
						t.Errorf("%s is %d %s, but directly %s", path, got.Status, got.Body, body)
					}
				})
			}
			reads.Wait()
		}
	}
}
