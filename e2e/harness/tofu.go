//go:build e2e

package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// Provider is a version of Terraform's OpenStack provider.
type Provider string

// The providers that the lab installs: one on gophercloud 2, one on an early gophercloud.
const (
	Provider3 Provider = "3.4.0"
	Provider1 Provider = "1.31.0"
)

// Tofu is an initialised OpenTofu folder.
type Tofu struct {
	Dir string
	// Client runs the commands. It may be changed between them.
	Client Client
	// Environ is added to the client's environment.
	Environ []string
}

// Stack is a copy of e2e/lab/stack with a unique name. vars are such as "ports=60".
func (c Client) Stack(t testing.TB, provider Provider, vars ...string) *Tofu {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "e2e", "lab", "stack"))))
	return c.initTofu(t, provider, dir, append([]string{"name=" + UniqueName("stack")}, vars...))
}

// Ports is a Stack that needs Neutron alone: count plain ports and six other resources.
func (c Client) Ports(t testing.TB, provider Provider, count int, vars ...string) *Tofu {
	t.Helper()
	return c.Stack(t, provider, append(vars, "servers=0", "ports=0", "plain_ports="+strconv.Itoa(count))...)
}

// Tofu is a folder that holds hcl, which needs no required_providers block.
func (c Client) Tofu(t testing.TB, provider Provider, hcl string, vars ...string) *Tofu {
	t.Helper()
	const preamble = `terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}
`
	return c.initTofu(t, provider, filepath.Dir(WriteFile(t, "main.tf", preamble+hcl)), vars)
}

func (c Client) initTofu(t testing.TB, provider Provider, dir string, vars []string) *Tofu {
	t.Helper()
	f := &Tofu{Dir: dir, Client: c, Environ: []string{
		"TF_CLI_CONFIG_FILE=" + FindLab(t).tfrc[provider], "TF_INPUT=0", "TF_IN_AUTOMATION=1", "TF_CLI_ARGS=-no-color",
		"HOME=" + t.TempDir(), // the same for every command: the provider keeps a path below it in the state
	}}
	for _, assignment := range vars {
		f.Environ = append(f.Environ, "TF_VAR_"+assignment)
	}
	f.Run(t, "init").OK(t)
	return f
}

// Start starts tofu with args.
func (f *Tofu) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return Start(t, slices.Concat(f.Client.Env(t), f.Environ), "tofu", append([]string{"-chdir=" + f.Dir}, args...)...)
}

// Run runs tofu with args.
func (f *Tofu) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return f.Start(t, args...).Wait(t)
}

// Apply must succeed.
func (f *Tofu) Apply(t testing.TB) {
	t.Helper()
	f.Run(t, "apply", "-auto-approve").OK(t)
}

// PlanClean must succeed, and find nothing to change.
func (f *Tofu) PlanClean(t testing.TB) {
	t.Helper()
	f.Run(t, "plan", "-detailed-exitcode").OK(t)
}

// Destroy must succeed.
func (f *Tofu) Destroy(t testing.TB) {
	t.Helper()
	f.Run(t, "destroy", "-auto-approve").OK(t)
}

// State is the text of the state file.
func (f *Tofu) State(t testing.TB) string {
	t.Helper()
	return ReadFile(t, filepath.Join(f.Dir, "terraform.tfstate"))
}
