//go:build e2e

package steady_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// gardener has the provider block that Gardener writes, less `insecure` and `max_retries`.
const gardener = `
variable "password" {}
provider "openstack" {
  auth_url    = %q
  domain_name = "Default"
  tenant_name = %q
  region      = %q
  user_name   = %q
  password    = var.password
}
resource "openstack_networking_secgroup_v2" "cluster" {
  count = 4
  name  = "cluster"
}
resource "openstack_networking_secgroup_rule_v2" "tcp" {
  count             = 4
  security_group_id = openstack_networking_secgroup_v2.cluster[count.index].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 30000 + count.index
  port_range_max    = 30000 + count.index
}`

// gardenerTofu takes nothing from the environment but the trusted roots.
func gardenerTofu(t *testing.T, client harness.Client) *harness.Tofu {
	t.Helper()
	tofu := client.Tofu(t, harness.Provider3, fmt.Sprintf(gardener, client.AuthURL, client.Project, client.Region, client.Name), "password="+client.Password)
	for _, variable := range client.Env(t) {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			tofu.Environ = append(tofu.Environ, name+"=")
		}
	}
	return tofu
}

func TestAGardenerBlockSurvivesThrottlingAndAPasswordChange(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	var requests atomic.Int64
	var atRules atomic.Bool
	changed := make(chan struct{})
	region := regionBehind(t, lab, func(w http.ResponseWriter, r *http.Request, neutron http.Handler) {
		if requests.Add(1)%20 == 1 {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/security-group-rules") {
			atRules.Store(true)
			select {
			case <-changed:
			case <-r.Context().Done():
			}
		}
		neutron.ServeHTTP(w, r)
	})
	gardenerTofu(t, lab.As(user).In(region)).Run(t, "apply", "-auto-approve", "-target=openstack_networking_secgroup_v2.cluster[0]").Fails(t, "429")

	// The proxy throttles too.
	proxy := lab.StartProxy(t, "--rate=10/s", "--burst=1")
	tofu := gardenerTofu(t, proxy.As(user).In(region))
	apply := tofu.Start(t, "apply", "-auto-approve")
	harness.Eventually(t, "the apply to reach its rules", func() bool { return atRules.Load() || !apply.Running() })
	user = lab.ChangePassword(t, user)
	lab.FlushTokens(t)
	close(changed)
	apply.Wait(t).Fails(t, "401")
	for range 4 { // Gardener tries again, often enough to lock an unguarded account
		tofu.Run(t, "plan").Fails(t, "401", "osproxy:")
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone counts %d failures, want 1", failures)
	}

	tofu.Environ = append(tofu.Environ, "TF_VAR_password="+user.Password)
	tofu.Apply(t)
	tofu.PlanClean(t)
	if groups := openNeutron(t, lab.As(user)).adopt(t, "security_group", "cluster"); groups != 4 {
		t.Errorf("Neutron has %d security groups, want 4", groups)
	}
	for _, name := range []string{"osproxy_hold_duration_seconds_count", "osproxy_upstream_throttled_total"} {
		if proxy.Metric(t, name) == 0 {
			t.Errorf("%s is 0", name)
		}
	}
}

func TestAForgottenCloudConfDisturbsNobody(t *testing.T) {
	t.Parallel()
	const agent = "openstack-cloud-controller-manager/v1.28.0"
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t)
	old := proxy.As(lab.NewUser(t))
	old.RawLogin(t, "User-Agent", agent).Expect(t, http.StatusCreated)
	user := lab.ChangePassword(t, old.User)

	// The controller exits on each refusal, and is started again.
	crashLoop := func(goOn func() bool) {
		for logins := 0; logins < 10 || goOn(); logins++ {
			old.RawLogin(t, "User-Agent", agent).Expect(t, http.StatusUnauthorized)
			time.Sleep(100 * time.Millisecond)
		}
		if failures := lab.Failures(t, user); failures > 1 {
			t.Fatalf("Keystone counts %d failures", failures)
		}
	}
	crashLoop(func() bool { return false })
	tofu := proxy.As(user).Tofu(t, harness.Provider3, `resource "openstack_networking_secgroup_v2" "new" { name = "new" }`)
	for _, args := range [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}} {
		run := tofu.Start(t, args...)
		crashLoop(run.Running)
		run.Wait(t).OK(t)
	}
	if groups := openNeutron(t, lab.As(user)).adopt(t, "security_group", "new"); groups != 1 {
		t.Errorf("Neutron has %d security groups, want 1", groups)
	}

	status := proxy.Command(t, "status").OK(t)
	for _, text := range []string{user.Name, agent, "127.0.0.1"} {
		if !strings.Contains(status, text) {
			t.Errorf("osproxy status does not name %s:\n%s", text, status)
		}
	}
	if strings.Contains(status, "Terraform") {
		t.Errorf("osproxy status blames the new client:\n%s", status)
	}
}
