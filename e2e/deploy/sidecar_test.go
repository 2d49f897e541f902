//go:build e2e

package deploy_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestTerraformJobRetriesCannotLockTheAccount(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, node := lab.NewUser(t), newNode(t, harness.ReadFile(t, source("deploy/kubernetes/terraform-job.yaml")))
	localProviders := lab.As(user).Tofu(t, harness.Provider3, "").Environ
	terraform := func(p *pod, user harness.User) harness.Result {
		app, paths := p.spec.Containers[0], p.appPaths()
		// The Secret names the cloud itself, as it did before there was a sidecar.
		env := append(lab.As(user).Env(t), localProviders...)
		for _, variable := range p.env(app) {
			env = append(env, paths.Replace(variable))
		}
		return harness.Run(t, env, app.Command[0], app.Command[1], paths.Replace(app.Command[2]))
	}

	for range 2 {
		p := node.run(t, "Job")
		terraform(p, user.WithPassword("stale")).Fails(t, "401")
		p.stop(t)
	}
	if got := lab.Failures(t, user); got != 1 {
		t.Errorf("Keystone counts %d failures after two pods, want 1", got)
	}

	p := node.run(t, "Job")
	mustContain(t, "Terraform's output", terraform(p, user).OK(t), "Apply complete!", "default_security_group = ")
	mustContain(t, "the metrics", lab.Do(t, http.MethodGet, p.admin+"/metrics", "").Body, `service="network"`)
	checkSidecar(t, p)
}

// readCloudConf is the controller, as it starts.
func readCloudConf(t *testing.T, p *pod) harness.Client {
	t.Helper()
	paths := p.appPaths()
	conf := harness.ReadFile(t, paths.Replace(strings.TrimPrefix(p.spec.Containers[0].Args[0], "--cloud-config=")))
	setting := func(key string) string { return regexp.MustCompile(key + ` = (.*)`).FindStringSubmatch(conf)[1] }
	user := harness.User{Name: setting("username"), Password: setting("password"), Project: setting("tenant-name")}
	return harness.Target{AuthURL: setting("auth-url"), CAFile: paths.Replace(setting("ca-file"))}.As(user)
}

func TestControllerFollowsItsSecretOnlyOnceUncommented(t *testing.T) {
	t.Parallel()
	lab, shipped := harness.FindLab(t), harness.ReadFile(t, source("deploy/kubernetes/controller.yaml"))
	uncommented := regexp.MustCompile(`# (.*# FOLLOW)`).ReplaceAllString(shipped, "$1")
	for text, want := range map[string]int{shipped: http.StatusUnauthorized, uncommented: http.StatusCreated} {
		manifestOf := func(user harness.User) string {
			return strings.NewReplacer("USERNAME", user.Name, "PASSWORD", user.Password, "PROJECT", user.Project).Replace(text)
		}
		user := lab.NewUser(t)
		node := newNode(t, manifestOf(user))
		p := node.run(t, "Deployment")
		controller := readCloudConf(t, p)
		listNetworks(t, controller)

		node.apply(t, p, manifestOf(lab.ChangePassword(t, user)))
		controller.RawLogin(t).Expect(t, want)
		if want == http.StatusCreated {
			mustContain(t, "the metrics", p.get(t, "osproxy-metrics", "/metrics"), "osproxy_followed_logins_total 1")
			listNetworks(t, controller)
			if got := lab.Failures(t, user); got != 0 {
				t.Errorf("Keystone counts %d failures, want 0", got)
			}
		}
	}
}

func TestControllerSidecarRemembersAcrossRestartsAndPods(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, node := lab.NewUser(t), newNode(t, harness.ReadFile(t, source("deploy/kubernetes/controller.yaml")))
	controller := func(p *pod, user harness.User) harness.Client { return readCloudConf(t, p).As(user) }
	stale := user.WithPassword("stale")

	p := node.run(t, "Deployment")
	controller(p, stale).RawLogin(t).Expect(t, http.StatusUnauthorized)
	p.Kill()
	if p.exec(t, p.proxy.Liveness.Exec.Command...).Wait(t).Code == 0 {
		t.Error("the probe passes with no proxy running")
	}
	p.start(t)
	controller(p, stale).RawLogin(t).Expect(t, http.StatusUnauthorized)
	p.stop(t)

	p = node.run(t, "Deployment")
	controller(p, stale).RawLogin(t).Expect(t, http.StatusUnauthorized)
	if got := lab.Failures(t, user); got != 1 {
		t.Errorf("Keystone counts %d failures after a restart and a new pod, want 1", got)
	}
	status := p.exec(t, "/osproxy", "status", "--config", "/etc/osproxy/config.yaml", user.Name).Wait(t).OK(t)
	mustContain(t, "the status", status, user.Name, "a refused password")

	listNetworks(t, controller(p, user))
	mustContain(t, "the metrics", p.get(t, "osproxy-metrics", "/metrics"), `service="network"`)
	checkSidecar(t, p)
}

func TestKeystoneIsNoPartOfAProbe(t *testing.T) {
	t.Parallel()
	for kind, text := range map[string]string{
		"Job":        harness.ReadFile(t, source("deploy/kubernetes/terraform-job.yaml")),
		"Deployment": renderChart(t, withSecret) + tlsSecret(t),
	} {
		nothingListens := "https://" + harness.FreeAddress(t)
		newNode(t, strings.ReplaceAll(text, exampleCloud, nothingListens)).run(t, kind).stop(t)
	}
}

func listNetworks(t *testing.T, client harness.Client) {
	t.Helper()
	network := client.Service(t, openstack.NewNetworkV2)
	if !strings.HasPrefix(network.Endpoint, strings.TrimSuffix(client.AuthURL, "v3")) {
		t.Fatalf("%s is not behind the proxy", network.Endpoint)
	}
	client.Do(t, http.MethodGet, network.ServiceURL("networks"), "", "X-Auth-Token", network.Token()).Expect(t, http.StatusOK)
}

func checkSidecar(t *testing.T, p *pod) {
	t.Helper()
	if p.proxy.RestartPolicy != "Always" || p.proxy.Startup.Exec.Command == nil {
		t.Error("osproxy is not a native sidecar with a startup probe")
	}
	for _, mount := range p.spec.Containers[0].Mounts {
		harness.Check(t, filepath.WalkDir(p.volumes[mount.Name], func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.Contains(harness.ReadFile(t, path), "PRIVATE KEY") {
				t.Errorf("the app can see a key in %s", mount.Path)
			}
			return err
		}))
	}
	bundle, err := os.Stat(p.appPaths().Replace("/run/osproxy/bundle.pem"))
	harness.Check(t, err)
	if bundle.Mode()&0o004 == 0 {
		t.Errorf("the bundle has mode %v: an app under another user cannot read it", bundle.Mode())
	}
}
