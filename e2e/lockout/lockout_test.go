//go:build e2e

// Package lockout_test checks the guard against Keystone's own count of failures.
package lockout_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// threshold is where the lab locks an account, and the proxy's default.
const threshold = 5

// scene is a new user behind a proxy of its own.
type scene struct {
	*testing.T
	lab   *harness.Lab
	proxy *harness.Proxy
	user  harness.User
}

func start(t *testing.T, flags ...string) *scene {
	t.Helper()
	t.Parallel()
	lab := harness.FindLab(t)
	return &scene{t, lab, lab.StartProxy(t, flags...), lab.NewUser(t)}
}

func (s *scene) login(password string, header ...string) harness.Response {
	return s.proxy.As(s.user.WithPassword(password)).RawLogin(s, header...)
}

func (s *scene) expectAccepted(password string) {
	s.Helper()
	s.login(password).Expect(s, http.StatusCreated)
}

func (s *scene) expectRefused(password string) {
	s.Helper()
	s.login(password).Expect(s, http.StatusUnauthorized)
}

func (s *scene) expectFailures(want int) {
	s.Helper()
	if got := s.lab.Failures(s, s.user); got != want {
		s.Fatalf("Keystone counts %d failures, want %d", got, want)
	}
}

// expectUnlocked logs in behind the proxy's back, which zeroes the count.
func (s *scene) expectUnlocked() {
	s.Helper()
	if got := s.lab.Failures(s, s.user); got >= threshold {
		s.Fatalf("Keystone counts %d failures: the account is locked", got)
	}
	s.lab.As(s.user).RawLogin(s).Expect(s, http.StatusCreated)
}

// expectTurnedAway takes a refusal or a hold.
func (s *scene) expectTurnedAway(answer harness.Response) {
	s.Helper()
	if answer.Status != http.StatusTooManyRequests {
		answer.Expect(s, http.StatusUnauthorized)
	}
}

func isLocal(answer harness.Response) bool { return strings.Contains(answer.Body, "osproxy:") }

func atOnce(count int, send func(i int) harness.Response) []harness.Response {
	answers := make([]harness.Response, count)
	var senders sync.WaitGroup
	for i := range answers {
		senders.Go(func() { answers[i] = send(i) })
	}
	senders.Wait()
	return answers
}
