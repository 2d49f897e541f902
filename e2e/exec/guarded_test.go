//go:build e2e

package exec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// withNoCloud has no OS_* variable. The lab's CA stands in for the system's roots.
func withNoCloud(t testing.TB) shell {
	ca := harness.FindLab(t).CAFile
	return newShell(t, harness.BareEnv(t)).with("SSL_CERT_FILE="+ca, "REQUESTS_CA_BUNDLE="+ca)
}

func (s shell) exec(t testing.TB, args ...string) harness.Result {
	t.Helper()
	return s.osproxy(t, append([]string{"exec"}, args...)...)
}

// tofu returns the shell, and the command, that run OpenTofu in a new folder with hcl.
func (s shell) tofu(t testing.TB, hcl string) (_ shell, dir string, command []string) {
	t.Helper()
	folder := harness.FindLab(t).As(nobody()).Tofu(t, harness.Provider3, hcl)
	return s.with(folder.Environ...).with("HOME=" + s.home), folder.Dir, []string{"tofu", "-chdir=" + folder.Dir}
}

// providerBlock takes its password from TF_VAR_password.
func providerBlock(authURL string, user harness.User, extra string) string {
	return fmt.Sprintf(`provider "openstack" {
  auth_url         = %s
  user_name        = %q
  password         = var.password
  tenant_id        = %q
  user_domain_name = "Default"
  region           = "RegionOne"
  %s
}
`, authURL, user.Name, user.ProjectID, extra)
}

const passwordVariable = "variable \"password\" {}\n"

const pacedReads, pacedRate = 10, 4

// reads makes calls to Neutron that the lab's log shows under the user's name.
func reads(user harness.User, extra string) string {
	return fmt.Sprintf("data \"openstack_networking_port_ids_v2\" %q {\n count = %d\n name = \"%s-${count.index}\"\n %s\n}\n",
		harness.UniqueName("reads"), pacedReads, user.Name, extra)
}

// A client prepares its files, and returns how to run it with a password.
type client func(t *testing.T, s shell, user harness.User) (run func(password string, flags ...string) harness.Result)

// terraform is a client whose prepare returns its configuration, and its clouds.yaml if it has one.
func terraform(prepare func(t *testing.T, user harness.User) (hcl, cloudsYAML string)) client {
	return func(t *testing.T, s shell, user harness.User) func(string, ...string) harness.Result {
		hcl, cloudsYAML := prepare(t, user)
		s, dir, command := s.tofu(t, passwordVariable+hcl)
		if cloudsYAML != "" {
			s = s.with("SSL_CERT_FILE=", "REQUESTS_CA_BUNDLE=") // only the entry names the CA
		}
		return func(password string, flags ...string) harness.Result {
			if cloudsYAML != "" {
				harness.Check(t, os.WriteFile(filepath.Join(dir, "clouds.yaml"), []byte(strings.ReplaceAll(cloudsYAML, "PASSWORD", password)), 0o600))
			}
			return s.with("TF_VAR_password="+password).exec(t, slices.Concat(flags, command, []string{"plan"})...)
		}
	}
}

// program is a client whose prepare writes its files, and returns its command.
func program(prepare func(t *testing.T, s shell, user harness.User) []string) client {
	return func(t *testing.T, s shell, user harness.User) func(string, ...string) harness.Result {
		return func(password string, flags ...string) harness.Result {
			return withAnsible(t, s).exec(t, append(flags, prepare(t, s, user.WithPassword(password))...)...)
		}
	}
}

func withAnsible(t testing.TB, s shell) shell {
	return s.with("ANSIBLE_COLLECTIONS_PATH="+harness.FindLab(t).AnsibleCollections, "ANSIBLE_INVENTORY_UNPARSED_WARNING=false", "ANSIBLE_LOCALHOST_WARNING=false")
}

func rcloneConf(authURL string, user harness.User) string {
	return fmt.Sprintf("[remote]\ntype = swift\nauth = %s\nuser = %s\nkey = %s\ntenant_id = %s\ndomain = Default\nregion = RegionOne\n",
		authURL, user.Name, user.Password, user.ProjectID)
}

func TestEveryWayToNameACloudIsGuardedAndPaced(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	cloud := lab.Named(harness.CloudHost)
	literal := strconv.Quote(cloud.AuthURL)
	neutron := harness.WithHost(lab.StartFront(t, lab.Forward(t, harness.Neutron)), harness.SiteHost)
	const swiftRule = "limits: {rules: [{rate: 10/s, match: {service: object-store}}]}"
	for name, test := range map[string]struct {
		client    client
		staleRuns int // directly, each would cost a failure
		service   string
		config    string // without which that service would get a tunnel
	}{
		"a literal auth_url": {staleRuns: 6, service: "network", client: terraform(func(_ *testing.T, user harness.User) (string, string) {
			return providerBlock(literal, user, "") + reads(user, ""), ""
		})},
		"a variable, and an override in allow_hosts": {staleRuns: 2, service: "unknown", config: "upstream: {allow_hosts: [" + neutron + "]}", client: terraform(func(_ *testing.T, user harness.User) (string, string) {
			override := fmt.Sprintf(`endpoint_overrides = { network = "%s/v2.0/" }`, neutron)
			return `variable "url" { default = ` + literal + " }\n" + providerBlock("var.url", user, override) + reads(user, ""), ""
		})},
		"cloud, with -chdir": {staleRuns: 2, service: "network", client: terraform(func(_ *testing.T, user harness.User) (string, string) {
			return "provider \"openstack\" { cloud = \"x\" }\n" + reads(user, ""), "clouds:\n  x: " + cloudEntry(cloud, user, "password: PASSWORD") + "\n  unused: {}"
		})},
		"Ansible's auth": {staleRuns: 2, service: "identity", client: program(func(_ *testing.T, _ shell, user harness.User) []string {
			auth := fmt.Sprintf(`{"auth": {"auth_url": %s, "username": %q, "password": %q, "project_id": %q, "user_domain_name": "Default"}}`,
				literal, user.Name, user.Password, user.ProjectID)
			return []string{"ansible", "localhost", "-m", "openstack.cloud.auth", "-a", auth}
		})},
		"an rclone remote": {staleRuns: 2, service: "object-store", config: swiftRule, client: program(func(t *testing.T, s shell, user harness.User) []string {
			s.write(t, ".config/rclone/rclone.conf", rcloneConf(cloud.AuthURL, user))
			return []string{"rclone", "lsd", "remote:"}
		})},
		"--os-auth-url": {staleRuns: 2, service: "network", client: program(func(_ *testing.T, _ shell, user harness.User) []string {
			return []string{"openstack", "--os-auth-url", cloud.AuthURL, "--os-username", user.Name, "--os-password", user.Password, "--os-cacert", lab.CAFile,
				"--os-project-id", user.ProjectID, "--os-user-domain-name", "Default", "--os-region-name", "RegionOne", "network", "list"}
		})},
		"an openrc inside the command": {staleRuns: 2, service: "object-store", config: swiftRule, client: program(func(t *testing.T, s shell, user harness.User) []string {
			openrc := fmt.Sprintf("export OS_AUTH_URL=%s OS_USERNAME=%s OS_PASSWORD=%s OS_PROJECT_ID=%s OS_USER_DOMAIN_NAME=Default OS_IDENTITY_API_VERSION=3",
				cloud.AuthURL, user.Name, user.Password, user.ProjectID)
			return []string{"sh", "-c", `. "$0" && swift stat`, s.write(t, "openrc", openrc)}
		})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user := lab.NewUser(t)
			run := test.client(t, withNoCloud(t), user)
			for range test.staleRuns {
				run("stale").Fails(t, "osproxy: ")
			}
			if failures := lab.Failures(t, user); failures != 1 {
				t.Fatalf("Keystone counted %d failures in %d runs, want 1", failures, test.staleRuns)
			}
			result := run(user.Password, fmt.Sprintf("--rate=%d/s", pacedRate), "--burst=1", "--access-log", harness.YAML(t, test.config))
			proxied(t, result)
			wantText(t, result.Stderr, `"service":"`+test.service+`"`)
			if strings.Contains(result.Command, " tofu ") {
				wantPaced(t, user)
			}
		})
	}
}

// wantPaced checks, by the lab's log, that the user's reads arrived no faster than pacedRate.
func wantPaced(t *testing.T, user harness.User) {
	t.Helper()
	var arrivals []time.Time
	for _, line := range harness.FindLab(t).AccessLog(t, "name="+user.Name) {
		fields := strings.Fields(line)
		ended, err := time.Parse(time.RFC3339, fields[0])
		harness.Check(t, err)
		took, err := time.ParseDuration(fields[7] + "s")
		harness.Check(t, err)
		arrivals = append(arrivals, ended.Add(-took))
	}
	if len(arrivals) != pacedReads {
		t.Fatalf("the lab's log has %d reads, want %d", len(arrivals), pacedReads)
	}
	slices.SortFunc(arrivals, time.Time.Compare)
	// The log has whole seconds.
	if span, least := arrivals[pacedReads-1].Sub(arrivals[0]), (pacedReads-1)*time.Second/pacedRate-time.Second; span < least {
		t.Errorf("the reads arrived within %v, want at least %v", span, least)
	}
}

func TestTwoAliasesForTwoClouds(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	hcl, users := passwordVariable, []harness.User{lab.NewUser(t), lab.NewUser(t)}
	for i, host := range []string{harness.CloudHost, harness.OtherHost} {
		block := providerBlock(strconv.Quote(lab.Named(host).AuthURL), users[i], fmt.Sprintf(`alias = "c%d"`, i))
		hcl += strings.Replace(block, "var.password", fmt.Sprintf("%q", users[i].Password+"${var.password}"), 1) + reads(users[i], fmt.Sprintf("provider = openstack.c%d", i))
	}
	s, _, tofu := withNoCloud(t).tofu(t, hcl)
	for range 2 {
		s.with("TF_VAR_password=-stale").exec(t, append(tofu, "plan")...).Fails(t, "401")
	}
	for _, user := range users {
		if failures := lab.Failures(t, user); failures != 1 {
			t.Fatalf("Keystone counted %d failures in 2 runs, want 1", failures)
		}
	}
	proxied(t, s.with("TF_VAR_password=").exec(t, slices.Concat([]string{fmt.Sprintf("--rate=%d/s", pacedRate), "--burst=1"}, tofu, []string{"plan"})...))
	for _, user := range users {
		wantPaced(t, user)
	}
}

func TestEveryRefusalInCIIsWarnedOf(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	const warning = "reruns will lock the account"
	job := func(s shell, ci string, user harness.User) bool {
		return strings.Contains(s.with("CI="+ci).exec(t, login(user)...).Stderr, warning)
	}
	runner := withVariables(t, user)
	// A cache may restore the same old records for every job.
	if !job(runner, "true", user.WithPassword("stale")) || !job(runner, "true", user.WithPassword("other")) {
		t.Error("no warning after a refusal, in CI, with no shared store")
	}
	if job(withVariables(t, user), "", user.WithPassword("stale")) || job(withVariables(t, user), "true", user) {
		t.Error("a warning outside CI, or with no refusal")
	}
}
