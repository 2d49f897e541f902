package fakecloud

import (
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const receiptHeader = "Openstack-Auth-Receipt"

type loginRequest struct {
	Auth struct {
		Identity identity       `json:"identity"`
		Scope    jsontext.Value `json:"scope"`
	} `json:"auth"`
}

// login checks in Keystone's order: the form, the scope, each method, the MFA rule, the role.
func (c *Cloud) login(r *http.Request, request loginRequest) reply {
	c.logins.Add(1)
	if c.hasBadToken(r) {
		return c.unauthorized()
	}
	who := request.Auth.Identity
	if !who.wellFormed() {
		return invalid("identity")
	}
	var g grant
	if refusal := c.findScope(request.Auth.Scope, &g); refusal != nil {
		return *refusal
	}
	for i, method := range who.Methods {
		if slices.Contains(who.Methods[:i], method) {
			continue
		}
		if refusal := c.authenticate(method, who, &g); refusal != nil {
			return *refusal
		}
		g.addMethods(method)
	}
	if id := r.Header.Get(receiptHeader); id != "" {
		receipt, ok := c.receipts[id]
		if !ok || !receipt.valid() || receipt.user != g.user {
			return c.unauthorized()
		}
		g.addMethods(receipt.methods...)
	}
	if g.user.TOTPSecret != "" && !g.used("application_credential") && (!g.used("password") || !g.used("totp")) {
		return c.askForMore(g)
	}
	if !g.hasRole() {
		return c.unauthorized()
	}
	id := c.issue(&g)
	return c.describe(http.StatusCreated, id, g, r)
}

func (c *Cloud) findScope(raw jsontext.Value, g *grant) *reply {
	if raw == nil {
		return nil
	}
	var word string
	if json.Unmarshal(raw, &word) == nil && word == "unscoped" && !c.options.NoUnscoped {
		return nil
	}
	var scope struct {
		Project *reference `json:"project"`
		Domain  *reference `json:"domain"`
		System  any        `json:"system"`
	}
	err := json.Unmarshal(raw, &scope)
	if err == nil && scope.Project == nil && (scope.Domain != nil || scope.System != nil) {
		g.roleless = true
		return nil
	}
	if err != nil || scope.Project == nil || !scope.Project.complete() {
		return new(invalid("scope"))
	}
	g.project = c.findProject(*scope.Project)
	if g.project == "" {
		return new(c.unauthorized())
	}
	return nil
}

// findProject takes a complete reference, and returns the project's name, if there is one.
func (c *Cloud) findProject(r reference) string {
	name, _ := find([]string{Project, AdminProject}, func(name string) bool {
		if r.Name == "" {
			return same(ProjectID(name), r.ID)
		}
		home, _ := c.findDomain(*r.Domain)
		return home == defaultDomain() && same(name, r.Name)
	})
	return name
}

func (c *Cloud) askForMore(g grant) reply {
	if c.options.NoReceipts {
		return c.unauthorized()
	}
	id := rand.Text()
	g.epoch, g.issued = g.user.epoch, time.Now()
	g.expires = g.issued.Add(5 * time.Minute)
	c.receipts[id] = g
	return reply{http.StatusUnauthorized, http.Header{receiptHeader: {id}}, object{
		"receipt":               object{"methods": g.methods, "user": g.user.summary(), "expires_at": timestamp(g.expires), "issued_at": timestamp(g.issued)},
		"required_auth_methods": [][]string{{"password", "totp"}},
	}}
}
