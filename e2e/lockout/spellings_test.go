//go:build e2e

package lockout_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/osproxy/osproxy/e2e/harness"
)

// spellings are the ways to name the user that the lab's Keystone takes.
func spellings(user harness.User) []string {
	named := func(name, domain string) string { return fmt.Sprintf(`"name": %q, "domain": {%s}`, name, domain) }
	return []string{
		named(strings.ToUpper(user.Name), `"name": "Default"`),
		named(user.Name+" ", `"id": "default"`),
		named(strings.Replace(user.Name, "u", "ü", 1), `"name": "DEFAULT"`),
		named(user.Name, `"name": "Default "`),
		named(user.Name, `"name": "Default"`) + `, "id": "somebody-else"`,
		fmt.Sprintf(`"id": %q`, user.ID),
		fmt.Sprintf(`"id": %q`, strings.ToUpper(user.ID)),
	}
}

func loginAs(spelling, password string) string {
	return fmt.Sprintf(`{"auth": {"identity": {"methods": ["password"], "password": {"user": {%s, "password": %q}}}}}`, spelling, password)
}

func TestSpellingsOfAnAccountShareItsBudget(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password) // links the name and the id
	for _, spelling := range spellings(s.user) {
		s.expectTurnedAway(s.proxy.PostLogin(t, loginAs(spelling, "stale")))
	}
	if got := s.lab.Failures(t, s.user); got < 1 || 2*got >= threshold {
		t.Fatalf("Keystone counts %d failures, want one password's share: 1 or 2", got)
	}
	for _, spelling := range spellings(s.user) {
		s.expectTurnedAway(s.proxy.PostLogin(t, loginAs(spelling, harness.UniqueName("typo"))))
	}
	s.expectUnlocked()
}

func TestAGreekNameHasOneBudget(t *testing.T) {
	s := start(t)
	s.user.Name = harness.UniqueName("νικος")
	harness.Check(t, users.Update(t.Context(), s.lab.Keystone(t), s.user.ID, users.UpdateOpts{Name: s.user.Name}).Err)
	for _, name := range []string{strings.Replace(s.user.Name, "ι", "\u0345", 1), s.user.Name} {
		for range threshold - 2 {
			s.expectTurnedAway(s.proxy.PostLogin(t, loginAs(`"name": "`+name+`", "domain": {"id": "default"}`, harness.UniqueName("typo"))))
		}
	}
	s.expectFailures(threshold - 1)
}

func TestEverySpellingOfAnAccountLogsIn(t *testing.T) {
	s := start(t)
	for _, spelling := range spellings(s.user) {
		s.proxy.PostLogin(t, loginAs(spelling, s.user.Password)).Expect(t, http.StatusCreated)
	}
}

func TestEveryRouteToTheLoginIsGuarded(t *testing.T) {
	s := start(t)
	s.expectAccepted(s.user.Password) // teaches the proxy the catalog
	_, port, _ := strings.Cut(s.lab.Address(harness.Keystone), ":")
	for _, path := range []string{
		"/v3/auth/tokens",
		"/v3/auth/tokens//?nocatalog",
		"//v3/auth/tokens",
		"/v3/auth/%74okens",
		"/identity/v3/auth/tokens",
		"/https_127.0.0.1_" + port + "/identity/v3/auth/tokens",
		"/https_localhost_" + port + "/identity/v3/auth/tokens",
		"/https_localhost_" + port + "/image/../identity/v3/auth//tokens",
	} {
		answer := s.proxy.Do(t, http.MethodPost, "https://"+s.proxy.Listen+path, s.user.WithPassword("stale").LoginBody())
		if got := s.lab.Failures(t, s.user); answer.Status != http.StatusUnauthorized || got != 1 {
			t.Fatalf("%s: status %d and %d failures, want 401 and 1: %s", path, answer.Status, got, answer.Body)
		}
	}
}
