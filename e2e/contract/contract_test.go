//go:build e2e

package contract_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestContract(t *testing.T) {
	cases := map[string]func(*testing.T, cloud){
		"versions": versions, "order of checks": orderOfChecks, "spellings and the lock": spellingsAndTheLock,
		"tokens": tokens, "password change": passwordChange, "second factor": secondFactor,
	}
	for cloudName, open := range map[string]func(*testing.T) cloud{"built-in": builtIn, "lab": realKeystone} {
		c := open(t)
		for name, run := range cases {
			t.Run(cloudName+"/"+name, func(t *testing.T) {
				t.Parallel()
				run(t, c)
			})
		}
	}
}

const generic401 = `{"error":{"code":401,"message":"The request you have made requires authentication.","title":"Unauthorized"}}`

// expecter checks an answer's status, and the user's count of failures after it.
func (c cloud) expecter(t *testing.T, user harness.User) func(string, harness.Response, int, int) harness.Response {
	return func(what string, answer harness.Response, status, failures int) harness.Response {
		t.Helper()
		if got := c.failures(t, user); answer.Status != status || got != failures {
			t.Fatalf("%s: status %d and %d failures, want %d and %d: %.300s", what, answer.Status, got, status, failures, answer.Body)
		}
		if status == 401 && answer.Header.Get(receiptHeader) == "" {
			equal(t, what, strings.TrimSpace(answer.Body), generic401)
			equal(t, what, answer.Header.Get("WWW-Authenticate"), `Keystone uri="`+c.AuthURL+`"`)
		}
		return answer
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

func versions(t *testing.T, c cloud) {
	root := c.Do(t, "GET", strings.TrimSuffix(c.AuthURL, "/v3"), "").Expect(t, 300)
	equal(t, "Location", root.Header.Get("Location"), c.AuthURL+"/")
	for _, answer := range []harness.Response{root, c.call(t, "GET ", "", "").Expect(t, 200)} {
		equal(t, "has a self link", strings.Contains(answer.Body, `"`+c.AuthURL+`/"`), true)
	}
}

func orderOfChecks(t *testing.T, c cloud) {
	user := c.newUser(t, false)
	expect, right, wrong := c.expecter(t, user), password(byID(user.ID), user.Password), password(byID(user.ID), "wrong")
	expect("wrong password", c.PostLogin(t, login(unscoped, wrong)), 401, 1)
	expect("unknown project, wrong password", c.PostLogin(t, login(project("none"), wrong)), 401, 1)
	expect("unknown project, right password", c.PostLogin(t, login(project("none"), right)), 401, 1)
	expect("unknown user", c.PostLogin(t, login("", password(byID("nobody"), "wrong"))), 401, 1)
	expect("name with no domain", c.PostLogin(t, login("", password(`"name": "`+user.Name+`"`, "wrong"))), 400, 1)
	expect("key in the wrong case", c.PostLogin(t, strings.Replace(login("", wrong), "identity", "Identity", 1)), 400, 1)
	expect("too large", c.PostLogin(t, login("", wrong)+strings.Repeat(" ", 114688)), 413, 1)
	expect("no password", c.PostLogin(t, login("", `"password": {"user": {`+byID(user.ID)+`}}`)), 401, 2)
	expect("method and key twice", c.PostLogin(t, login("", right, wrong)), 401, 3)
	expect("no role", c.PostLogin(t, login(project("admin"), right)), 401, 0)
}

func spellingsAndTheLock(t *testing.T, c cloud) {
	user := c.newUser(t, false)
	expect, wrong := c.expecter(t, user), password(byID(user.ID), "wrong")
	before := c.As(user).RawLogin(t).Token()
	credential := `"application_credential": {` + byID(c.newCredential(t, user, "ci", "key")) + `, "secret": "key"}`
	for i, who := range []string{
		`"name": "` + strings.ToUpper(user.Name) + ` ", "domain": {"name": "DEFAULT "}`,
		`"id": "other", "name": "` + strings.Replace(user.Name, "u", "ü", 1) + `", "domain": {"id": "other", "name": "Default"}`,
		`"name": "", ` + byID(strings.ToUpper(user.ID)),
	} {
		expect(who, c.PostLogin(t, login("", password(who, "wrong"))), 401, i+1)
	}
	expect("odd path", c.call(t, "POST /auth/%74okens//?x", "", login("", wrong)), 401, 4)
	expect("byte order mark", c.PostLogin(t, "\ufeff"+login("", wrong)), 401, 5)

	expect("locked, wrong password", c.PostLogin(t, login("", wrong)), 401, 5)
	expect("locked, right password", c.As(user).RawLogin(t), 401, 5)
	expect("locked, token", c.PostLogin(t, login("", token(before))), 201, 5)
	delegated := expect("locked, credential", c.PostLogin(t, login("", credential)), 201, 5)
	equal(t, "a credential's project", read(t, delegated).Token.Project.Name, user.Project)
	expect("trading a credential's token", c.PostLogin(t, login(project(user.Project), token(delegated.Token()))), 403, 5)
	equal(t, "a scope is refused", strings.Contains(c.PostLogin(t, login(project(user.Project), credential)).Expect(t, 401).Body, "cannot request a scope"), true)
	expect("credential by name, wrong secret", c.PostLogin(t, login("", `"application_credential": {"name": "ci", "secret": "no", "user": {`+byID(user.ID)+`}}`)), 401, 5)
	expect("unknown credential", c.PostLogin(t, login("", `"application_credential": {"id": "none", "secret": "no"}`)), 404, 5)

	const enable = `{"user": {"enabled": true}}`
	expect("update by the user", c.call(t, "PATCH /users/"+user.ID, before, enable), 403, 5)
	updated := read(t, expect("update", c.call(t, "PATCH /users/"+user.ID, c.adminToken, enable), 200, 0)).User
	equal(t, "updated user", updated, entity{ID: user.ID, Name: user.Name, DomainID: "default"})
	equal(t, "domain", read(t, c.call(t, "GET /domains/default", c.adminToken, "")).Domain.Name, "Default")
}

func tokens(t *testing.T, c cloud) {
	user := c.newUser(t, false)
	proof := c.PostLogin(t, login(unscoped, password(byID(user.ID), user.Password))).Expect(t, 201)
	trade := c.PostLogin(t, login(project(user.Project), token(proof.Token()))).Expect(t, 201)
	parent, child := read(t, proof).Token, read(t, trade).Token
	equal(t, "user", parent.User, "{"+user.ID+" "+user.Name+"  {default Default}}")
	equal(t, "unscoped", []any{parent.Project.ID, len(parent.Catalog)}, []any{"", 0})
	equal(t, "scoped", []any{child.Project.Name, len(child.Catalog) > 0}, []any{user.Project, true})
	equal(t, "methods", slices.Sorted(slices.Values(child.Methods)), "[password token]")
	equal(t, "expiry", child.ExpiresAt, parent.ExpiresAt)
	equal(t, "audit chain", child.AuditIDs[1:], parent.AuditIDs)

	id := trade.Token()
	equal(t, "catalog", len(read(t, c.validate(t, "", id, id).Expect(t, 200)).Token.Catalog) > 0, true)
	equal(t, "nocatalog", len(read(t, c.validate(t, "?nocatalog", id, id).Expect(t, 200)).Token.Catalog), 0)
	c.call(t, "GET /auth/catalog", id, "").Expect(t, 200)
	c.call(t, "GET /auth/catalog", proof.Token(), "").Expect(t, 403)
	c.validate(t, "", "stale", "stale").Expect(t, 401)
	c.validate(t, "", id, c.adminToken).Expect(t, 403)

	c.call(t, "DELETE /auth/tokens", id, "", "X-Subject-Token", proof.Token()).Expect(t, 204)
	// Keystone 30 revokes the traded token with it, and Zed does not.
	c.validate(t, "", c.adminToken, proof.Token()).Expect(t, 404)
	c.PostLogin(t, login("", token(proof.Token()))).Expect(t, 404)
}

func passwordChange(t *testing.T, c cloud) {
	user := c.newUser(t, false)
	expect, before := c.expecter(t, user), c.As(user).RawLogin(t).Token()
	change := func(original string) harness.Response {
		return c.call(t, "POST /users/"+user.ID+"/password", "", fmt.Sprintf(`{"user": {"original_password": %q, "password": "next"}}`, original))
	}
	expect("wrong original", change("wrong"), 401, 1)
	expect("right original", change(user.Password), 204, 0)
	c.afterRevocation()
	c.validate(t, "", c.adminToken, before).Expect(t, 404)
	expect("old password", c.As(user).RawLogin(t), 401, 1)
	expect("new password", c.As(user.WithPassword("next")).RawLogin(t), 201, 0)
}

const receiptHeader = "Openstack-Auth-Receipt"

func secondFactor(t *testing.T, c cloud) {
	user := c.newUser(t, true)
	expect, right, wrong := c.expecter(t, user), password(byID(user.ID), user.Password), password(byID(user.ID), "wrong")
	passcode := func() string { return totp(user, fakecloud.Passcode(totpSecret, time.Now())) }
	expect("wrong password", c.PostLogin(t, login("", wrong, passcode())), 401, 1)
	half := expect("password alone", c.PostLogin(t, login(unscoped, right)), 401, 0)
	receipt := read(t, half)
	equal(t, "receipt", []any{receipt.Receipt.User.ID, receipt.Receipt.Methods, len(receipt.Required)}, []any{user.ID, "[password]", 1})

	expect("wrong password", c.PostLogin(t, login("", wrong)), 401, 1)
	whole := expect("receipt and passcode", c.PostLogin(t, login("", passcode()), receiptHeader, half.Header.Get(receiptHeader)), 201, 1)
	equal(t, "methods", slices.Sorted(slices.Values(read(t, whole).Token.Methods)), "[password totp]")
	expect("trade with no second factor", c.PostLogin(t, login(project(user.Project), token(whole.Token()))), 201, 1)
	expect("wrong passcode first", c.PostLogin(t, login("", totp(user, "0"), right)), 401, 1)
	expect("wrong passcode last", c.PostLogin(t, login("", right, totp(user, "0"))), 401, 0)

	// Keystone 30 takes a passcode only once from each user.
	user = c.newUser(t, true)
	c.expecter(t, user)("both at once", c.PostLogin(t, login("", password(byID(user.ID), user.Password), passcode())), 201, 0)
}
