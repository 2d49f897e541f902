package fakecloud

import (
	"net/http"
	"path"
	"strings"
)

func (c *Cloud) keystone() http.Handler {
	v3 := object{"id": "v3.14", "status": "stable", "updated": "2020-04-07T00:00:00Z", "links": []link{{"self", c.AuthURL() + "/"}}}
	v2 := object{"id": "v2.0", "status": "deprecated", "updated": "2016-08-04T00:00:00Z", "links": []link{{"self", c.url + "/identity/v2.0/"}}}
	versions := reply{http.StatusMultipleChoices, http.Header{"Location": {c.AuthURL() + "/"}}, object{"versions": object{"values": []object{v3, v2}}}}

	routes := http.NewServeMux()
	routes.Handle("/", notFound())
	routes.Handle("GET /identity", versions)
	routes.Handle("GET /identity/v3", reply{status: http.StatusOK, body: object{"version": v3}})
	routes.Handle("GET /identity/v2.0", reply{status: http.StatusOK, body: object{"version": v2}})
	routes.Handle("POST /identity/v3/auth/tokens", withBody(c, c.login))
	routes.Handle("GET /identity/v3/auth/tokens", c.locked(c.validate))
	routes.Handle("DELETE /identity/v3/auth/tokens", c.locked(c.revoke))
	routes.Handle("GET /identity/v3/auth/catalog", c.locked(c.showCatalog))
	routes.Handle("POST /identity/v3/users/{id}/password", withBody(c, c.changePassword))
	routes.Handle("PATCH /identity/v3/users/{id}", withBody(c, c.updateUser))
	routes.Handle("GET /identity/v3/domains/{id}", c.locked(c.showDomain))
	routes.Handle("POST /identity/v2.0/tokens", withBody(c, c.loginV2))

	// Keystone takes a method in any case, and a path with escapes and spare slashes.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Method, r.URL.Path, r.URL.RawPath = strings.ToUpper(r.Method), path.Clean(r.URL.Path), ""
		if r.Body == nil {
			r.Body = http.NoBody
		}
		routes.ServeHTTP(w, r)
	})
}

type passwordChange struct {
	User struct {
		Original *string `json:"original_password"`
		Password *string `json:"password"`
	} `json:"user"`
}

// changePassword needs no token. It takes an expired password, and then leaves the count as it was.
func (c *Cloud) changePassword(r *http.Request, change passwordChange) reply {
	if c.hasBadToken(r) {
		return c.unauthorized()
	}
	if change.User.Original == nil || change.User.Password == nil {
		return invalid("user")
	}
	user := c.accountByID(r.PathValue("id"))
	if !c.checkPassword(user, *change.User.Original) {
		return c.unauthorized()
	}
	user.setPassword(*change.User.Password)
	return reply{status: http.StatusNoContent}
}

type userUpdate struct {
	User struct {
		Password *string `json:"password"`
		Enabled  *bool   `json:"enabled"`
	} `json:"user"`
}

func (c *Cloud) updateUser(r *http.Request, update userUpdate) reply {
	caller, ok := c.caller(r)
	user := c.accountByID(r.PathValue("id"))
	switch {
	case !ok:
		return c.unauthorized()
	case !caller.isAdmin():
		return forbidden()
	case user == nil:
		return notFound()
	}
	if update.User.Password != nil {
		user.setPassword(*update.User.Password)
	}
	if update.User.Enabled != nil {
		user.Disabled = !*update.User.Enabled
	}
	if user.Disabled {
		user.epoch++
	} else {
		user.failures = 0 // any update of an enabled user unlocks it
	}
	return reply{status: http.StatusOK, body: object{"user": object{
		"id": user.id, "name": user.Name, "domain_id": user.domain.ID, "enabled": !user.Disabled,
		"links": object{"self": c.AuthURL() + "/users/" + user.id},
	}}}
}

// showDomain shows any domain to an administrator, and to others that of their project.
func (c *Cloud) showDomain(r *http.Request) reply {
	caller, ok := c.caller(r)
	found, exists := c.findDomain(reference{ID: r.PathValue("id")})
	switch {
	case !ok:
		return c.unauthorized()
	case !caller.isAdmin() && (caller.project == "" || found != defaultDomain()):
		return forbidden()
	case !exists:
		return notFound()
	}
	return reply{status: http.StatusOK, body: object{"domain": object{
		"id": found.ID, "name": found.Name, "enabled": true, "links": object{"self": c.AuthURL() + "/domains/" + found.ID},
	}}}
}

func forbidden() reply {
	return failure(http.StatusForbidden, "You are not authorized to perform the requested action.")
}
