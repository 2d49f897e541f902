//go:build e2e

package steady_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

const blipKinds = 4

// blip fails in one of the ways that a load balancer does.
func blip(w http.ResponseWriter, turn int64) {
	if status := [blipKinds]int{0, 502, 503, 504}[turn%blipKinds]; status != 0 {
		http.Error(w, "blip", status)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	tcp := conn.(*tls.Conn).NetConn().(*net.TCPConn)
	_ = tcp.SetLinger(0) // a reset, not a goodbye
	_ = tcp.Close()
}

// flaky fails its next reads of a path, each in another way.
type flaky struct {
	path string
	left atomic.Int64
}

func (f *flaky) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	// On a reused connection Go's own client would hide the reset.
	w.Header().Set("Connection", "close")
	if r.Method == http.MethodGet && strings.Contains(r.URL.Path, f.path) {
		if turn := f.left.Add(-1); turn >= 0 {
			blip(w, turn)
			return
		}
	}
	next.ServeHTTP(w, r)
}

func TestAPlanOutlastsBlips(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, neutron, keystone := lab.NewUser(t), &flaky{path: "/networks"}, &flaky{path: "/projects/"}
	region := regionBehind(t, lab, neutron.serve)

	toKeystone, proxy := lab.Forward(t, harness.Keystone), lab.NewProxy(t)
	proxy.Upstream.AuthURL = lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { keystone.serve(w, r, toKeystone) })) + "/identity/v3"
	proxy.Start(t)

	tofu := lab.As(user).In(region).Tofu(t, harness.Provider3, `data "openstack_networking_network_v2" "public" { name = "public" }`)
	neutron.left.Store(blipKinds)
	tofu.Run(t, "plan").Fails(t, "504")

	tofu.Client = proxy.As(user).In(region)
	neutron.left.Store(blipKinds)
	tofu.Run(t, "plan").OK(t)

	token := tofu.Client.RawLogin(t).Expect(t, http.StatusCreated).Token()
	keystone.left.Store(blipKinds)
	proxy.Do(t, http.MethodGet, proxy.AuthURL+"/projects/"+user.ProjectID, "", "X-Auth-Token", token).Expect(t, http.StatusOK)

	if retries := proxy.Metric(t, "osproxy_upstream_retries_total"); retries != 2*blipKinds {
		t.Errorf("%v retries, want %d", retries, 2*blipKinds)
	}
}

func TestACreateIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	var creates atomic.Int64
	region := regionBehind(t, lab, func(w http.ResponseWriter, r *http.Request, neutron http.Handler) {
		if r.Method != http.MethodPost {
			neutron.ServeHTTP(w, r)
			return
		}
		neutron.ServeHTTP(httptest.NewRecorder(), r) // Neutron does the work, and its answer is lost
		blip(w, creates.Add(1))
	})
	// The read leaves a connection open, so the reset meets a reused one: the case that invites a retry.
	tofu := lab.StartProxy(t).As(user).In(region).Tofu(t, harness.Provider3, fmt.Sprintf(`
data "openstack_networking_network_v2" "public" { name = "public" }
resource "openstack_networking_network_v2" "net" {
  count = %d
  name  = "once"
}`, blipKinds))
	tofu.Run(t, "apply", "-auto-approve", "-parallelism=1").Fails(t, "502", "503", "504", "osproxy:")

	if made := openNeutron(t, lab.As(user)).adopt(t, "network", "once"); creates.Load() != blipKinds || made != blipKinds {
		t.Errorf("%d requests made %d networks, want %d", creates.Load(), made, blipKinds)
	}
}
