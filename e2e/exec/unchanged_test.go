//go:build e2e

package exec_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestStateEqualsADirectRuns(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	client := lab.Named(harness.CloudHost).As(lab.NewUser(t))
	swift := client.Service(t, openstack.NewObjectStorageV1)
	client.Do(t, http.MethodPut, swift.ServiceURL("box"), "", "X-Auth-Token", swift.Token(), "X-Container-Meta-Temp-URL-Key", "key").Expect(t, http.StatusCreated)
	client.Do(t, http.MethodPut, swift.ServiceURL("box", "file"), "content", "X-Auth-Token", swift.Token()).Expect(t, http.StatusCreated)

	s, _, tofu := newShell(t, client.Env(t)).tofu(t, `
data "openstack_identity_auth_scope_v3" "me" { name = "me" }
resource "openstack_objectstorage_tempurl_v1" "file" {
  container = "box"
  object    = "file"
  ttl       = 3600
}
# Other tests add regions as this one runs.
output "urls" { value = sort([for e in flatten(data.openstack_identity_auth_scope_v3.me.service_catalog[*].endpoints) : e.url if e.region == "RegionOne"]) }
output "temporary" { value = nonsensitive(openstack_objectstorage_tempurl_v1.file.url) }`)
	directly := func(args ...string) string {
		return harness.Run(t, s.env, tofu[0], append([]string{tofu[1]}, args...)...).OK(t)
	}
	proxied(t, s.exec(t, append(tofu, "plan", "-out=saved")...))
	proxied(t, s.exec(t, append(tofu, "apply", "saved")...))
	wantText(t, directly("output", "urls"), swift.Endpoint[:len(swift.Endpoint)-1])
	directly("plan", "-detailed-exitcode")

	signed := proxied(t, s.exec(t, "sh", "-c", `eval "$(swift auth)" && swift tempurl GET 3600 "$OS_STORAGE_URL/box/file" key`))
	for _, link := range []string{directly("output", "-raw", "temporary"), strings.TrimSpace(signed)} {
		wantText(t, lab.Do(t, http.MethodGet, link, "").Expect(t, http.StatusOK).Body, "content")
	}
}

func TestAnInsecureCloudNeedsAPin(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	var logins atomic.Int64
	keystone := lab.Forward(t, harness.Keystone)
	// No CA vouches for this certificate, and it is for other names.
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			logins.Add(1)
		}
		keystone.ServeHTTP(w, r)
	}))
	defer front.Close()
	origin, user := harness.WithHost(front.URL, harness.CloudHost), lab.NewUser(t)
	s, _, tofu := withNoCloud(t).with("TF_VAR_password="+user.Password).tofu(t,
		passwordVariable+providerBlock(strconv.Quote(origin+"/identity/v3"), user, "insecure = true")+reads(user, ""))
	plan := append(tofu, "plan")

	refused := s.exec(t, plan...)
	refused.Fails(t, "502")
	wantText(t, strings.Join(strings.Fields(refused.Stderr), " "), "osproxy trust "+origin)
	s.osproxy(t, "trust", origin).Fails(t, "nothing was pinned")
	s.osproxy(t, "trust", "--fingerprint", strings.Repeat("0", 64), origin).Fails(t, "nothing was pinned")
	s.exec(t, plan...).Fails(t, "502")
	if logins.Load() != 0 {
		t.Fatal("the password was sent")
	}
	wantText(t, s.osproxy(t, "trust", "--yes", origin+"/identity/v3").OK(t), "sha256:", "example.com")
	proxied(t, s.exec(t, plan...))

	serve := lab.NewProxy(t)
	serve.Upstream.AuthURL, serve.StateDir = origin+"/identity", filepath.Join(s.home, ".local/state/osproxy")
	serve.Start(t)
	serve.As(user).RawLogin(t).Expect(t, http.StatusCreated)
	s.osproxy(t, "trust", "--remove", origin).OK(t)
	s.exec(t, plan...).Fails(t, "502")
}

func TestSettingsThatWorkDirectlyWorkInBothModes(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	cloud, user := lab.Named(harness.CloudHost), lab.NewUser(t)
	variables := func(t *testing.T) shell {
		return newShell(t, cloud.As(user).Env(t)).with("SSL_CERT_FILE=", "REQUESTS_CA_BUNDLE=")
	}
	entry := func(t *testing.T, target harness.Target) shell {
		s := newShell(t, harness.BareEnv(t))
		return s.with("OS_CLIENT_CONFIG_FILE=" + s.write(t, "clouds.yaml", "clouds:\n  only: "+cloudEntry(target, user, "password: "+user.Password)))
	}
	for name, prepare := range map[string]func(*testing.T) (_ shell, command []string, want string){
		"a CA as PEM text": func(t *testing.T) (shell, []string, string) {
			s, _, tofu := variables(t).with("OS_CACERT="+harness.ReadFile(t, lab.CAFile)).tofu(t, `data "openstack_networking_network_v2" "public" { name = "public" }`)
			return s, append(tofu, "plan"), "Read complete"
		},
		"a lone entry": func(t *testing.T) (shell, []string, string) {
			return entry(t, cloud), []string{"/usr/bin/python3", "-c", "import openstack; print(openstack.connect().current_user_id)"}, user.ID
		},
		"a region in the URL, and a hashed folder": func(t *testing.T) (shell, []string, string) {
			folder := filepath.Dir(harness.WriteFile(t, "lab.pem", harness.ReadFile(t, lab.CAFile)))
			harness.Run(t, harness.BareEnv(t), "openssl", "rehash", folder).OK(t)
			s, templated := newShell(t, harness.BareEnv(t)), harness.Target{AuthURL: lab.Named("{region_name}.oslab.test").AuthURL, CAFile: folder}
			anyRegion := strings.Replace(cloudEntry(templated, user, "password: "+user.Password), "region_name: RegionOne, ", "", 1)
			s = s.with("OS_CLIENT_CONFIG_FILE=" + s.write(t, "clouds.yaml", "clouds:\n  only: "+anyRegion))
			return s, []string{"openstack", "--os-cloud", "only", "--os-region-name", "cloud", "token", "issue"}, user.ID
		},
		"Ansible's inventory": func(t *testing.T) (shell, []string, string) {
			s := withAnsible(t, entry(t, cloud)).with("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=true")
			return s, []string{"ansible-inventory", "--list", "-i", s.write(t, "openstack.yml", "plugin: openstack.cloud.openstack\nfail_on_errors: true")}, "hostvars"
		},
		"CURL_CA_BUNDLE": func(t *testing.T) (shell, []string, string) {
			return variables(t).with("OS_CACERT=", "CURL_CA_BUNDLE="+lab.CAFile), []string{"sh", "-c", `curl -sS --fail "$OS_AUTH_URL"`}, `"stable"`
		},
		"a cloud with v2.0 alone": func(t *testing.T) (shell, []string, string) {
			var old *fakecloud.Cloud
			origin := harness.WithHost(lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, "/v3") {
					http.NotFound(w, r)
					return
				}
				old.ServeHTTP(w, r)
			})), harness.CloudHost)
			old = fakecloud.New(origin, fakecloud.Options{})
			old.AddUser(fakecloud.User{Name: "alice", Password: "secret"})
			login := fmt.Sprintf(`{"auth": {"passwordCredentials": {"username": "alice", "password": "secret"}, "tenantName": %q}}`, fakecloud.Project)
			s := variables(t).with("OS_AUTH_URL=" + origin + "/identity/v2.0/")
			return s, []string{"sh", "-c", `curl -sS --fail-with-body --cacert "$OS_CACERT" --json "$0" "${OS_AUTH_URL}tokens"`, login}, "serviceCatalog"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, command, want := prepare(t)
			wantText(t, harness.Run(t, s.env, command[0], command[1:]...).OK(t), want)
			for _, mode := range [][]string{{"--"}, {"--rewrite-urls", "--"}} {
				wantText(t, proxied(t, s.exec(t, slices.Concat(mode, command)...)), want)
			}
		})
	}
}

func TestAWarningMeansSomething(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	s, cloud := withNoCloud(t), lab.Named(harness.CloudHost)
	if result := s.exec(t, "tofu", "version"); result.Code != 0 || strings.Contains(result.Stderr, "warning") {
		t.Errorf("tofu version: %+v", result)
	}
	s, _, tofu := s.with("TF_VAR_password=unsent").tofu(t,
		passwordVariable+providerBlock(strconv.Quote(cloud.AuthURL), nobody(), fmt.Sprintf("cacert_file = %q", lab.CAFile))+reads(nobody(), ""))
	result := s.exec(t, append(tofu, "plan")...)
	result.Fails(t, "warning: a client of https://"+harness.CloudHost, "cacert_file")
	if n := strings.Count(result.Stderr, "warning:"); n != 1 {
		t.Errorf("%d warnings, want 1:\n%s", n, result.Stderr)
	}
}

// The inner run names a cloud, and a CA, that the outer one did not know.
func TestAnInnerRunUsesTheOuterOne(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	inner := []string{"env", "OS_AUTH_URL=" + lab.Named(harness.CloudHost).AuthURL, "OS_CACERT=" + lab.CAFile, harness.Binary(t), "exec"}
	s := newShell(t, harness.BareEnv(t))
	for _, flag := range []string{"--", "--rewrite-urls"} {
		result := s.exec(t, slices.Concat(inner, []string{flag}, login(user))...)
		wantText(t, proxied(t, result), user.ID)
		if !strings.HasPrefix(result.Stderr, "osproxy: 1 request:") {
			t.Errorf("want the outer run's line alone, got:\n%s", result.Stderr)
		}
	}
	s.exec(t, slices.Concat(inner, []string{"--report", "true"})...).Fails(t, "give --report to that one")
}
