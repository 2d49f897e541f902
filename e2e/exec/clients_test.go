//go:build e2e

package exec_test

import (
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestClientsGoThroughTheProxy(t *testing.T) {
	for name, open := range map[string]func(testing.TB, harness.User) shell{"variables": withVariables, "clouds.yaml": withCloud} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			user := lab.NewUser(t)
			tofu := lab.As(user).Tofu(t, harness.Provider3, `
data "openstack_networking_network_v2" "public" { name = "public" }
data "openstack_identity_auth_scope_v3" "me" { name = "me" }
output "network" { value = data.openstack_networking_network_v2.public.name }
output "urls" { value = flatten(data.openstack_identity_auth_scope_v3.me.service_catalog[*].endpoints[*].url) }`)
			s := open(t, user)
			s = s.with(tofu.Environ...).with("HOME=" + s.home)
			// The provider does not take its home folder from HOME.
			shell{home: tofu.Dir}.write(t, "secure.yaml", "clouds: {lab: {auth: {password: "+user.Password+"}}}")

			out := proxied(t, s.osproxy(t, "exec", "--", "tofu", "-chdir="+tofu.Dir, "apply", "-auto-approve"))
			wantText(t, out, `network = "public"`, "/https_"+strings.Replace(lab.Address(harness.Neutron), ":", "_", 1))

			result := s.osproxy(t, "exec", "--access-log", "--", "openstack", "network", "list", "-f", "value", "-c", "Name")
			wantText(t, proxied(t, result), "public\n")
			wantText(t, result.Stderr, "/v2.0/networks")
		})
	}
}

func TestOtherCloudsKeepWorking(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, other := lab.NewUser(t), lab.StartProxy(t) // stands in for a cloud with a CA of its own
	s := withCloud(t, user)
	s.write(t, ".config/openstack/clouds.yaml", "clouds:\n  lab: "+cloudEntry(lab.Target, user, "")+"\n  other: "+cloudEntry(other.Target, user, "password: "+user.Password))

	result := s.osproxy(t, "exec", "--", "sh", "-c", "openstack --os-cloud other token issue")
	wantText(t, proxied(t, result), user.ID)
}

// login is a script that logs in with what exec sets, and prints the answer.
func login(user harness.User) []string {
	return []string{"sh", "-c", `curl -sS --fail-with-body --cacert "$OS_CACERT" --json "$0" "$OS_AUTH_URL/auth/tokens"`, user.LoginBody()}
}

func TestTheGuardRemembersAcrossRuns(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	s := withVariables(t, user)
	s.osproxy(t, append([]string{"exec"}, login(user.WithPassword("stale"))...)...).Fails(t, "401")
	for range 7 {
		s.osproxy(t, append([]string{"exec"}, login(user.WithPassword("stale"))...)...).Fails(t, "401", "1 login kept from Keystone")
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone counted %d failures in 8 runs, want 1", failures)
	}
	wantText(t, proxied(t, s.osproxy(t, append([]string{"exec"}, login(user)...)...)), user.ID)
}

func TestBehindAnotherProxy(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	result := withCloud(t, user).osproxy(t, "exec", "--", harness.Binary(t), "exec", "--", "openstack", "network", "list")
	wantText(t, proxied(t, result), "public")
	if n := strings.Count(result.Stderr, " requests: "); n != 1 {
		t.Errorf("want a summary from the outer run alone, got:\n%s", result.Stderr)
	}

	// With serve's own config and exports: its ports are taken, and OS_AUTH_URL is its listener.
	serve := lab.StartProxy(t)
	config := harness.YAML(t, "listen: "+serve.Listen+"\nadmin_listen: "+serve.AdminListen)
	wantText(t, proxied(t, newShell(t, serve.As(user).Env(t)).osproxy(t, append([]string{"exec", config}, login(user)...)...)), user.ID)
}
