//go:build e2e

package exec_test

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/osproxy/osproxy/e2e/harness"
)

// A shell that exec has started is "the client's own shell" too.
func TestReleaseEndsAHoldInsideAndOutsideExec(t *testing.T) {
	t.Parallel()
	for name, release := range map[string][]string{"inside": {"exec", harness.Binary(t), "release"}, "outside": {"release"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			user := lab.NewUser(t)
			next := user.WithPassword(harness.UniqueName("next"))
			s := newShell(t, lab.Named(harness.CloudHost).As(next).Env(t))
			login := []string{"rclone", "lsd", ":swift,env_auth:"}
			s.exec(t, login...).Fails(t)
			harness.Check(t, users.Update(t.Context(), lab.Keystone(t), user.ID, users.UpdateOpts{Password: next.Password}).Err)
			harness.AwaitRevocation()
			s.exec(t, login...).Fails(t, "kept from Keystone")
			wantText(t, s.osproxy(t, release...).OK(t), "accepted")
			s.exec(t, login...).OK(t)
		})
	}
}
