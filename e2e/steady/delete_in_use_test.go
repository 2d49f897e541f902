//go:build e2e

package steady_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// The client is the openstack command, since Terraform's provider repeats these deletes by itself.
func TestADeleteOutwaitsAPort(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, plain, fixed := lab.NewUser(t), lab.StartProxy(t), lab.StartProxy(t, "--fix=delete-in-use")
	direct := openNeutron(t, lab.As(user))
	ids := map[string]string{"network": direct.create(t, "network", `"name": "net"`), "security group": direct.create(t, "security_group", `"name": "web"`)}
	ids["subnet"] = direct.create(t, "subnet", `"network_id": %q, "ip_version": 4, "cidr": "10.0.0.0/24"`, ids["network"])

	// race has a port in the way until two seconds after Neutron's first 409.
	race := func(proxy *harness.Proxy, kind, portFields string) harness.Result {
		conflicts := func() int { return len(lab.AccessLog(t, ids[kind]+` HTTP/1.1" 409`)) }
		before, port := conflicts(), direct.create(t, "port", `"network_id": %q%s`, ids["network"], portFields)
		command := harness.Start(t, proxy.As(user).Env(t), "openstack", append(strings.Fields(kind), "delete", ids[kind])...)
		harness.Eventually(t, "a conflict", func() bool { return conflicts() > before || !command.Running() })
		time.Sleep(2 * time.Second)
		direct.do(t, http.MethodDelete, "ports/"+port, "").Expect(t, http.StatusNoContent)
		return command.Wait(t)
	}
	inGroup := `, "security_groups": ["` + ids["security group"] + `"]`
	race(plain, "security group", inGroup).Fails(t, "409", "in use")
	race(fixed, "security group", inGroup).OK(t)
	race(fixed, "subnet", "").OK(t)
	race(fixed, "network", "").OK(t)

	direct.do(t, http.MethodGet, "security-groups/"+ids["security group"], "").Expect(t, http.StatusNotFound)
	if count := fixed.Metric(t, "osproxy_fixes_total", `fix="delete-in-use"`); count != 3 {
		t.Errorf("the fix is counted %v times, want 3", count)
	}
}
