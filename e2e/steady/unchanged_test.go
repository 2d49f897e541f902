//go:build e2e

package steady_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestClearingAPortArrivesAsSent(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, updates := lab.NewUser(t), make(chan string, 16)
	region := regionBehind(t, lab, func(w http.ResponseWriter, r *http.Request, neutron http.Handler) {
		if r.Method == http.MethodPut {
			body, _ := io.ReadAll(r.Body)
			updates <- string(body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
		}
		neutron.ServeHTTP(w, r)
	})
	client := lab.StartProxy(t, "--fix=port-order", "--fix=delete-in-use", "--fix=kubeconfig").As(user).In(region)
	direct, proxied := openNeutron(t, lab.As(user)), openNeutron(t, client)
	network := direct.create(t, "network", `"name": "net"`)
	port := direct.create(t, "port", `"network_id": %q`, network)
	group := direct.create(t, "security_group", `"name": "web"`)

	fill := func() {
		direct.do(t, http.MethodPut, "ports/"+port, `{"port": {"security_groups": ["`+group+`"], "allowed_address_pairs": [{"ip_address": "10.0.0.1"}]}}`).Expect(t, http.StatusOK)
	}
	expectCleared := func() {
		t.Helper()
		const want = `{"port": {"security_groups": [], "allowed_address_pairs": []}}`
		got := direct.do(t, http.MethodGet, "ports/"+port+"?fields=security_groups&fields=allowed_address_pairs", "").Body
		if fmt.Sprint(decode[any](t, got)) != fmt.Sprint(decode[any](t, want)) {
			t.Errorf("the port is %s", got)
		}
	}

	for _, nothing := range []string{"[]", "null", "[ ]"} {
		fill()
		sent := `{"port":{"security_groups" : ` + nothing + `,"allowed_address_pairs":` + nothing + "}}\n"
		proxied.do(t, http.MethodPut, "ports/"+port, sent).Expect(t, http.StatusOK)
		if got := <-updates; got != sent {
			t.Errorf("%q arrived as %q", sent, got)
		}
		expectCleared()
	}

	fill()
	tofu := client.Tofu(t, harness.Provider3, fmt.Sprintf(`
import {
  to = openstack_networking_port_v2.port
  id = %q
}
resource "openstack_networking_port_v2" "port" {
  network_id         = %q
  no_security_groups = true
}`, port, network))
	tofu.Apply(t)
	expectCleared()
	if got := <-updates; !strings.Contains(got, `"security_groups":[]`) || !strings.Contains(got, `"allowed_address_pairs":[]`) {
		t.Errorf("the provider's update arrived as %s", got)
	}
}

func TestAnImportReachesItsRegion(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, proxy := lab.NewUser(t), lab.StartProxy(t)
	direct := openNeutron(t, lab.As(user))
	for region, offset := range map[string]harness.Offset{"RegionOne": harness.Neutron, "RegionTwo": harness.NeutronRegionTwo} {
		id := direct.create(t, "network", `"name": %q`, region)
		tofu := proxy.As(user).In(region).Tofu(t, harness.Provider3, `resource "openstack_networking_network_v2" "net" {}`)
		tofu.Run(t, "import", "openstack_networking_network_v2.net", id).OK(t)

		_, port, _ := strings.Cut(lab.Address(offset), ":")
		reads := lab.AccessLog(t, "GET /v2.0/networks/"+id)
		if len(reads) == 0 || slices.ContainsFunc(reads, func(line string) bool { return strings.Fields(line)[1] != port }) {
			t.Errorf("%s is on port %s, and the reads were %q", region, port, reads)
		}
		if state := tofu.State(t); !strings.Contains(strings.ReplaceAll(state, " ", ""), `"region":"`+region+`"`) {
			t.Errorf("the state does not record %s: %s", region, state)
		}
	}

	// With no region set, a client takes the first entry.
	if got, want := catalogOrder(t, proxy.As(user)), catalogOrder(t, lab.As(user)); !slices.Equal(got, want) || len(want) < 2 {
		t.Errorf("the catalog's order is %q, and the cloud's own %q", got, want)
	}
}

// catalogOrder leaves out the regions that tests add and remove.
func catalogOrder(t *testing.T, client harness.Client) (ids []string) {
	type endpoint struct{ ID, Region, Interface string }
	login := decode[struct {
		Token struct {
			Catalog []struct{ Endpoints []endpoint }
		}
	}](t, client.RawLogin(t).Expect(t, http.StatusCreated).Body)
	for _, service := range login.Token.Catalog {
		for _, e := range service.Endpoints {
			if e.Region == "RegionOne" || e.Region == "RegionTwo" {
				ids = append(ids, e.ID)
			}
		}
	}
	return ids
}
