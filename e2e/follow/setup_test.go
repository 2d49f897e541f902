//go:build e2e

// Package follow_test rotates secrets under clients that read them once.
package follow_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/osproxy/osproxy/e2e/harness"
)

// mount is a Secret's folder, as the kubelet keeps it.
type mount string

// set writes the files in a folder of their own, and moves the link ..data there.
func (m mount) set(t *testing.T, files map[string]string) {
	t.Helper()
	at := func(name string) string { return filepath.Join(string(m), name) }
	old, _ := os.Readlink(at("..data"))
	version, err := os.MkdirTemp(string(m), "..version")
	harness.Check(t, err)
	for name, text := range files {
		harness.Check(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
	}
	harness.Check(t, os.Symlink(filepath.Base(version), at("..data_tmp")))
	harness.Check(t, os.Rename(at("..data_tmp"), at("..data")))
	if old != "" {
		harness.Check(t, os.RemoveAll(at(old)))
		return
	}
	for name := range files {
		harness.Check(t, os.Symlink(filepath.Join("..data", name), at(name)))
	}
}

// awkward is a password that a file has to quote. No log may contain its first word.
func awkward() string { return harness.UniqueName("secret") + ` #$HOME;"\` }

// setPassword is an administrator's reset, which revokes the user's tokens.
func setPassword(t *testing.T, user harness.User, password string) {
	t.Helper()
	harness.Check(t, users.Update(t.Context(), harness.FindLab(t).Keystone(t), user.ID, users.UpdateOpts{Password: password}).Err)
	harness.AwaitRevocation()
	harness.FindLab(t).FlushTokens(t)
}

type application struct{ id, secret string }

// newApplication makes a credential for the user's project.
func newApplication(t *testing.T, user harness.User) application {
	t.Helper()
	keystone := harness.FindLab(t).As(user).Service(t, openstack.NewIdentityV3)
	made, err := applicationcredentials.Create(t.Context(), keystone, user.ID, applicationcredentials.CreateOpts{Name: harness.UniqueName("app"), Secret: awkward()}).Extract()
	harness.Check(t, err)
	return application{made.ID, made.Secret}
}

func (a application) delete(t *testing.T, user harness.User) {
	t.Helper()
	harness.Check(t, applicationcredentials.Delete(t.Context(), harness.FindLab(t).Keystone(t), user.ID, a.id).Err)
	harness.FindLab(t).FlushTokens(t)
}

func wantLog(t *testing.T, log string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(log, text) {
			t.Errorf("no %q in the log:\n%s", text, log)
		}
	}
	if strings.Contains(log, "secret-") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}

func wantNoFailures(t *testing.T, user harness.User) {
	t.Helper()
	if count := harness.FindLab(t).Failures(t, user); count != 0 {
		t.Errorf("Keystone's count ends at %d", count)
	}
}
