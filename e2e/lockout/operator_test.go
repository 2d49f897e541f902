//go:build e2e

package lockout_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestStatusNamesTheForgottenClient(t *testing.T) {
	s := start(t)
	stale := harness.UniqueName("stale")
	s.expectAccepted(s.user.Password)
	for range 3 {
		s.login(stale, "User-Agent", "forgotten-cron/1.0").Expect(t, http.StatusUnauthorized)
	}
	running := s.proxy.Command(t, "status").OK(t)
	s.proxy.Stop(t)
	stopped := s.proxy.Command(t, "status", "--json").OK(t)
	if !json.Valid([]byte(stopped)) {
		t.Errorf("status --json printed %s", stopped)
	}
	for _, output := range []string{running, stopped, s.proxy.Stderr(t)} {
		for _, want := range []string{s.user.Name, "127.0.0.1", "forgotten-cron/1.0"} {
			if !strings.Contains(output, want) {
				t.Errorf("no %q in:\n%s", want, output)
			}
		}
		if strings.Contains(output, stale) || strings.Contains(output, s.user.Password) {
			t.Errorf("a password is in:\n%s", output)
		}
	}
}

// setPassword is an administrator's reset, behind the proxy's back.
func (s *scene) setPassword(password string) {
	harness.Check(s, users.Update(s.Context(), s.lab.Keystone(s), s.user.ID, users.UpdateOpts{Password: password}).Err)
	harness.AwaitRevocation()
}

func TestReleaseForgetsARefusal(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	for _, account := range []string{s.user.Name, s.user.ID} {
		early := harness.UniqueName("early")
		s.expectRefused(early)
		s.mistype(1) // or the retry would come by itself
		s.setPassword(early)
		s.expectRefused(early)
		s.proxy.Command(t, "release", account).OK(t)
		s.expectAccepted(early)
	}
}

func TestReleaseCannotLockAndResetEndsTheHold(t *testing.T) {
	s := start(t)
	for range threshold - 1 {
		s.expectRefused(harness.UniqueName("typo"))
	}
	for range 2 {
		held := s.login(harness.UniqueName("typo")).Expect(t, http.StatusTooManyRequests)
		if held.Header.Get("Retry-After") != "" || !strings.Contains(held.Body, "release") {
			t.Errorf("a hold that waiting does not end must give the way out, and no Retry-After: %v %s", held.Header, held.Body)
		}
		s.proxy.Command(t, "release", s.user.Name).OK(t)
	}
	s.expectFailures(threshold - 1)

	s.user = s.lab.ChangePassword(t, s.user)
	s.login(s.user.Password).Expect(t, http.StatusTooManyRequests)
	s.proxy.Stop(t)
	s.proxy.Command(t, "release", s.user.Name, "--reset").OK(t)
	s.proxy.Start(t)
	s.expectAccepted(s.user.Password)
}

func TestResetThroughTheProxyEndsTheHold(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	for range 2 * threshold {
		s.expectTurnedAway(s.login(harness.UniqueName("typo")))
	}
	s.proxy.Do(t, http.MethodPatch, s.proxy.AuthURL+"/users/"+s.user.ID, `{"user": {"password": "next"}}`,
		"X-Auth-Token", s.lab.Keystone(t).Token()).Expect(t, http.StatusOK)
	harness.AwaitRevocation()
	s.expectAccepted("next")
}

func TestObserveModeOnlyReports(t *testing.T) {
	s := start(t, harness.YAML(t, "mode: observe\n"))
	for range 3 {
		if answer := s.login("stale").Expect(t, http.StatusUnauthorized); isLocal(answer) {
			t.Errorf("the proxy answered: %s", answer.Body)
		}
	}
	s.expectFailures(3)
	if got := s.proxy.Metric(t, "osproxy_observed_refusals_total", `reason="lockout"`); got != 2 {
		t.Errorf("the proxy would have refused %v logins, want 2", got)
	}

	var login struct{ Token struct{ Methods []string } }
	harness.Check(t, json.Unmarshal([]byte(s.login(s.user.Password).Expect(t, http.StatusCreated).Body), &login))
	if methods := strings.Join(login.Token.Methods, " "); methods != "password" {
		t.Errorf("the token's methods are %q: the login was not sent as it came", methods)
	}
}
