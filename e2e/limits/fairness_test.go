//go:build e2e

package limits_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

func TestCommandsGetThroughBesideTheirUsersPolling(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, "--rate=4/s", "--burst=1", "--max-wait=5s", "--merge=false")
	client := proxy.As(lab.NewUser(t))
	compute := client.Service(t, openstack.NewComputeV2)
	var done atomic.Bool
	var pollers sync.WaitGroup
	defer pollers.Wait()
	defer done.Store(true)
	for range 40 { // twice as many as max_wait has room for
		pollers.Go(func() {
			for !done.Load() {
				client.Do(t, http.MethodGet, compute.ServiceURL("flavors"), "", "X-Auth-Token", compute.Token())
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	harness.Eventually(t, "the polling to fill its queue", func() bool { return refusals(t, proxy) > 0 })

	client.OpenStack(t, "server", "group", "create", "beside-polling").OK(t)
	client.OpenStack(t, "network", "list").OK(t)
}

func TestRcloneDoesNotWaitForTheDefaultRate(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	proxy := lab.StartProxy(t, "--burst=1") // the default rate would make one of any two requests wait
	client, folder := proxy.As(lab.NewUser(t)), t.TempDir()
	for i := range 20 {
		harness.Check(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), []byte("content"), 0o600))
	}
	client.Rclone(t, "copy", folder, "swift:box").OK(t)
	sent := proxy.Metric(t, "osproxy_requests_total", `service="object-store"`)
	if waited := proxy.Metric(t, "osproxy_hold_duration_seconds_count", `service="object-store"`); waited > 0 || sent < 20 {
		t.Errorf("%v of %v requests waited", waited, sent)
	}
	lab.As(client.User).Rclone(t, "check", "--download", folder, "swift:box").OK(t)
}
