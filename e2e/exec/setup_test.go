//go:build e2e

// Package exec_test checks exec, env and doctor with real clients.
package exec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// shell is a person's environment, with a home that lasts from command to command.
type shell struct {
	env  []string
	home string // also has the state folder
}

func newShell(t testing.TB, env []string) shell {
	home := t.TempDir()
	return shell{append(env, "HOME="+home), home}
}

// withVariables has the OS_* variables of a client of the lab.
func withVariables(t testing.TB, user harness.User) shell {
	return newShell(t, harness.FindLab(t).As(user).Env(t))
}

func (s shell) with(variables ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], variables...)
	return s
}

func (s shell) start(t testing.TB, args ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, s.env, harness.Binary(t), args...)
}

func (s shell) osproxy(t testing.TB, args ...string) harness.Result {
	t.Helper()
	return s.start(t, args...).Wait(t)
}

func (s shell) write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(s.home, name)
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// cloudEntry is a cloud for clouds.yaml, on one line. extra adds to its auth mapping.
func cloudEntry(target harness.Target, user harness.User, extra string) string {
	return fmt.Sprintf("{region_name: RegionOne, cacert: %q, auth: {auth_url: %q, username: %q, project_name: %q, user_domain_name: Default, project_domain_name: Default, %s}}",
		target.CAFile, target.AuthURL, user.Name, user.Project, extra)
}

// withCloud has OS_CLOUD, a clouds.yaml, and the password in secure.yaml. The cloud is on loopback, so exec must copy the file.
func withCloud(t testing.TB, user harness.User) shell {
	s := newShell(t, harness.BareEnv(t)).with("OS_CLOUD=lab")
	s = s.with("OS_CLIENT_CONFIG_FILE=" + s.write(t, ".config/openstack/clouds.yaml", "clouds:\n  lab: "+cloudEntry(harness.FindLab(t).Target, user, "")+"\n"))
	s.write(t, ".config/openstack/secure.yaml", "clouds: {lab: {auth: {password: "+user.Password+"}}}")
	return s
}

var summary = regexp.MustCompile(`osproxy: \d+ requests?: .*\n$`)

// proxied returns the output of a command that succeeded, and used the proxy.
func proxied(t *testing.T, result harness.Result) string {
	t.Helper()
	out := result.OK(t)
	if !summary.MatchString(result.Stderr) || strings.Contains(result.Stderr, "warning") {
		t.Fatalf("want a summary and no warning, got:\n%s", result.Stderr)
	}
	return out
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("want %q in:\n%.4000s", text, got)
		}
	}
}

// script returns the path of a new shell script, alone in its folder.
func script(t testing.TB, name, body string) string {
	t.Helper()
	path := harness.WriteFile(t, name, "#!/bin/sh\n"+body+"\n")
	harness.Check(t, os.Chmod(path, 0o700))
	return path
}
