//go:build e2e

// Package clients_test drives unmodified clients through the proxy.
package clients_test

import (
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// start gives a parallel test a proxy with default settings, and a user behind it.
func start(t *testing.T) (*harness.Lab, *harness.Proxy, harness.Client) {
	t.Helper()
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t)
	return lab, proxy, proxy.As(lab.NewUser(t))
}

func TestStackAppliesPlansCleanAndDestroys(t *testing.T) {
	t.Parallel()
	for _, provider := range []harness.Provider{harness.Provider3, harness.Provider1} {
		t.Run(string(provider), func(t *testing.T) {
			_, proxy, client := start(t)
			stack := client.Stack(t, provider)
			stack.Apply(t)
			stack.PlanClean(t)
			state := stack.State(t)
			if !strings.Contains(state, "openstack_compute_instance_v2") {
				t.Errorf("the state has no server:\n%s", state)
			}
			if strings.Contains(state, proxy.Listen) || strings.Contains(state, "/https_") {
				t.Errorf("the state has a URL of the proxy:\n%s", state)
			}
			stack.Destroy(t)
		})
	}
}

func TestTwentyRunsWithAWrongPassword(t *testing.T) {
	lab, proxy, client := start(t)
	tofu := proxy.As(client.WithPassword("wrong")).Tofu(t, harness.Provider3,
		`data "openstack_networking_network_v2" "public" { name = "public" }`)
	tofu.Run(t, "plan").Fails(t, "401")
	for range 19 {
		tofu.Run(t, "plan").Fails(t, "401", "osproxy:")
	}
	if got := lab.Failures(t, client.User); got != 1 {
		t.Errorf("Keystone counts %d failures, want 1", got)
	}
	tofu.Client = client
	tofu.Run(t, "plan").OK(t)
}

// Every other test here proves that nothing bypasses the proxy only if this one passes.
func TestClientsOfTheProxyCannotReachTheCloud(t *testing.T) {
	lab, _, client := start(t)
	client.AuthURL = lab.AuthURL
	client.Tofu(t, harness.Provider3, `data "openstack_identity_auth_scope_v3" "me" { name = "me" }`).Run(t, "plan").Fails(t, "x509")
	client.OpenStack(t, "token", "issue").Fails(t, "CERTIFICATE_VERIFY_FAILED")
	client.Rclone(t, "lsd", "swift:", "--retries=1", "--low-level-retries=1").Fails(t, "x509")
}
