//go:build e2e

package follow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// applyAround runs one apply under exec, which stops for each change and then makes a network.
func applyAround(t *testing.T, user harness.User, secret mount, changes ...func()) (log string) {
	lab := harness.FindLab(t)
	hcl := `resource "openstack_networking_network_v2" "n0" {}`
	for i := range changes {
		hcl += fmt.Sprintf(`
resource "terraform_data" "stop%[1]d" {
  depends_on = [openstack_networking_network_v2.n%[1]d]
  provisioner "local-exec" { command = "touch stopped%[1]d; until [ -e resume%[1]d ]; do sleep 0.1; done" }
}
resource "openstack_networking_network_v2" "n%[2]d" { depends_on = [terraform_data.stop%[1]d] }`, i, i+1)
	}
	tofu, path := lab.As(user).Tofu(t, harness.Provider3, hcl), filepath.Join(string(secret), "clouds.yaml")
	env := slices.Concat(harness.BareEnv(t), tofu.Environ, []string{"OS_CLOUD=lab", "OS_CLIENT_CONFIG_FILE=" + path})
	apply := harness.Start(t, env, harness.Binary(t), "exec", "--follow="+path, "--lockout-threshold=3", "--", "tofu", "-chdir="+tofu.Dir, "apply", "-auto-approve")
	for i, change := range changes {
		harness.Eventually(t, "the apply to stop", func() bool {
			_, err := os.Stat(filepath.Join(tofu.Dir, fmt.Sprint("stopped", i)))
			return err == nil || !apply.Running()
		})
		change()
		harness.Check(t, os.WriteFile(filepath.Join(tofu.Dir, fmt.Sprint("resume", i)), nil, 0o600))
	}
	result := apply.Wait(t)
	result.OK(t)
	if made := strings.Count(tofu.State(t), user.ProjectID); made != len(changes)+1 {
		t.Errorf("%d networks are in the user's project", made)
	}
	return result.Stderr
}

func saveCloudsYAML(t *testing.T, secret mount, auth string) {
	cloud := harness.FindLab(t).Named(harness.CloudHost)
	secret.set(t, map[string]string{"clouds.yaml": fmt.Sprintf(
		"clouds:\n  lab:\n    region_name: RegionOne\n    cacert: %s\n    auth: {auth_url: %q, %s}\n", cloud.CAFile, cloud.AuthURL, auth)})
}

func wantFollowed(t *testing.T, log string, want int) {
	t.Helper()
	if got := strings.Count(log, "login followed"); got != want {
		t.Errorf("%d logins were followed, want %d:\n%s", got, want, log)
	}
	wantLog(t, log, "Terraform")
}

func TestAnApplyOutlivesTwoRotationsAndARollback(t *testing.T) {
	t.Parallel()
	user, secret := harness.FindLab(t).NewUser(t), mount(t.TempDir())
	save := func(password string) {
		saveCloudsYAML(t, secret, fmt.Sprintf("username: %s, password: %q, project_name: %s, domain_name: Default", user.Name, password, user.Project))
	}
	second, third := awkward(), awkward()
	save(user.Password)
	log := applyAround(t, user, secret,
		func() { save(second) },
		func() { setPassword(t, user, second) },
		func() { setPassword(t, user, third); save(third) },
		func() { setPassword(t, user, user.Password); save(user.Password) },
	)
	wantFollowed(t, log, 2)
	wantNoFailures(t, user)
}

func TestAnApplyOutlivesASwapOfApplicationCredentials(t *testing.T) {
	t.Parallel()
	user, secret := harness.FindLab(t).NewUser(t), mount(t.TempDir())
	save := func(a application) {
		saveCloudsYAML(t, secret, fmt.Sprintf("application_credential_id: %q, application_credential_secret: %q", a.id, a.secret))
	}
	first, second := newApplication(t, user), newApplication(t, user)
	save(first)
	wantFollowed(t, applyAround(t, user, secret, func() { save(second); first.delete(t, user) }), 1)
}
