//go:build e2e

package lockout_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// shell runs osproxy with a client's variables, on the proxy's state folder.
func (s *scene) shell(client harness.Client, args ...string) harness.Result {
	s.Helper()
	return harness.Run(s, append(client.Env(s), "OSPROXY_STATE_DIR="+s.proxy.StateDir), harness.Binary(s), args...)
}

func TestEveryCommandUsesTheThresholdThatExecWasGiven(t *testing.T) {
	s := start(t)
	cloud := s.lab.Named(harness.CloudHost)
	typo := func() harness.Client { return cloud.As(s.user.WithPassword(harness.UniqueName("typo"))) }
	issue := []string{"--", "openstack", "token", "issue"}
	for range 2 {
		s.shell(typo(), append([]string{"exec", "--lockout-threshold=3"}, issue...)...).Fails(t, "401")
	}

	s.shell(typo(), append([]string{"exec"}, issue...)...).Fails(t, "2 of 2, at a lockout threshold of 3", "osproxy release")
	s.shell(typo(), "release").Fails(t, "--yes")
	s.shell(typo(), "doctor").Fails(t)
	s.expectFailures(2)
	if status := strings.Join(strings.Fields(s.shell(typo(), "status").OK(t)), " "); !strings.Contains(status, "threshold of 3") || !strings.Contains(status, "@Default 2 0 ") {
		t.Errorf("status says %s", status)
	}

	s.shell(typo(), "forget", "threshold").OK(t)
	s.shell(cloud.As(s.user), append([]string{"exec"}, issue...)...).OK(t)
}

// The lab's catalog lists Keystone as 127.0.0.1, and internally as localhost.
func TestThePublicAndTheInternalURLShareABudget(t *testing.T) {
	s := start(t)
	internal := s.lab.NewProxy(t)
	internal.Upstream, internal.StateDir = s.lab.Named("localhost"), s.proxy.StateDir
	internal.Start(t)
	s.proxy.As(s.user).Login(t)
	for i := range threshold - 1 {
		for _, proxy := range []*harness.Proxy{s.proxy, internal} {
			if _, err := proxy.As(s.user.WithPassword(fmt.Sprint("typo", i))).TryLogin(t.Context()); err == nil {
				t.Fatal("a typo got in")
			}
		}
	}
	s.expectFailures(threshold - 2)
	s.proxy.As(s.user).Login(t)
	internal.As(s.user).Login(t)
}

func TestPasswordsThatBreakKeystoneKeepNobodyOut(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	for i := range threshold - 2 {
		body := strings.Replace(s.user.LoginBody(), s.user.Password, fmt.Sprintf(`%d\u0000`, i), 1)
		if answer := s.proxy.PostLogin(t, body); answer.Status < http.StatusBadRequest {
			t.Fatalf("a password with a NUL got %d", answer.Status)
		}
	}
	s.proxy.Stop(t) // and with it the witness
	s.proxy.Start(t)
	s.proxy.As(s.user).Login(t)
}

func TestTerraformWithRetriesFailsAtOnceOnAHold(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	s.mistype(threshold - 2)
	const hcl = `provider "openstack" { max_retries = 3 }
data "openstack_identity_auth_scope_v3" "me" { name = "me" }`
	// A sleep for the half hour of this hold would pass the limit on a program's time.
	s.proxy.As(s.user.WithPassword("held")).Tofu(t, harness.Provider3, hcl).Run(t, "plan").Fails(t, "osproxy release", "3 of 4")
	s.expectFailures(threshold - 2)
}
