package clouds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// PasswordLogin returns the cloud's password login, with its passcode if it has
// one. The password is empty if the client would ask for it.
func (c Cloud) PasswordLogin() (gophercloud.AuthOptions, error) {
	method := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(c.AuthType()), "v3"), "v2")
	if !slices.Contains([]string{"", "password", "multifactor"}, method) {
		return gophercloud.AuthOptions{}, fmt.Errorf("auth_type %q sends no password to Keystone, so the guard does not hold it", c.AuthType())
	}
	login := gophercloud.AuthOptions{Password: c.setting("password"), Passcode: c.setting("passcode"), Scope: c.scope()}
	switch {
	case c.setting("user_id") != "":
		login.UserID = c.setting("user_id")
	case c.setting("username") != "":
		login.Username = c.setting("username")
		login.DomainID, login.DomainName = c.domain("user_")
	default:
		return login, errors.New("this shell names no user: set OS_CLOUD or OS_USERNAME, or give an ACCOUNT")
	}
	return login, nil
}
