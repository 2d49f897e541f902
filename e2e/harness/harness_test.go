//go:build e2e

package harness_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

// The guard's tests prove nothing unless the lab counts failures and locks.
func TestLabLocksAnAccount(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user, agent := lab.NewUser(t), harness.UniqueName("agent")
	for want := 1; want <= 5; want++ {
		lab.As(user.WithPassword("wrong")).RawLogin(t, "User-Agent", agent).Expect(t, http.StatusUnauthorized)
		if got := lab.Failures(t, user); got != want {
			t.Fatalf("Keystone counts %d failures, want %d", got, want)
		}
	}
	lab.As(user).RawLogin(t).Expect(t, http.StatusUnauthorized)
	lab.As(lab.ChangePassword(t, user)).RawLogin(t).Expect(t, http.StatusCreated)
	if lines := lab.AccessLog(t, agent); len(lines) != 5 {
		t.Errorf("the access log has %q, want 5 lines", lines)
	}
}

// A run on forky proves nothing unless its Neutron is the newer one.
func TestNeutronHasTheExtensionsOfItsRelease(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	network := lab.As(lab.NewUser(t)).Service(t, openstack.NewNetworkV2)
	for alias, want := range map[string]bool{
		"trunk": true, "qos": true, "floating-ip-port-forwarding": true,
		"security-groups-rules-belongs-to-default-sg": lab.Release == harness.Forky,
	} {
		answer := lab.Do(t, http.MethodGet, network.ServiceURL("extensions", alias), "", "X-Auth-Token", network.Token())
		if (answer.Status == http.StatusOK) != want {
			t.Errorf("%s answers %d for the extension %s", lab.Release, answer.Status, alias)
		}
	}
}

func TestRegionLeadsToItsFrontAndIsRemoved(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	client := lab.As(lab.NewUser(t))
	t.Run("in use", func(t *testing.T) {
		var seen atomic.Int64
		neutron := lab.Forward(t, harness.Neutron)
		client.Region = lab.NewRegion(t, lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen.Add(1)
			neutron.ServeHTTP(w, r)
		})))
		network := client.Service(t, openstack.NewNetworkV2)
		client.Do(t, http.MethodGet, network.ServiceURL("networks"), "", "X-Auth-Token", network.Token()).Expect(t, http.StatusOK)
		if seen.Load() == 0 {
			t.Error("the front saw no request")
		}
	})
	if catalog := client.RawLogin(t).Expect(t, http.StatusCreated).Body; strings.Contains(catalog, client.Region) {
		t.Errorf("%s is still in the catalog", client.Region)
	}
}
