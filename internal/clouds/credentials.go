package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Credentials returns the cloud's login. An error says why there is none to try.
func (c Cloud) Credentials() (gophercloud.AuthOptions, error) {
	get := c.setting
	method := strings.TrimPrefix(strings.ToLower(get("auth_type")), "v3")
	// The password of any other method is not Keystone's, and would count as a failure.
	if !slices.Contains([]string{"", "password", "token", "applicationcredential"}, method) {
		return gophercloud.AuthOptions{}, fmt.Errorf("auth_type %q is not one that osproxy can try", get("auth_type"))
	}
	offers := func(name, secret string) bool { return (method == "" || method == name) && get(secret) != "" }

	login := c.user()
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

// PasswordLogin returns the cloud's password login, with its passcode if it has
// one. The password is empty if the client would ask for it.
func (c Cloud) PasswordLogin() (gophercloud.AuthOptions, error) {
	login, authType := c.user(), c.setting("auth_type")
	method := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(authType), "v3"), "v2")
	if !slices.Contains([]string{"", "password", "multifactor"}, method) {
		return login, fmt.Errorf("auth_type %q sends no password to Keystone, so the guard does not hold it", authType)
	}
	if login.UserID == "" && login.Username == "" {
		return login, errors.New("this shell names no user: set OS_CLOUD or OS_USERNAME, or give an ACCOUNT")
	}
	login.Password, login.Passcode, login.Scope = c.setting("password"), c.setting("passcode"), c.scope()
	return login, nil
}

// user returns a login with the user's id, or else a name and its domain.
func (c Cloud) user() gophercloud.AuthOptions {
	login := gophercloud.AuthOptions{UserID: c.setting("user_id")}
	if login.UserID == "" {
		login.Username = c.setting("username")
		login.DomainID, login.DomainName = c.domain("user_")
	}
	return login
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
