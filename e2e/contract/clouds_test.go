//go:build e2e

// Package contract_test runs the same cases on the built-in cloud and on the
// lab's Keystone, so that what passes on the one can be trusted on the other.
package contract_test

import (
	"encoding/base32"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const totpSecret = "twenty bytes of text"

// cloud is what the cases need beside HTTP.
type cloud struct {
	harness.Target
	adminToken string
	// newUser's user, if mfa is set, needs a password and a passcode of totpSecret.
	newUser       func(t *testing.T, mfa bool) harness.User
	newCredential func(t *testing.T, user harness.User, name, secret string) (id string)
	failures      func(t testing.TB, user harness.User) int
	// afterRevocation waits until new tokens are safe from it.
	afterRevocation func()
}

func builtIn(t *testing.T) cloud {
	server, err := fakecloud.Start(fakecloud.Options{})
	harness.Check(t, err)
	t.Cleanup(server.Close)
	target := harness.Target{AuthURL: server.AuthURL(), CAFile: harness.WriteFile(t, "ca.pem", string(server.CAPEM))}
	server.AddUser(fakecloud.User{Name: "admin", Password: "secret", Admin: true})
	admin := harness.User{Name: "admin", Password: "secret", Project: fakecloud.AdminProject}
	return cloud{
		Target:     target,
		adminToken: target.As(admin).RawLogin(t).Expect(t, http.StatusCreated).Token(),
		newUser: func(_ *testing.T, mfa bool) harness.User {
			user := fakecloud.User{Name: harness.UniqueName("user"), Password: "secret"}
			if mfa {
				user.TOTPSecret = totpSecret
			}
			return harness.User{ID: server.AddUser(user), Name: user.Name, Password: user.Password, Project: fakecloud.Project}
		},
		newCredential: func(_ *testing.T, user harness.User, name, secret string) string {
			return server.AddApplicationCredential(user.ID, name, secret)
		},
		failures:        func(_ testing.TB, user harness.User) int { return server.Failures(user.ID) },
		afterRevocation: func() {},
	}
}

func realKeystone(t *testing.T) cloud {
	lab := harness.FindLab(t)
	c := cloud{Target: lab.Target, adminToken: lab.Keystone(t).Token(), failures: lab.Failures, afterRevocation: harness.AwaitRevocation}
	c.newUser = func(t *testing.T, mfa bool) harness.User {
		user := lab.NewUser(t)
		if mfa {
			blob := base32.StdEncoding.EncodeToString([]byte(totpSecret))
			c.call(t, "POST /credentials", c.adminToken, fmt.Sprintf(`{"credential": {"type": "totp", "user_id": %q, "blob": %q}}`, user.ID, blob)).Expect(t, 201)
			c.call(t, "PATCH /users/"+user.ID, c.adminToken,
				`{"user": {"options": {"multi_factor_auth_enabled": true, "multi_factor_auth_rules": [["password", "totp"]]}}}`).Expect(t, 200)
		}
		return user
	}
	c.newCredential = func(t *testing.T, user harness.User, name, secret string) string {
		made := c.call(t, "POST /users/"+user.ID+"/application_credentials", lab.As(user).RawLogin(t).Token(),
			fmt.Sprintf(`{"application_credential": {"name": %q, "secret": %q}}`, name, secret))
		return read(t, made.Expect(t, 201)).Credential.ID
	}
	return c
}

// call sends a request such as "GET /domains/default".
func (c cloud) call(t *testing.T, request, token, body string, header ...string) harness.Response {
	method, path, _ := strings.Cut(request, " ")
	if token != "" {
		header = append(header, "X-Auth-Token", token)
	}
	return c.Do(t, method, c.AuthURL+path, body, header...)
}

func (c cloud) validate(t *testing.T, query, caller, subject string) harness.Response {
	return c.call(t, "GET /auth/tokens"+query, caller, "", "X-Subject-Token", subject)
}

type entity struct {
	ID, Name string
	DomainID string `json:"domain_id"`
	Domain   struct{ ID, Name string }
}

// document is the parts of any answer that the cases look at.
type document struct {
	Token struct {
		Methods       []string
		User, Project entity
		AuditIDs      []string `json:"audit_ids"`
		ExpiresAt     string   `json:"expires_at"`
		Catalog       []struct{ Type string }
	}
	Receipt struct {
		Methods []string
		User    entity
	}
	Required     [][]string `json:"required_auth_methods"`
	User, Domain entity
	Credential   entity `json:"application_credential"`
}

func read(t *testing.T, answer harness.Response) (d document) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(answer.Body), &d))
	return d
}

// login joins methods, each of which is `"name": {...}`, and a scope if there is one.
func login(scope string, methods ...string) string {
	var names []string
	for _, method := range methods {
		name, _, _ := strings.Cut(method, ":")
		names = append(names, name)
	}
	if scope != "" {
		scope = `, "scope": ` + scope
	}
	return fmt.Sprintf(`{"auth": {"identity": {"methods": [%s], %s}%s}}`, strings.Join(names, ", "), strings.Join(methods, ", "), scope)
}

const unscoped = `"unscoped"`

func project(name string) string {
	return fmt.Sprintf(`{"project": {"name": %q, "domain": {"id": "default"}}}`, name)
}

// password takes the members that name the user.
func password(who, secret string) string {
	return fmt.Sprintf(`"password": {"user": {%s, "password": %q}}`, who, secret)
}

func byID(id string) string  { return fmt.Sprintf(`"id": %q`, id) }
func token(id string) string { return `"token": {` + byID(id) + `}` }

func totp(user harness.User, code string) string {
	return fmt.Sprintf(`"totp": {"user": {%s, "passcode": %q}}`, byID(user.ID), code)
}
