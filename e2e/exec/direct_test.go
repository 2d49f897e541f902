//go:build e2e

package exec_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

// project is a folder whose settings name a cloud, its CA and a user.
type project struct {
	dir, authURL string
	user         harness.User
}

func (p project) ca() string { return filepath.Join(p.dir, "ca.pem") }

// A way to name a cloud and a CA returns the files of a project.
type way func(project) map[string]string

func openrc(p project) map[string]string {
	return map[string]string{"openrc": fmt.Sprintf("export OS_AUTH_URL=%s OS_USERNAME=%s OS_PASSWORD=%s OS_PROJECT_NAME=%s OS_CACERT=%s"+
		" OS_USER_DOMAIN_NAME=Default OS_PROJECT_DOMAIN_NAME=Default OS_REGION_NAME=RegionOne OS_IDENTITY_API_VERSION=3",
		p.authURL, p.user.Name, p.user.Password, p.user.Project, p.ca())}
}

func loneEntry(p project) map[string]string {
	return map[string]string{"clouds.yaml": "clouds:\n  openstack: " + cloudEntry(harness.Target{AuthURL: p.authURL, CAFile: p.ca()}, p.user, "password: "+p.user.Password)}
}

func secureYAML(p project) map[string]string {
	entry := strings.Replace(cloudEntry(harness.Target{AuthURL: p.authURL}, p.user, ""), `cacert: "", `, "", 1)
	return map[string]string{
		"clouds.yaml": "clouds:\n  unused: {auth: {auth_url: 'https://" + harness.SiteHost + "'}}\n  openstack: " + entry,
		"secure.yaml": "clouds: {openstack: {cacert: ca.pem, auth: {password: " + p.user.Password + "}}}",
	}
}

func cacertFile(p project) map[string]string {
	block := providerBlock(fmt.Sprintf("%q", p.authURL), p.user, `cacert_file = "ca.pem"`)
	return map[string]string{"provider.tf": strings.Replace(block, "var.password", fmt.Sprintf("%q", p.user.Password), 1)}
}

// ansibleAuth names no project, so openstacksdk takes that of the lone entry, unless an OS_* variable displaces it.
func ansibleAuth(p project) map[string]string {
	files := loneEntry(p)
	files["task.json"] = fmt.Sprintf(`{"auth": {"auth_url": %q, "username": %q, "password": %q}, "ca": %q}`, p.authURL, p.user.Name, p.user.Password, p.ca())
	return files
}

func rcloneRemote(p project) map[string]string {
	return map[string]string{"rclone.conf": rcloneConf(p.authURL, p.user)}
}

// What the user does once for a cloud that exec cannot see from where it starts.
type setUp int

const (
	nothing setUp = iota
	trust         // osproxy trust
	addCA         // that, and osproxy ca >> ca.pem
)

const (
	sdkProgram    = "import openstack; print(openstack.connect().network.find_network('public').id)"
	packerBuilder = `{"builders": [{"type": "openstack", "image_name": "x", "source_image_name": "x", "flavor": "m1.tiny", "communicator": "none"}]}`
)

// Each client runs from the start folder, and from a wrapper that moves to a folder with another cloud and user.
func TestAClientActsAsItDoesDirectly(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	tofu := lab.As(nobody()).Tofu(t, harness.Provider3, `
data "openstack_networking_network_v2" "public" { name = "public" }
output "network" { value = data.openstack_networking_network_v2.public.id }`)
	common := map[string]string{
		"ca.pem":              harness.ReadFile(t, lab.CAFile),
		"main.tf":             harness.ReadFile(t, filepath.Join(tofu.Dir, "main.tf")),
		".terraform.lock.hcl": harness.ReadFile(t, filepath.Join(tofu.Dir, ".terraform.lock.hcl")),
		"packer.json":         packerBuilder,
		"openstack.yml":       "plugin: openstack.cloud.openstack\nfail_on_errors: true",
	}
	tofuPath, err := exec.LookPath("tofu")
	harness.Check(t, err)
	network := publicNetwork(t)
	pipx := "PATH=" + filepath.Dir(script(t, "openstack", `exec /usr/bin/python3 -E /usr/bin/openstack "$@"`)) + ":" + os.Getenv("PATH")
	var (
		plan      = []string{"tofu", "plan"}
		packer    = []string{"packer", "validate", "packer.json"} // which logs in
		show      = []string{"network", "show", "public", "-f", "value", "-c", "id"}
		sdk       = []string{"/usr/bin/python3", "-c", sdkProgram}
		ansible   = []string{"ansible", "localhost", "-m", "openstack.cloud.networks_info"}
		rclone    = []string{"rclone", "--config=rclone.conf", "--low-level-retries=1", "--retries=1", "about", "remote:"}
		inventory = []string{"ansible-inventory", "--list", "-i", "openstack.yml"}
		node      = []string{"node", filepath.Join(harness.Root(), "e2e/exec/testdata/network.js")}
	)
	const named = "OS_CLOUD=openstack"
	for name, test := range map[string]struct {
		command   []string
		way       way
		variables string
		setUp     setUp
		want      string
	}{
		"tofu, openrc":               {plan, openrc, "", nothing, network},
		"tofu, clouds.yaml":          {plan, loneEntry, named, nothing, network},
		"tofu, secure.yaml":          {plan, secureYAML, named, nothing, network},
		"tofu, cacert_file":          {plan, cacertFile, "", addCA, network},
		"tofu by path, clouds.yaml":  {[]string{tofuPath, "plan"}, loneEntry, named, addCA, network},
		"packer, openrc":             {packer, openrc, "", nothing, ""},
		"packer, clouds.yaml":        {packer, loneEntry, named + " OS_CACERT=ca.pem", nothing, ""},
		"openstack -E, clouds.yaml":  {slices.Concat([]string{"openstack"}, show), loneEntry, named + " " + pipx, nothing, network},
		"openstack by path, openrc":  {slices.Concat([]string{"/usr/bin/openstack"}, show), openrc, "", trust, network},
		"openstacksdk, a lone entry": {sdk, loneEntry, "", trust, network},
		"openstacksdk, secure.yaml":  {sdk, secureYAML, named, trust, network},
		"Ansible, auth and ca_cert":  {slices.Concat(ansible, []string{"-e", "@task.json", "-a", `{"name": "public", "auth": "{{ auth }}", "ca_cert": "{{ ca }}"}`}), ansibleAuth, "", trust, network},
		"Ansible's inventory":        {inventory, loneEntry, "", trust, "hostvars"},
		"rclone, SSL_CERT_FILE":      {rclone, rcloneRemote, "SSL_CERT_FILE=" + lab.CAFile, nothing, "Used:"},
		"rclone, --ca-cert":          {slices.Concat(rclone, []string{"--ca-cert=ca.pem"}), rcloneRemote, "", addCA, "Used:"},
		"Node, NODE_EXTRA_CA_CERTS":  {node, openrc, "NODE_EXTRA_CA_CERTS=" + lab.CAFile, nothing, network},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := withAnsible(t, newShell(t, slices.Concat(harness.BareEnv(t), tofu.Environ)))
			s = s.with("TF_DATA_DIR="+filepath.Join(tofu.Dir, ".terraform"), "NODE_PATH=/usr/share/nodejs").with(strings.Fields(test.variables)...)
			keystone := watchLogins(t)
			start := project{filepath.Join(s.home, "work"), harness.WithHost(keystone.authURL, harness.CloudHost), lab.NewUser(t)}
			staging := project{filepath.Join(start.dir, "staging"), harness.WithHost(keystone.authURL, harness.OtherHost), lab.NewUser(t)}
			for _, p := range []project{start, staging} {
				p.write(t, common)
				p.write(t, test.way(p))
				if test.setUp == addCA || test.setUp == trust && p == staging {
					s.osproxy(t, "trust", "--yes", p.authURL).OK(t)
				}
				if test.setUp == addCA {
					p.write(t, map[string]string{"ca.pem": common["ca.pem"] + s.osproxy(t, "ca", p.authURL).OK(t)})
				}
			}

			// in enters a folder, and sources its openrc if it has one.
			in := func(dir string) []string {
				return []string{"sh", "-c", `cd "$0" && if [ -f openrc ]; then . ./openrc; fi && exec "$@"`, dir}
			}
			run := func(words ...[]string) harness.Result {
				return harness.Run(t, s.env, "env", slices.Concat([]string{"-C", start.dir}, slices.Concat(words...), test.command)...)
			}
			osproxy := []string{harness.Binary(t), "exec", "--"}
			for _, how := range []struct {
				before, wrapper []string
				project
			}{{in("."), nil, start}, {nil, in("staging"), staging}} {
				wantText(t, run(how.before, how.wrapper).OK(t), test.want)
				keystone.want(t, "directly", how.user)
				wantText(t, proxied(t, run(how.before, osproxy, how.wrapper)), test.want)
				keystone.want(t, "under exec", how.user)
			}

			staging.user.Password = "stale"
			staging.write(t, test.way(staging))
			wantText(t, run(osproxy, in("staging")).Stderr, "refused by Keystone")
			wantText(t, run(osproxy, in("staging")).Stderr, "kept from Keystone")
			if failures := lab.Failures(t, staging.user); failures != 1 {
				t.Errorf("Keystone counted %d failures in 2 runs, want 1", failures)
			}
		})
	}
}

func (p project) write(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		shell{home: p.dir}.write(t, name, content)
	}
}

func publicNetwork(t *testing.T) (id string) {
	t.Helper()
	lab := harness.FindLab(t)
	neutron := lab.As(lab.Admin).Service(t, openstack.NewNetworkV2)
	var found struct {
		Networks []struct {
			ID string `json:"id"`
		} `json:"networks"`
	}
	answer := lab.Do(t, http.MethodGet, neutron.ServiceURL("networks?name=public"), "", "X-Auth-Token", neutron.Token()).Expect(t, http.StatusOK)
	harness.Check(t, json.Unmarshal([]byte(answer.Body), &found))
	return found.Networks[0].ID
}

// loginWatch is a front for the lab's Keystone that notes whose tokens it issues.
type loginWatch struct {
	authURL string
	mu      sync.Mutex
	last    [2]string // the ids of a user and a project
	users   []string
}

func watchLogins(t *testing.T) *loginWatch {
	lab, watch := harness.FindLab(t), &loginWatch{}
	forward := lab.Forward(t, harness.Keystone)
	forward.ModifyResponse = func(answer *http.Response) error {
		if answer.StatusCode != http.StatusCreated {
			return nil
		}
		body, err := io.ReadAll(answer.Body)
		if err != nil {
			return err
		}
		answer.Body = io.NopCloser(bytes.NewReader(body))
		return watch.note(body)
	}
	watch.authURL = lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		forward.ServeHTTP(w, r)
	})) + "/identity/v3"
	return watch
}

func (w *loginWatch) note(body []byte) error {
	var answer struct {
		Token struct{ User, Project struct{ ID string } }
	}
	err := json.Unmarshal(body, &answer, json.MatchCaseInsensitiveNames(true))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last, w.users = [2]string{answer.Token.User.ID, answer.Token.Project.ID}, append(w.users, answer.Token.User.ID)
	return err
}

// want checks the tokens since its last call. The guard may get an unscoped one before the client's.
func (w *loginWatch) want(t *testing.T, how string, user harness.User) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last != [2]string{user.ID, user.ProjectID} || len(slices.Compact(w.users)) != 1 {
		t.Fatalf("%s, Keystone issued tokens to %q, the last as %q; want %s in %s", how, w.users, w.last, user.ID, user.ProjectID)
	}
	w.last, w.users = [2]string{}, nil
}
