//go:build e2e

// Package report_test checks what exec tells of a run, with real clients.
package report_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/e2e/harness"
)

func osproxyExec(t *testing.T, env []string, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, env, harness.Binary(t), append([]string{"exec"}, args...)...)
}

func wantMatch(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("want %s in:\n%.6000s", pattern, got)
		}
	}
}

func TestReportsOfAnApplyAndADestroy(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	client := lab.Named(harness.CloudHost).As(lab.NewUser(t))
	stack := client.Ports(t, harness.Provider3, 4)
	file := filepath.Join(t.TempDir(), "run.json")

	applied := tofu(t, stack, "--report="+file, "apply", "-auto-approve")
	applied.OK(t)
	var run struct {
		Program string `json:"program"`
		Totals  struct {
			Requests int `json:"requests"`
		} `json:"totals"`
		Routes []struct {
			Errors int `json:"errors"`
		} `json:"routes"`
		Deleted []struct{} `json:"deleted"`
		Created []struct {
			Kind      string `json:"kind"`
			Resources []struct {
				ID string `json:"id"`
			} `json:"resources"`
		} `json:"created"`
		Timeline []struct{} `json:"timeline"`
	}
	harness.Check(t, json.Unmarshal([]byte(harness.ReadFile(t, file)), &run))
	created, state := map[string]int{}, stack.State(t)
	for _, change := range run.Created {
		for _, resource := range change.Resources {
			if strings.Contains(state, `"id":"`+resource.ID+`"`) {
				created[change.Kind]++
			}
		}
	}
	if want := map[string]int{"networks": 1, "subnets": 1, "security-groups": 1, "security-group-rules": 3, "ports": 4}; !maps.Equal(created, want) {
		t.Errorf("the report and the state agree on %v, want %v", created, want)
	}
	failed := 0
	for _, route := range run.Routes {
		failed += route.Errors
	}
	if run.Program != "tofu" || len(run.Deleted) > 0 || len(run.Timeline) != run.Totals.Requests || failed > 0 {
		t.Errorf("got %+v", run)
	}

	destroyed := tofu(t, stack, "--report", "destroy", "-auto-approve")
	destroyed.OK(t)
	wantMatch(t, destroyed.Stderr, `network +DELETE +/v2\.0/ports/\{id\} +4 +\S+ +\d`, `Deleted.*\n(.*\n)*network +ports +4 +stack\S+-plain-\d`, `osproxy: \d+ requests: .*\n$`)
}

func TestThePageOfAnUploadHasNoObjectName(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	client, file := lab.Named(harness.CloudHost).As(lab.NewUser(t)), filepath.Join(t.TempDir(), "run.html")
	const script = `echo 1 >payroll && printf 'container create salaries\nobject create salaries payroll\n' | openstack`
	// Only a rule brings an object store's traffic through the stages.
	rule := harness.YAML(t, "limits: {rules: [{match: {service: object-store}, rate: 100/s}]}")
	osproxyExec(t, client.Env(t), rule, "--report="+file, "--", "sh", "-c", script).OK(t)

	page := harness.ReadFile(t, file)
	wantMatch(t, page, `PUT /v1/\{account\}/\{container\}/\{object\}`, `<td>objects</td><td class="number">1<`)
	for _, secret := range []string{"payroll", "salaries", client.Password, "gAAAA"} {
		if strings.Contains(page, secret) {
			t.Errorf("the page has %s", secret)
		}
	}
}

func TestABadReportFileStopsTheCommand(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	env, dir := lab.As(lab.NewUser(t)).Env(t), t.TempDir()
	ran := filepath.Join(dir, "ran")
	osproxyExec(t, env, "--report=run.txt", "--", "touch", ran).Fails(t, "must end in .html, .md or .json")
	osproxyExec(t, env, "--report="+dir+"/missing/run.html", "--", "touch", ran).Fails(t, "cannot write")
	if _, err := os.Stat(ran); err == nil {
		t.Error("the command ran")
	}
}

func TestARefusedLoginIsToldOfInSentences(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	env := lab.As(lab.NewUser(t).WithPassword("stale")).Env(t)
	// The client's own words are lost, as they are in a script that retries.
	result := osproxyExec(t, env, "--", "sh", "-c", "for try in 1 2 3; do rclone --retries=1 --swift-env-auth lsd :swift: 2>/dev/null; done")
	result.Fails(t, "osproxy: warning: Keystone refused a password", "1 login refused by Keystone", "logins kept from Keystone")
	wantNone(t, result.Stderr, "level=", "answered locally")
	if strings.Count(result.Stderr, "run `osproxy release`") != 1 {
		t.Errorf("want the remedy once in:\n%s", result.Stderr)
	}
	t.Log(result.Stderr)
}

func TestAJobsSummaryHasTheCloudsReasonAndTheLogOnlyJSON(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	summary := harness.WriteFile(t, "step_summary_1", "earlier\n")
	env := append(lab.Named(harness.CloudHost).As(lab.NewUser(t)).Env(t), "GITHUB_STEP_SUMMARY="+summary)
	const script = `printf 'container list\nsecurity group create web\n%s\n%s\n%s\n' "$0" "$0" "$0" | openstack >/dev/null 2>&1`
	result := osproxyExec(t, env, "--log-format=json", "--rate=50/s", "--report="+summary, "--", "sh", "-c", script, "security group rule create --protocol tcp --dst-port 22 web")

	wantMatch(t, harness.ReadFile(t, summary), `^earlier\n\n### `, "`/v2.0/security-group-rules` . 409 . 2 . `Security group rule already exists")
	wantMatch(t, result.Stderr, `"msg":"\d+ requests: 2 failed. The rate did not apply to https://`+harness.WithHost(lab.Address(harness.Swift), harness.CloudHost))
	for line := range strings.Lines(result.Stderr) {
		if !jsontext.Value(line).IsValid() {
			t.Errorf("not JSON: %s", line)
		}
	}
	if result := osproxyExec(t, env, "--quiet", "--", "true"); result.Stderr != "" {
		t.Errorf("a quiet run said: %s", result.Stderr)
	}
}

func TestATerminalIsToldWhyTheCommandWaits(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	// The client asks by id and then by name, and the second request must wait.
	command := "exec " + harness.Binary(t) + " exec --rate=3/m --burst=1 -- openstack network show missing"
	terminal := harness.Start(t, lab.As(lab.NewUser(t)).Env(t), "script", "--quiet", "--command="+command, os.DevNull)
	harness.Eventually(t, "a message about the wait", func() bool {
		return strings.Contains(terminal.Stdout(t), "osproxy: waiting: 1 request for the rate limit (--rate)\r\n")
	})
	terminal.Signal(t, syscall.SIGTERM)
	terminal.Wait(t)
}
