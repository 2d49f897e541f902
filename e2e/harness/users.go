//go:build e2e

package harness

import (
	"context"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
)

// User is an account and a project, both in the domain "Default".
type User struct {
	ID, Name, Password string
	ProjectID, Project string
}

// WithPassword is the same user as a client with another password knows it.
func (u User) WithPassword(password string) User {
	u.Password = password
	return u
}

// NewUser makes a user who is a member of a project of its own. It is never
// deleted, since every revocation slows Keystone for all other tests.
func (l *Lab) NewUser(t testing.TB) User {
	t.Helper()
	ctx, keystone := t.Context(), l.Keystone(t)
	name, password := UniqueName("user"), UniqueName("secret")
	project, err := projects.Create(ctx, keystone, projects.CreateOpts{Name: UniqueName("project")}).Extract()
	Check(t, err)
	user, err := users.Create(ctx, keystone, users.CreateOpts{Name: name, Password: password}).Extract()
	Check(t, err)
	page, err := roles.List(keystone, roles.ListOpts{Name: "member"}).AllPages(ctx)
	Check(t, err)
	member, err := roles.ExtractRoles(page)
	Check(t, err)
	Check(t, roles.Assign(ctx, keystone, member[0].ID, roles.AssignOpts{UserID: user.ID, ProjectID: project.ID}).Err)
	return User{ID: user.ID, Name: name, Password: password, ProjectID: project.ID, Project: project.Name}
}

// ChangePassword has the administrator set a new password, behind any proxy's
// back. That revokes the user's tokens and zeroes Keystone's count.
func (l *Lab) ChangePassword(t testing.TB, user User) User {
	t.Helper()
	user.Password = UniqueName("secret")
	Check(t, users.Update(t.Context(), l.Keystone(t), user.ID, users.UpdateOpts{Password: user.Password}).Err)
	AwaitRevocation()
	return user
}

// AwaitRevocation lets the second of a password change pass: Keystone also
// revokes the tokens that it issues later in that second.
func AwaitRevocation() { time.Sleep(time.Second) }

// Keystone is the administrator's client, with no proxy.
func (l *Lab) Keystone(t testing.TB) *gophercloud.ServiceClient {
	t.Helper()
	keystone, err := l.keystone()
	Check(t, err)
	return keystone
}

func (l *Lab) adminKeystone() (*gophercloud.ServiceClient, error) {
	provider, err := l.As(l.Admin).TryLogin(context.Background())
	if err != nil {
		return nil, err
	}
	return openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
}
