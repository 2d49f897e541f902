//go:build e2e

// Package config_test checks settings, reloads and shutdown with the real binary on the lab.
package config_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/osproxy/osproxy/e2e/harness"
)

func listNetworks(t *testing.T, neutron *gophercloud.ServiceClient) error {
	_, err := networks.List(neutron, networks.ListOpts{Name: "none"}).AllPages(t.Context())
	return err
}

func TestEverySpellingOfTheAuthURLIsOneCloud(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, proxy := lab.NewUser(t), lab.NewProxy(t)
	root := lab.Address(harness.Keystone) + "/identity"
	spellings := []string{"https://" + root, "https://" + root + "/v2.0/", root + "/v3", " HTTPS://" + root + "/v3/\r\n"}
	for _, proxy.Upstream.AuthURL = range spellings {
		proxy.Start(t)
		proxy.As(user.WithPassword("wrong")).RawLogin(t).Expect(t, http.StatusUnauthorized)
		proxy.Stop(t)
	}
	if failures := lab.Failures(t, user); failures != 1 {
		t.Errorf("Keystone saw the wrong password %d times: the spellings do not share the guard's records", failures)
	}
}

func TestThePrintedExportsServeTheOpenStackCommand(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	clouds := harness.WriteFile(t, "clouds.yaml", fmt.Sprintf("clouds: {lab: {auth: {auth_url: %q}, cacert: %q}}", lab.AuthURL, lab.CAFile))
	// As Notepad saves it.
	config := harness.YAML(t, "\ufefflisten: 127.0.0.1:0\r\nadmin_listen: Off\r\nstate_dir: it's mine\r\nlog:\r\n  level: Warn\r\n")
	proxy := harness.Start(t, append(harness.BareEnv(t), "OS_CLOUD=lab", "OS_CLIENT_CONFIG_FILE="+clouds), harness.Binary(t), "serve", config)
	harness.Eventually(t, "the exports", func() bool { return !proxy.Running() || strings.Count(proxy.Stdout(t), "\n") == 2 })

	script := proxy.Stdout(t) + "unset REQUESTS_CA_BUNDLE SSL_CERT_FILE\nopenstack catalog show network -f json"
	got := harness.Run(t, lab.As(lab.NewUser(t)).Env(t), "sh", "-c", script).OK(t)
	if !strings.Contains(got, "/https_127.0.0.1_") {
		t.Errorf("the catalog is not the proxy's:\n%s", got)
	}
	proxy.Signal(t, syscall.SIGTERM)
	proxy.Wait(t).OK(t)
}

// configMap is a folder laid out as the kubelet does it.
type configMap string

func (c configMap) swap(t *testing.T, text string) {
	t.Helper()
	harness.Check(t, os.Symlink(filepath.Dir(harness.WriteFile(t, "config.yaml", text)), filepath.Join(string(c), "..data_tmp")))
	harness.Check(t, os.Rename(filepath.Join(string(c), "..data_tmp"), filepath.Join(string(c), "..data")))
}

func TestReloadUnderLoad(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	mounted := configMap(t.TempDir())
	file := filepath.Join(string(mounted), "config.yaml")
	harness.Check(t, os.Symlink("..data/config.yaml", file))
	mounted.swap(t, "limits: {rate: 10/s, burst: 1}")
	proxy := lab.StartProxy(t, "--config="+file)
	neutron := proxy.As(lab.NewUser(t)).Service(t, openstack.NewNetworkV2)
	stale := proxy.As(lab.NewUser(t).WithPassword("wrong"))

	finished, failed := make(chan struct{}), make(chan error, 3)
	for range cap(failed) {
		go func() {
			for {
				select {
				case <-finished:
					failed <- nil
					return
				default:
				}
				if err := listNetworks(t, neutron); err != nil {
					failed <- err
					return
				}
			}
		}()
	}
	for _, step := range []struct {
		config, result string
		signal         bool
		rate           float64
	}{
		{"limits: {rate: 8/s, burst: 1}", "success", true, 8},
		{"limits: {rate: 9/s, brust: 1}", "failure", true, 8},
		{"limits: {rate: 7/s, burst: 1}", "success", false, 7},
		{"log: {format: json}", "success", true, 50},
	} {
		stale.RawLogin(t).Expect(t, http.StatusUnauthorized)
		reloads := func() float64 {
			return proxy.Metric(t, "osproxy_reloads_total", `what="config"`, `result="`+step.result+`"`)
		}
		before := reloads()
		if mounted.swap(t, step.config); step.signal {
			proxy.Signal(t, syscall.SIGHUP)
		}
		harness.Eventually(t, "a reload of "+step.config, func() bool { return reloads() > before })
		if rate := proxy.Metric(t, "osproxy_limit_requests_per_second"); rate != step.rate {
			t.Errorf("after %s the rate is %v, want %v", step.config, rate, step.rate)
		}
	}
	close(finished)
	for range cap(failed) {
		harness.Check(t, <-failed)
	}

	if failures := lab.Failures(t, stale.User); failures != 1 {
		t.Errorf("Keystone saw the wrong password %d times", failures)
	}
	if log := proxy.Stderr(t); !strings.Contains(log, "did you mean limits.burst") || !strings.Contains(log, "keys=log.format") {
		t.Errorf("the log names neither the typo nor the key that needs a restart:\n%s", log)
	}
}

func TestSIGTERMLetsHeldWritesFinish(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	proxy := lab.StartProxy(t, harness.YAML(t, "limits: {rules: [{match: {service: network, method: POST}, rate: 1/2s}]}"))
	neutron := proxy.As(user).Service(t, openstack.NewNetworkV2)
	direct := lab.As(user).Service(t, openstack.NewNetworkV2)

	created := make(chan networks.CreateResult, 3)
	for range cap(created) {
		go func() { created <- networks.Create(t.Context(), neutron, networks.CreateOpts{Name: "held"}) }()
	}
	harness.Eventually(t, "two held requests", func() bool { return proxy.Metric(t, "osproxy_requests_held") == 2 })
	proxy.Command(t, "probe").OK(t)
	proxy.Signal(t, syscall.SIGTERM)
	harness.Eventually(t, "the drain", func() bool { return proxy.Admin(t, "/readyz").Status != http.StatusOK })
	proxy.Command(t, "probe").Fails(t, "not ready")

	for range cap(created) {
		network, err := (<-created).Extract()
		harness.Check(t, err)
		harness.Check(t, networks.Delete(t.Context(), direct, network.ID).Err)
	}
	proxy.Wait(t).OK(t)
}
