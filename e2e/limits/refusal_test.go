//go:build e2e

package limits_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

func refusals(t *testing.T, proxy *harness.Proxy) int {
	t.Helper()
	return int(proxy.Metric(t, "osproxy_refusals_total", `reason="rate"`))
}

func TestProviderObeysRetryAfter(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, "--rate=5/s", "--burst=2", "--max-wait=0")
	stack := proxy.As(lab.NewUser(t)).Ports(t, harness.Provider3, 6, "max_retries=100")
	began := time.Now()
	stack.Apply(t)
	stack.PlanClean(t)
	// Each of the provider's ten workers sleeps for at least a second after a refusal.
	if got, most := refusals(t, proxy), int(10*time.Since(began).Seconds()); got == 0 || got > most {
		t.Errorf("%d refusals, want 1 to %d", got, most)
	}
}

func TestRcloneWaitsOutARefusal(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, "--max-wait=0", harness.YAML(t, `
limits:
  rules:
    - {match: {service: [object-store]}, rate: 1/s, burst: 2}
`))
	client, folder := proxy.As(lab.NewUser(t)), t.TempDir()
	for i := range 3 {
		harness.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), []byte("content"), 0o600))
	}
	client.Rclone(t, "copy", folder, "swift:box").OK(t)
	if refusals(t, proxy) == 0 {
		t.Error("nothing was refused")
	}
	lab.As(client.User).Rclone(t, "check", "--download", folder, "swift:box").OK(t)
}

func TestCLIShowsTheRefusal(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, harness.YAML(t, `
limits:
  rules:
    - {match: {service: [network, volumev3]}, rate: 1/h}
`))
	client := proxy.As(lab.NewUser(t))
	network := client.Service(t, openstack.NewNetworkV2)
	client.Do(t, http.MethodGet, network.ServiceURL("networks"), "", "X-Auth-Token", network.Token()).Expect(t, http.StatusOK)

	client.OpenStack(t, "network", "list").Fails(t, "429", "osproxy:") // on openstacksdk
	client.OpenStack(t, "volume", "list").Fails(t, "429", "osproxy:")  // on cinderclient
}
