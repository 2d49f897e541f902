package fakecloud

import "net/http"

type loginRequestV2 struct {
	Auth struct {
		Credentials *struct {
			Username string `json:"username"`
			UserID   string `json:"userId"`
			Password string `json:"password"`
		} `json:"passwordCredentials"`
		Token *struct {
			ID string `json:"id"`
		} `json:"token"`
		TenantName string `json:"tenantName"`
		TenantID   string `json:"tenantId"`
	} `json:"auth"`
}

// loginV2 is the API that Queens removed. Its names resolve in the default domain.
func (c *Cloud) loginV2(_ *http.Request, request loginRequestV2) reply {
	c.logins.Add(1)
	auth, home := request.Auth, &reference{ID: defaultDomain().ID}
	var g grant
	var refusal *reply
	switch {
	case auth.Token != nil:
		if c.byToken(auth.Token.ID, &g) != nil {
			return c.unauthorized()
		}
	case auth.Credentials != nil:
		g.addMethods("password")
		g.user, refusal = c.byPassword(reference{auth.Credentials.UserID, auth.Credentials.Username, home}, auth.Credentials.Password)
		if refusal != nil {
			return *refusal
		}
	default:
		return invalid("auth")
	}
	if tenant := (reference{auth.TenantID, auth.TenantName, home}); tenant.complete() {
		g.project = c.findProject(tenant)
		if g.project == "" || !g.hasRole() {
			return c.unauthorized()
		}
	}
	id := c.issue(&g)
	token := object{"id": id, "issued_at": timestamp(g.issued), "expires": timestamp(g.expires), "audit_ids": g.auditIDs}
	var catalog []object
	if g.project != "" {
		token["tenant"] = entity{ID: ProjectID(g.project), Name: g.project}
		for _, s := range c.services {
			catalog = append(catalog, object{"type": s.Type, "name": s.Name, "endpoints": []object{{"region": s.Region, s.Interface + "URL": s.URL}}})
		}
	}
	user := object{"id": g.user.id, "name": g.user.Name, "username": g.user.Name}
	return reply{status: http.StatusOK, body: object{"access": object{"token": token, "serviceCatalog": catalog, "user": user}}}
}
