package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// AuthType names the client's way to log in. It is empty for the default.
func (c Cloud) AuthType() string { return c.setting("auth_type") }

// Credentials returns the cloud's login. An error says why there is none to try.
func (c Cloud) Credentials() (gophercloud.AuthOptions, error) {
	get := c.setting
	method := strings.TrimPrefix(strings.ToLower(c.AuthType()), "v3")
	// The password of any other method is not Keystone's, and would count as a failure.
	if !slices.Contains([]string{"", "password", "token", "applicationcredential"}, method) {
		return gophercloud.AuthOptions{}, fmt.Errorf("auth_type %q is not one that osproxy can try", c.AuthType())
	}
	offers := func(name, secret string) bool { return (method == "" || method == name) && get(secret) != "" }

	var login gophercloud.AuthOptions
	if login.UserID = get("user_id"); login.UserID == "" {
		login.Username = get("username")
		login.DomainID, login.DomainName = c.domain("user_")
	}
	switch {
	case offers("applicationcredential", "application_credential_secret"):
		login.ApplicationCredentialID = get("application_credential_id")
		login.ApplicationCredentialName = get("application_credential_name")
		login.ApplicationCredentialSecret = get("application_credential_secret")
		return login, nil
	case offers("password", "password"):
		login.Password = get("password")
	case offers("token", "token"):
		login = gophercloud.AuthOptions{TokenID: get("token")}
	default:
		return login, errors.New("no credentials: set OS_CLOUD, or OS_USERNAME and OS_PASSWORD")
	}
	login.Scope = c.scope()
	return login, nil
}

func (c Cloud) scope() *gophercloud.AuthScope {
	scope := &gophercloud.AuthScope{ProjectID: cmp.Or(c.setting("project_id"), c.setting("tenant_id"))}
	switch name := cmp.Or(c.setting("project_name"), c.setting("tenant_name")); {
	case scope.ProjectID != "":
	case name != "":
		scope.ProjectName = name
		scope.DomainID, scope.DomainName = c.domain("project_")
	case c.setting("system_scope") != "":
		scope.System = true
	case c.setting("domain_id")+c.setting("domain_name") != "":
		scope.DomainID, scope.DomainName = c.domain("")
	}
	return scope
}

// domain returns an id or a name, never both.
func (c Cloud) domain(owner string) (id, name string) {
	for _, prefix := range []string{owner, ""} {
		if id := c.setting(prefix + "domain_id"); id != "" {
			return id, ""
		}
		if name := c.setting(prefix + "domain_name"); name != "" {
			return "", name
		}
	}
	return cmp.Or(c.setting("default_domain"), "default"), ""
}
