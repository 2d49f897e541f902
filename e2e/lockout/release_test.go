//go:build e2e

package lockout_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// release runs `osproxy release` in the shell of the proxy's client.
func (s *scene) release(args ...string) harness.Result {
	s.Helper()
	return harness.Run(s, s.proxy.As(s.user).Env(s), harness.Binary(s), append([]string{"release"}, args...)...)
}

func (s *scene) expectSaid(answer harness.Response, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(answer.Body, phrase) {
			s.Errorf("no %q in %s", phrase, answer.Body)
		}
	}
}

func (s *scene) mistype(times int) {
	s.Helper()
	for range times {
		s.expectRefused(harness.UniqueName("typo"))
	}
}

func TestTyposThatAreEachCorrectedNeverAddUp(t *testing.T) {
	s := start(t)
	for range threshold + 1 {
		s.mistype(1)
		s.expectAccepted(s.user.Password)
	}
}

func TestAPasswordThatReachesItsClientBeforeKeystone(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	s.expectRefused("early")
	s.expectRefused("early")
	s.expectFailures(1)
	s.setPassword("early")
	harness.Eventually(t, "the new password to get in", func() bool { return s.login("early").Status == http.StatusCreated })
}

func TestThreeTyposAHelpdeskResetAndARelease(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	s.mistype(threshold - 2)
	s.user = s.lab.ChangePassword(t, s.user)
	s.expectSaid(s.login(s.user.Password).Expect(t, http.StatusTooManyRequests), s.user.Name, "Waiting helps", "osproxy release")

	// With no proxy running, and the shell pointed at the cloud, as between two runs of exec.
	s.proxy.Stop(t)
	shell := append(s.lab.As(s.user).Env(t), "OSPROXY_STATE_DIR="+s.proxy.StateDir)
	if said := harness.Run(t, shell, harness.Binary(t), "release").OK(t); !strings.Contains(said, s.proxy.StateDir) {
		t.Errorf("release does not name the store: %s", said)
	}
	s.proxy.Start(t)
	s.expectAccepted(s.user.Password)
}

func TestANewUsersFourTyposAndAConfirmedRelease(t *testing.T) {
	s := start(t)
	s.mistype(threshold - 1)
	s.expectSaid(s.login(s.user.Password).Expect(t, http.StatusTooManyRequests), "Waiting does not help")
	s.release().Fails(t, "--yes")
	s.expectFailures(threshold - 1)
	s.release("--yes").OK(t)
	s.expectFailures(0)
	s.expectAccepted(s.user.Password)
}

func TestAReleaseWithAWrongPasswordCostsOneAttempt(t *testing.T) {
	s := start(t)
	s.user.Password = "stale"
	s.expectRefused("stale")
	s.release().Fails(t, "refused", "holds stand")
	s.expectFailures(2)
}

func TestNamesakesInMadeUpDomainsAndARelease(t *testing.T) {
	s := start(t, "--rate=1000/s")
	for i := range 65 {
		s.expectTurnedAway(s.proxy.PostLogin(t, loginAs(fmt.Sprintf(`"name": %q, "domain": {"name": "made-up-%d"}`, s.user.Name, i), "guess")))
	}
	s.expectSaid(s.login(s.user.Password).Expect(t, http.StatusTooManyRequests), "Waiting helps")
	s.release().OK(t)
	s.expectAccepted(s.user.Password)
}

func TestARightPasswordWithAWrongProjectSaysSo(t *testing.T) {
	s := start(t)
	mistaken := s.proxy.As(s.user)
	mistaken.Project = "no-such-project"
	mistaken.OpenStack(t, "token", "issue").Fails(t, s.user.Name, "is right", "OS_PROJECT_NAME")
}

func TestARunningProxyDoesNotUndoAPurge(t *testing.T) {
	s := start(t)
	s.mistype(threshold - 1)
	s.user = s.lab.ChangePassword(t, s.user)
	s.proxy.Command(t, "release", "--unconfirmed", "--reset").OK(t)
	s.expectAccepted(s.user.Password)
}

func TestStatusAndReleaseSayWhatTheyKnow(t *testing.T) {
	config := harness.YAML(t, "limits:\n  burst: 50\n")
	s := start(t, config)
	s.mistype(threshold - 1)
	harness.Check(t, os.WriteFile(strings.TrimPrefix(config, "--config="), []byte("limits:\n  brust: 50\n"), 0o600))

	if said := s.proxy.Command(t, "status").OK(t) + s.proxy.Stderr(t); strings.Contains(said, s.user.Name) || !strings.Contains(said, s.proxy.StateDir) {
		t.Errorf("status must name the store, and nothing a name that never logged in:\n%s", said)
	}
	if said := s.proxy.Command(t, "release", s.user.Name).OK(t); !strings.Contains(said, "still held") || strings.Contains(said, "released") {
		t.Errorf("release said: %s", said)
	}
	harness.Run(t, s.proxy.As(s.user).Env(t), harness.Binary(t), "status").Fails(t, "no proxy has used")

	s.release("--yes").OK(t)
	s.mistype(1)
	offered := harness.Run(t, harness.BareEnv(t), harness.Binary(t), "__complete", "release",
		"--auth-url="+s.lab.AuthURL, "--state-dir="+s.proxy.StateDir, "user-").OK(t)
	if !strings.HasPrefix(offered, s.user.Name+"@Default\n") {
		t.Errorf("completion offers %s", offered)
	}
}
