//go:build e2e

package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"

	"github.com/osproxy/osproxy/e2e/harness"
)

// workflows are GitHub's, as docs/ci.md gives them.
func workflows(t *testing.T) []string {
	t.Helper()
	found := regexp.MustCompile("(?m)^on:\n[^`]*").FindAllString(harness.ReadFile(t, source("docs/ci.md")), -1)
	if len(found) != 2 {
		t.Fatalf("docs/ci.md has %d workflows, want 2", len(found))
	}
	return found
}

func TestDocumentedWorkflowsAreValid(t *testing.T) {
	t.Parallel()
	const newerThanActionlint = `unexpected key "queue" for "concurrency"` // as of 1.7.12
	for _, workflow := range workflows(t) {
		tool(t, "actionlint", "-ignore", newerThanActionlint, harness.WriteFile(t, "workflow.yaml", workflow)).OK(t)
	}
}

func TestDocumentedJobWithAnApplicationCredentialCannotLock(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	credential, err := applicationcredentials.Create(t.Context(), lab.As(user).Service(t, openstack.NewIdentityV3),
		user.ID, applicationcredentials.CreateOpts{Name: "ci"}).Extract()
	harness.Check(t, err)
	module := lab.As(user).Tofu(t, harness.Provider3, `data "openstack_networking_network_v2" "public" { name = "public" }`)
	programs, summary := t.TempDir(), harness.WriteFile(t, "summary", "")
	harness.Check(t, os.Symlink(staticBinary(t), filepath.Join(programs, "osproxy")))

	runJob := func(secret string) harness.Result {
		job := fromYAML[struct {
			Jobs map[string]struct {
				Env   map[string]string
				Steps []struct{ Run string }
			}
		}](t, strings.NewReplacer(exampleCloud, lab.Named(harness.CloudHost).AuthURL,
			"${{ secrets.CREDENTIAL_ID }}", credential.ID, "${{ secrets.CREDENTIAL_SECRET }}", `"`+secret+`"`,
		).Replace(workflows(t)[0])).Jobs["apply"]
		env := append(harness.BareEnv(t), module.Environ...)
		env = append(env, "PATH="+programs+":"+os.Getenv("PATH"), "CI=true", "GITHUB_STEP_SUMMARY="+summary,
			"OS_CACERT="+lab.CAFile, "OS_REGION_NAME=RegionOne")
		for name, value := range job.Env {
			env = append(env, name+"="+value)
		}
		script := `cd "$0"`
		for _, step := range job.Steps {
			script += "\n" + step.Run
		}
		return harness.Run(t, env, "bash", "-ec", script, module.Dir)
	}

	runJob("stale").Fails(t, "401")
	if got := lab.Failures(t, user); got != 0 {
		t.Errorf("Keystone counts %d failures, want 0", got)
	}
	mustContain(t, "Terraform's output", runJob(credential.Secret).OK(t), "Apply complete!")
	mustContain(t, "the job's summary", harness.ReadFile(t, summary), "network")
}
