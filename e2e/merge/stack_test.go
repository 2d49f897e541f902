//go:build e2e

// Package merge_test checks that merged reads get what Neutron gives single ones, in fewer calls.
package merge_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

const stackHCL = `
variable "name" {}
variable "groups" { default = 1 }
variable "rules" {}
variable "ports" {}
variable "servers" { default = 0 }
variable "volumes" { default = 0 }
variable "disk" { default = "" }

resource "openstack_networking_network_v2" "net" {
  name = var.name
}

resource "openstack_networking_subnet_v2" "subnet" {
  network_id = openstack_networking_network_v2.net.id
  cidr       = "10.10.0.0/22"
}

resource "openstack_networking_secgroup_v2" "group" {
  count = var.groups
  name  = "${var.name}-${count.index}"
}

resource "openstack_networking_secgroup_rule_v2" "rule" {
  count             = var.rules
  security_group_id = openstack_networking_secgroup_v2.group[count.index % var.groups].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 1000 + count.index
  port_range_max    = 1000 + count.index
}

resource "openstack_networking_port_v2" "port" {
  count      = var.ports
  name       = "${var.name}-${count.index}"
  network_id = openstack_networking_network_v2.net.id
  fixed_ip {
    subnet_id = openstack_networking_subnet_v2.subnet.id
  }
}

resource "openstack_images_image_v2" "image" {
  count            = min(var.servers, 1)
  name             = var.name
  local_file_path  = var.disk
  container_format = "bare"
  disk_format      = "raw"
}

resource "openstack_compute_instance_v2" "server" {
  count       = var.servers
  name        = "${var.name}-${count.index}"
  image_id    = openstack_images_image_v2.image[0].id
  flavor_name = "m1.tiny"
  network {
    port = openstack_networking_port_v2.port[count.index].id
  }
}

resource "openstack_blockstorage_volume_v3" "volume" {
  count = var.volumes
  name  = "${var.name}-${count.index}"
  size  = 1
}
`

// stack is resources that exist on the lab, made with no proxy.
type stack struct {
	*harness.Tofu
	lab  *harness.Lab
	user harness.User
}

func newStack(t testing.TB, vars ...string) stack {
	t.Helper()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	vars = append(vars, "name="+harness.UniqueName("merge"), "disk="+harness.WriteFile(t, "disk.raw", "disk"))
	s := stack{lab.As(user).Tofu(t, harness.Provider3, stackHCL, vars...), lab, user}
	s.Apply(t)
	return s
}

// plan is one run of `tofu plan`.
type plan struct {
	// changes is its output, less the progress lines, whose order varies.
	changes string
	// calls counts its lines in the lab's access log, Keystone's aside.
	calls  int
	stderr string
	took   time.Duration
}

var progress = regexp.MustCompile(`(?m)^.*Refreshing state.*\n`)

// plan runs a plan as client, after the words of wrapper if there are any.
func (s stack) plan(t testing.TB, client harness.Client, wrapper ...string) plan {
	t.Helper()
	agent := harness.UniqueName("plan")
	env := slices.Concat(client.Env(t), s.Environ, []string{"TF_APPEND_USER_AGENT=" + agent})
	command := append(wrapper, "tofu", "-chdir="+s.Dir, "plan")
	began := time.Now()
	result := harness.Run(t, env, command[0], command[1:]...)
	took := time.Since(began)
	calls := withoutKeystone(s.lab.AccessLog(t, agent))
	return plan{changes: progress.ReplaceAllString(result.OK(t), ""), calls: len(calls), stderr: result.Stderr, took: took}
}

func withoutKeystone(accessLog []string) []string {
	return slices.DeleteFunc(accessLog, func(line string) bool { return strings.Contains(line, " /identity") })
}

// moveTo puts the stack's resources in another region of the same services.
func (s stack) moveTo(t testing.TB, region string) {
	t.Helper()
	moved := regionInState.ReplaceAllString(s.State(t), `"region":"`+region+`"`)
	harness.Check(t, os.WriteFile(filepath.Join(s.Dir, "terraform.tfstate"), []byte(moved), 0o600))
}

var regionInState = regexp.MustCompile(`"region": ?"[^"]+"`)

// ids are those of the stack's resources of a kind, such as "port".
func (s stack) ids(t testing.TB, kind string) (ids []string) {
	t.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Attributes struct{ ID string } }
		}
	}
	harness.Check(t, json.Unmarshal([]byte(s.State(t)), &state))
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Type == "openstack_networking_"+kind+"_v2" {
				ids = append(ids, instance.Attributes.ID)
			}
		}
	}
	return ids
}
