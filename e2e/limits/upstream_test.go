//go:build e2e

package limits_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

const refusingNginx = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  log_format status $status;
  access_log statuses status;
  limit_req_zone $binary_remote_addr zone=all:1m rate=5r/s;
  map $status $retry_after { 429 1; }
  server {
    listen %s ssl;
    ssl_certificate %s;
    ssl_certificate_key %s;
    limit_req zone=all burst=5 nodelay;
    limit_req_status 429;
    add_header Retry-After $retry_after always;
    location / { proxy_pass https://%s; proxy_set_header Host $http_host; proxy_read_timeout 300s; }
  }
}`

// throttledRegion has a Neutron behind an nginx that refuses more than five requests a second.
func throttledRegion(t *testing.T, lab *harness.Lab) (region string, refused func() int) {
	t.Helper()
	address := harness.FreeAddress(t)
	config := harness.WriteFile(t, "nginx.conf", fmt.Sprintf(refusingNginx, address, lab.CertFile, lab.KeyFile, lab.Address(harness.Neutron)))
	dir := filepath.Dir(config)
	harness.Start(t, harness.BareEnv(t), "nginx", "-e", "stderr", "-p", dir, "-c", config).AwaitListener(t, address)
	refused = func() int { return strings.Count(harness.ReadFile(t, filepath.Join(dir, "statuses")), "429") }
	harness.Eventually(t, "nginx to refuse a burst", func() bool {
		var burst sync.WaitGroup
		for range 20 {
			burst.Go(func() { lab.Do(t, http.MethodGet, "https://"+address, "") })
		}
		burst.Wait()
		return refused() > 0
	})
	return lab.NewRegion(t, "https://"+address), refused
}

func TestTheCloudsThrottlingIsAbsorbed(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	region, refused := throttledRegion(t, lab)
	stack := lab.StartProxy(t, "--rate=off").As(user).In(region).Ports(t, harness.Provider3, 30)
	stack.Apply(t)

	stack.Client.Target = lab.StartProxy(t, "--rate=off").Target // one that has learnt nothing yet
	before := refused()
	stack.PlanClean(t)
	// With max_retries=3 and no proxy, the same plan draws 51.
	got := refused() - before
	t.Logf("the plan drew %d refusals", got)
	if 3*got >= 51 {
		t.Error("want under a third of 51")
	}
}
