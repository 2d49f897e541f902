//go:build e2e

package lockout_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestPasswordChangedDuringAnApplyCostsOneFailure(t *testing.T) {
	t.Parallel()
	for _, provider := range []harness.Provider{harness.Provider3, harness.Provider1} {
		t.Run(string(provider), func(t *testing.T) {
			s := start(t)
			// All ports but the first wait at a front until the password has changed.
			var ports atomic.Int64
			changed, resume := context.WithCancel(t.Context())
			defer resume()
			neutron := s.lab.Forward(t, harness.Neutron)
			region := s.lab.NewRegion(t, s.lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/ports") && ports.Add(1) > 1 {
					<-changed.Done()
				}
				neutron.ServeHTTP(w, r)
			})))
			stack := s.proxy.As(s.user).In(region).Ports(t, provider, 60)
			apply := stack.Start(t, "apply", "-auto-approve")
			harness.Eventually(t, "the second port", func() bool { return ports.Load() > 1 || !apply.Running() })
			s.user = s.lab.ChangePassword(t, s.user)
			s.lab.FlushTokens(t)
			resume()

			apply.Wait(t).Fails(t, "re-authenticate")
			s.expectFailures(1)
			if kept := s.proxy.Metric(t, "osproxy_login_failures_prevented_total"); kept < threshold-1 {
				t.Errorf("the proxy kept only %v logins from Keystone, too few to have locked the account", kept)
			}
			stack.Client.User = s.user
			stack.Run(t, "plan").OK(t)
			s.expectFailures(0)
		})
	}
}

func TestFiftyStaleLoginsAtOnceCostOneFailure(t *testing.T) {
	s := start(t)
	for _, answer := range atOnce(50, func(int) harness.Response { return s.login("stale") }) {
		answer.Expect(t, http.StatusUnauthorized)
	}
	s.expectFailures(1)
	s.expectAccepted(s.user.Password)
}

func TestProcessesThatShareAFolderShareTheCount(t *testing.T) {
	s := start(t)
	second := s.lab.NewProxy(t)
	second.StateDir = s.proxy.StateDir
	second.Start(t)
	login := func(i int, password string) harness.Response {
		return []*harness.Proxy{s.proxy, second}[i%2].As(s.user.WithPassword(password)).RawLogin(t)
	}
	for _, answer := range atOnce(20, func(i int) harness.Response { return login(i, "stale") }) {
		answer.Expect(t, http.StatusUnauthorized)
	}
	s.expectFailures(1)
	for _, answer := range atOnce(10, func(i int) harness.Response { return login(i, harness.UniqueName("typo")) }) {
		s.expectTurnedAway(answer)
	}
	s.expectUnlocked()
}

// rclone sends each refused login twice.
func TestCrashLoopCostsOneFailure(t *testing.T) {
	s := start(t)
	for run := range 2 * threshold {
		s.proxy.As(s.user.WithPassword("stale")).Rclone(t, "lsd", "swift:").Fails(t, "Authorization Failed")
		if run%2 == 0 {
			s.proxy.Kill()
			s.proxy.Start(t)
		}
	}
	s.expectFailures(1)
	s.expectAccepted(s.user.Password)
}

func TestProxyKilledDuringEveryLoginNeverLocks(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	s := &scene{t, lab, lab.NewProxy(t), lab.NewUser(t)}
	// Keystone counts each wrong password, but the proxy dies before it hears so.
	counted := make(chan struct{})
	keystone := lab.Forward(t, harness.Keystone)
	keystone.ModifyResponse = func(response *http.Response) error {
		if request := response.Request; response.StatusCode == http.StatusUnauthorized && request.UserAgent() == "doomed" {
			counted <- struct{}{}
			<-request.Context().Done()
		}
		return nil
	}
	s.proxy.Upstream.AuthURL = lab.StartFront(t, keystone) + "/identity/v3"
	s.proxy.Start(t)

	for range 2 * threshold {
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			s.login("stale", "User-Agent", "doomed")
		}()
		select {
		case <-counted:
		case <-answered:
		}
		s.proxy.Kill()
		<-answered
		s.proxy.Start(t)
	}
	if got := lab.Failures(t, s.user); got < 1 || 2*got >= threshold {
		t.Fatalf("Keystone counts %d failures, want one password's share: 1 or 2", got)
	}
	s.expectAccepted(s.user.Password)
}

func TestStaleClientNeverDisturbsACurrentOne(t *testing.T) {
	s := start(t)
	for range 3 {
		passwords := []string{"stale", "stale", "stale", s.user.Password}
		for i, answer := range atOnce(20, func(i int) harness.Response { return s.login(passwords[i%4]) }) {
			if passwords[i%4] == "stale" {
				answer.Expect(t, http.StatusUnauthorized)
			} else {
				answer.Expect(t, http.StatusCreated)
			}
		}
		if got := s.lab.Failures(t, s.user); got > 1 {
			t.Fatalf("Keystone counts %d failures, want at most 1", got)
		}
	}
}

func TestEachNewPasswordWorksOnItsFirstTry(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password)
	for range 3 {
		old := s.user.Password
		s.user = s.lab.ChangePassword(t, s.user)
		for range threshold {
			s.expectRefused(old)
		}
		s.expectFailures(1)
		s.expectAccepted(s.user.Password)
	}
}

func TestMistypedProjectNeverBlocksTheCorrectedLogin(t *testing.T) {
	s := start(t)
	for _, project := range []string{"no-such-project", s.lab.Admin.Project} {
		mistaken := s.proxy.As(s.user)
		mistaken.Project = project
		for range threshold {
			mistaken.RawLogin(t).Expect(t, http.StatusUnauthorized)
		}
		s.expectFailures(0)
		s.expectAccepted(s.user.Password)
	}
}
