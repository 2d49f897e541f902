//go:build e2e

package report_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/e2e/harness"
)

// tofu runs a command of the folder under exec.
func tofu(t *testing.T, folder *harness.Tofu, flags string, args ...string) harness.Result {
	t.Helper()
	return osproxyExec(t, slices.Concat(folder.Client.Env(t), folder.Environ),
		slices.Concat(strings.Fields(flags), []string{"--", "tofu", "-chdir=" + folder.Dir}, args)...)
}

func wantNone(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Errorf("want no %q in:\n%.6000s", text, got)
		}
	}
}

// importedRules is a plan that reads so many rules by id. One call makes them, which is far quicker than an apply.
func importedRules(t *testing.T, client harness.Client, count int) *harness.Tofu {
	t.Helper()
	neutron := client.Service(t, openstack.NewNetworkV2)
	group, err := groups.Create(t.Context(), neutron, groups.CreateOpts{Name: "web"}).Extract()
	harness.Check(t, err)
	var wanted []rules.CreateOpts
	for port := 1; port <= count; port++ {
		wanted = append(wanted, rules.CreateOpts{
			SecGroupID: group.ID, Direction: rules.DirIngress, EtherType: rules.EtherType4, Protocol: rules.ProtocolTCP, PortRangeMin: port, PortRangeMax: port,
		})
	}
	made, err := rules.CreateBulk(t.Context(), neutron, wanted).Extract()
	harness.Check(t, err)
	var ids []string
	for _, rule := range made {
		ids = append(ids, rule.ID)
	}
	list, err := json.Marshal(ids)
	harness.Check(t, err)
	return client.Tofu(t, harness.Provider3, fmt.Sprintf(`
locals { ids = %s }
import {
  for_each = local.ids
  to       = openstack_networking_secgroup_rule_v2.rule[each.key]
  id       = each.value
}
resource "openstack_networking_secgroup_rule_v2" "rule" {
  count             = length(local.ids)
  security_group_id = %q
  direction         = "ingress"
  ethertype         = "IPv4"
}`, list, group.ID))
}

func TestAPlanIsAdvisedAHigherParallelismUntilItHasOne(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	folder := importedRules(t, lab.Named(harness.CloudHost).As(lab.NewUser(t)), 110)

	low := tofu(t, folder, "--rate=3/s --burst=1", "plan")
	low.OK(t)
	wantMatch(t, low.Stderr, `waited up to \S+ (mostly )?for the rate limit \(--rate\), .*With -parallelism=100, .*\n$`)
	high := tofu(t, folder, "--rate=1/s --burst=1", "plan", "-parallelism=100")
	high.OK(t)
	wantNone(t, high.Stderr, "-parallelism", "raise", "503")
	t.Log(low.Stderr, high.Stderr)
}

func TestBurstsThatGet503AreAdvisedARate(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	// As nginx's limit_req does. What it lets through is slow, so that the burst is one on any machine.
	neutron, bucket := lab.Forward(t, harness.Neutron), rate.NewLimiter(1, 2)
	front := lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPost:
		case bucket.Allow():
			time.Sleep(time.Second)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		neutron.ServeHTTP(w, r)
	}))
	client := lab.Named(harness.CloudHost).As(lab.NewUser(t)).In(lab.NewRegion(t, harness.WithHost(front, harness.CloudHost)))
	folder := client.Tofu(t, harness.Provider3, `
resource "openstack_networking_secgroup_v2" "group" {
  count = 8
  name  = "web-${count.index}"
}`)
	tofu(t, folder, "", "apply", "-auto-approve").Fails(t, "requests with 503 while it served others", "set --rate and --burst")

	paced := tofu(t, folder, "--rate=55/m --burst=1 --max-wait=1m", "apply", "-auto-approve")
	paced.OK(t)
	wantNone(t, paced.Stderr, "503", "failed")
	t.Log(paced.Stderr)
}
