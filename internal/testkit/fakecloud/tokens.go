package fakecloud

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"time"
)

const (
	tokenLifetime = time.Hour
	subjectHeader = "X-Subject-Token"
)

// grant is what a token or a receipt stands for.
type grant struct {
	user    *account
	project string // a name; empty if unscoped
	// roleless marks a domain or system scope, on which nobody here has a role.
	roleless          bool
	methods, auditIDs []string
	issued, expires   time.Time
	epoch             int
}

func (g *grant) addMethods(methods ...string) {
	for _, method := range methods {
		if !g.used(method) {
			g.methods = append(g.methods, method)
		}
	}
}

func (g *grant) used(method string) bool { return slices.Contains(g.methods, method) }
func (g *grant) valid() bool             { return g.epoch == g.user.epoch && time.Now().Before(g.expires) }
func (g *grant) hasRole() bool           { return !g.roleless && (g.project != AdminProject || g.user.Admin) }
func (g *grant) isAdmin() bool           { return g.user.Admin && g.project != "" }

func (c *Cloud) issue(g *grant) string {
	g.epoch, g.issued = g.user.epoch, time.Now().Truncate(time.Second)
	g.auditIDs = append([]string{rand.Text()}, g.auditIDs...)
	if g.expires.IsZero() {
		g.expires = g.issued.Add(tokenLifetime)
	}
	id := "gAAAAA" + rand.Text()
	c.tokens[id] = *g
	return id
}

func (c *Cloud) token(id string) (grant, bool) {
	g, ok := c.tokens[id]
	return g, ok && g.valid()
}

func (c *Cloud) caller(r *http.Request) (grant, bool) { return c.token(r.Header.Get("X-Auth-Token")) }

// hasBadToken is asked even of requests that need no token, as Keystone has done since 24.0.0.
func (c *Cloud) hasBadToken(r *http.Request) bool {
	_, ok := c.caller(r)
	return !ok && r.Header.Get("X-Auth-Token") != ""
}

// RequireToken answers 401 to a request without a valid token, as a service's
// middleware does. Unlike that, it notices a revocation at once.
func (c *Cloud) RequireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		_, ok := c.token(cmp.Or(r.Header.Get("X-Auth-Token"), r.Header.Get("X-Storage-Token")))
		c.mu.Unlock()
		if !ok {
			c.unauthorized().ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// subject finds the token that a request asks about.
func (c *Cloud) subject(r *http.Request) (grant, *reply) {
	caller, ok := c.caller(r)
	if !ok {
		return grant{}, new(c.unauthorized())
	}
	subject, ok := c.token(r.Header.Get(subjectHeader))
	if !ok {
		return grant{}, new(tokenNotFound())
	}
	if subject.user != caller.user && !caller.isAdmin() {
		return grant{}, new(forbidden())
	}
	return subject, nil
}

func tokenNotFound() reply { return failure(http.StatusNotFound, "Failed to validate token") }

func (c *Cloud) validate(r *http.Request) reply {
	c.validations.Add(1)
	subject, refusal := c.subject(r)
	if refusal != nil {
		return *refusal
	}
	return c.describe(http.StatusOK, r.Header.Get(subjectHeader), subject, r)
}

func (c *Cloud) revoke(r *http.Request) reply {
	if _, refusal := c.subject(r); refusal != nil {
		return *refusal
	}
	delete(c.tokens, r.Header.Get(subjectHeader))
	return reply{status: http.StatusNoContent}
}

type entity struct {
	Domain domain `json:"domain,omitzero"`
	ID     string `json:"id"`
	Name   string `json:"name"`
}

func (a *account) summary() entity { return entity{a.domain, a.id, a.Name} }

type tokenDocument struct {
	Methods   []string       `json:"methods"`
	User      entity         `json:"user"`
	AuditIDs  []string       `json:"audit_ids"`
	ExpiresAt string         `json:"expires_at"`
	IssuedAt  string         `json:"issued_at"`
	Project   entity         `json:"project,omitzero"`
	Roles     []entity       `json:"roles,omitzero"`
	Catalog   []catalogEntry `json:"catalog,omitzero"`
}

func (c *Cloud) describe(status int, id string, g grant, r *http.Request) reply {
	token := tokenDocument{Methods: g.methods, User: g.user.summary(), AuditIDs: g.auditIDs, ExpiresAt: timestamp(g.expires), IssuedAt: timestamp(g.issued)}
	if g.project != "" {
		token.Project = entity{defaultDomain(), ProjectID(g.project), g.project}
		role := "member"
		if g.isAdmin() {
			role = "admin"
		}
		token.Roles = []entity{{ID: idOf("role", role), Name: role}}
		if !r.URL.Query().Has("nocatalog") {
			token.Catalog = c.catalog()
		}
	}
	return reply{status, http.Header{subjectHeader: {id}}, object{"token": token}}
}
