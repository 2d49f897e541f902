//go:build e2e

package exec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestEnvIsUsable(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, proxy := lab.NewUser(t), lab.NewProxy(t)
	proxy.StateDir = filepath.Join(t.TempDir(), `it's "$(false)" ${x} %{y} `+"`z` \\ ’; #é")
	proxy.Start(t)
	bundle := filepath.Join(proxy.StateDir, "bundle.pem")
	flags := []string{"env", "--listen=" + proxy.Listen, "--state-dir=" + proxy.StateDir}
	requests := func() float64 { return proxy.Metric(t, "osproxy_requests_total") }
	usesProxy := func(name string, use func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			before := requests()
			if use(t); requests() == before {
				t.Error("the proxy saw no request")
			}
		})
	}
	s := withVariables(t, user).with("POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
	s = s.with("CLIENT=" + s.write(t, "client.sh", `printf '%s\n' "$OS_CACERT"; curl -sS --fail "$OS_AUTH_URL" --cacert "$SSL_CERT_FILE"`))

	for format, command := range map[string][]string{
		"sh":         {"sh", "-c", `eval "$(cat "$EXPORTS")" && sh "$CLIENT"`},
		"fish":       {"fish", "--no-config", "-c", `cat $EXPORTS | source; and sh $CLIENT`},
		"powershell": {"pwsh", "-NoProfile", "-Command", `Get-Content $env:EXPORTS | Out-String | Invoke-Expression; sh $env:CLIENT`},
	} {
		usesProxy(format, func(t *testing.T) {
			exports := s.write(t, format, s.osproxy(t, append(flags, "--format="+format)...).OK(t))
			wantText(t, harness.Run(t, s.with("EXPORTS="+exports).env, command[0], command[1:]...).OK(t), bundle+"\n", `"stable"`)
		})
	}

	usesProxy("clouds.yaml", func(t *testing.T) {
		s := withCloud(t, user)
		// openstacksdk takes braces in any value for a template, and Go clients take no escape.
		entry := s.osproxy(t, append(flags, "--format=clouds.yaml", "--cacert="+s.write(t, "a: #b", harness.ReadFile(t, bundle)))...).OK(t)
		if strings.Contains(entry, user.Password) {
			t.Error("the entry contains the password")
		}
		s.write(t, ".config/openstack/clouds.yaml", entry)
		wantText(t, harness.Run(t, s.env, "openstack", "token", "issue").OK(t), user.ID)
	})

	// An old openrc names a tenant in place of a project.
	usesProxy("clouds.yaml from a tenant", func(t *testing.T) {
		old := withVariables(t, user).with("OS_PROJECT_NAME=", "OS_TENANT_NAME="+user.Project, "OS_INTERFACE=public")
		entry := old.osproxy(t, append(flags, "--format=clouds.yaml", "--cacert="+old.write(t, "ca.pem", harness.ReadFile(t, bundle)))...).OK(t)
		s := newShell(t, harness.BareEnv(t)).with("OS_CLOUD=osproxy")
		s.write(t, ".config/openstack/clouds.yaml", entry)
		s.write(t, ".config/openstack/secure.yaml", "clouds: {osproxy: {auth: {password: "+user.Password+"}}}")
		wantText(t, entry, "interface: public")
		wantText(t, harness.Run(t, s.env, "openstack", "token", "issue").OK(t), user.ID, "project_id")
	})

	usesProxy("terraform", func(t *testing.T) {
		tofu := lab.As(user).Tofu(t, harness.Provider3, `data "openstack_networking_network_v2" "public" { name = "public" }`)
		harness.Check(t, os.WriteFile(filepath.Join(tofu.Dir, "provider.tf"), []byte(s.osproxy(t, append(flags, "--format=terraform")...).OK(t)), 0o600))
		tofu.Apply(t)
	})

	// git reads the dialect that cloud.conf is written in.
	conf := s.write(t, "cloud.conf", s.osproxy(t, append(flags, "--format=cloud.conf")...).OK(t))
	wantText(t, harness.Run(t, s.env, "git", "config", "--file", conf, "--list").OK(t), "global.auth-url="+proxy.AuthURL+"\nglobal.ca-file="+bundle+"\n")
}
