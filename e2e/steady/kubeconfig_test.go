//go:build e2e

package steady_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// The http provider sends the request that Open Telekom Cloud's provider would,
// to the endpoint and with the token that the OpenStack provider got.
const cluster = `
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
    http      = { source = "registry.terraform.io/hashicorp/http" }
  }
}
data "openstack_identity_auth_scope_v3" "me" {
  name         = "me"
  set_token_id = true
}
locals {
  me  = data.openstack_identity_auth_scope_v3.me
  cce = one([for service in local.me.service_catalog : service.endpoints[0].url if service.type == "ccev2.0"])
}
data "http" "kubeconfig" {
  method          = "POST"
  url             = "${local.cce}/api/v3/projects/${local.me.project_id}/clusters/one/clustercert"
  request_headers = { X-Auth-Token = local.me.token_id, Content-Type = "application/json" }
  request_body    = jsonencode({ duration = 30 })
  lifecycle {
    postcondition {
      condition     = self.status_code == 200
      error_message = "CCE answered ${self.status_code}"
    }
  }
}
resource "terraform_data" "secret" { triggers_replace = data.http.kubeconfig.response_body }`

func TestASecondPlanIsEmptyWithKubeconfig(t *testing.T) {
	t.Parallel()
	cloud, err := fakecloud.Start(fakecloud.Options{})
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	cloud.AddUser(fakecloud.User{Name: "alice", Password: "secret"})
	var forbidden atomic.Bool
	_, err = cloud.MountApart("ccev2.0", "", cloud.RequireToken(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		kubeconfig, err := fakecloud.Kubeconfig("https://192.0.2.1:5443", 30*24*time.Hour)
		if err != nil || forbidden.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(kubeconfig)
	})))
	harness.Check(t, err)

	target := harness.Target{AuthURL: cloud.AuthURL(), CAFile: harness.WriteFile(t, "ca.pem", string(cloud.CAPEM))}
	env := append(target.As(harness.User{Name: "alice", Password: "secret", Project: fakecloud.Project}).Env(t), "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
	chdir := "-chdir=" + filepath.Dir(harness.WriteFile(t, "main.tf", cluster))
	program, err := exec.LookPath("tofu")
	harness.Check(t, err)
	conda := filepath.Join(program, "..", "..")
	harness.Run(t, env, program, chdir, "init", "-plugin-dir="+filepath.Join(conda, "plugins"), "-plugin-dir="+filepath.Join(conda, "..", "current")).OK(t)

	// Each run is a new proxy. They share only the state folder in env's home.
	tofu := func(flags []string, args ...string) harness.Result {
		return harness.Run(t, env, harness.Binary(t), slices.Concat([]string{"exec"}, flags, []string{"--", program, chdir}, args)...)
	}
	plan := func(flags []string) harness.Result { return tofu(flags, "plan", "-detailed-exitcode") }
	withFix := []string{"--fix=kubeconfig"}
	tofu(withFix, "apply", "-auto-approve").OK(t)
	expectChanges(t, plan(nil), "terraform_data.secret")
	plan(withFix).OK(t)

	forbidden.Store(true)
	plan(withFix).Fails(t, "CCE answered 403")
	forbidden.Store(false)

	forget := func(args ...string) harness.Result {
		return harness.Run(t, env, harness.Binary(t), append([]string{"forget"}, args...)...)
	}
	other, all := forget("kubeconfig", "two").OK(t), forget("kubeconfig").OK(t)
	if !strings.HasSuffix(other, ": 0\n") || !strings.HasSuffix(all, ": 1\n") {
		t.Errorf("forget printed %q for another cluster, and %q for all", other, all)
	}
	expectChanges(t, plan(withFix), "terraform_data.secret")
}
