//go:build e2e

// Package steady_test shows Terraform runs that fail, or never come clean,
// on their own, and that succeed through the proxy.
package steady_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/osproxy/osproxy/e2e/harness"
)

// regionBehind returns a region whose Neutron is the lab's, behind front.
func regionBehind(t *testing.T, lab *harness.Lab, front func(w http.ResponseWriter, r *http.Request, neutron http.Handler)) string {
	t.Helper()
	neutron := lab.Forward(t, harness.Neutron)
	return lab.NewRegion(t, lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, neutron) })))
}

// neutron sends requests as they are written, and never twice.
type neutron struct {
	client  harness.Client
	service *gophercloud.ServiceClient
}

func openNeutron(t *testing.T, client harness.Client) neutron {
	t.Helper()
	return neutron{client, client.Service(t, openstack.NewNetworkV2)}
}

func (n neutron) do(t *testing.T, method, path, body string) harness.Response {
	return n.client.Do(t, method, n.service.ServiceURL(path), body, "X-Auth-Token", n.service.Token())
}

// create makes a resource such as "subnet" for the length of the test, and returns its id.
func (n neutron) create(t *testing.T, kind, format string, args ...any) string {
	t.Helper()
	made := n.do(t, http.MethodPost, collection(kind), fmt.Sprintf(`{%q: {%s}}`, kind, fmt.Sprintf(format, args...))).Expect(t, http.StatusCreated)
	id := decode[map[string]struct{ ID string }](t, made.Body)[kind].ID
	n.deleteLater(t, collection(kind)+"/"+id)
	return id
}

// adopt counts the resources that have a name, and deletes them when the test ends.
func (n neutron) adopt(t *testing.T, kind, name string) int {
	t.Helper()
	list := n.do(t, http.MethodGet, collection(kind)+"?name="+name, "").Expect(t, http.StatusOK)
	found := decode[map[string][]struct{ ID string }](t, list.Body)[kind+"s"]
	for _, resource := range found {
		n.deleteLater(t, collection(kind)+"/"+resource.ID)
	}
	return len(found)
}

func collection(kind string) string { return strings.ReplaceAll(kind, "_", "-") + "s" }

func (n neutron) deleteLater(t *testing.T, path string) {
	t.Cleanup(func() {
		if _, err := n.service.Delete(context.Background(), n.service.ServiceURL(path), nil); err != nil && !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			t.Error(err)
		}
	})
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// expectChanges takes the result of `plan -detailed-exitcode`.
func expectChanges(t *testing.T, plan harness.Result, resource string) {
	t.Helper()
	plan.Fails(t, resource+" must be replaced")
	if plan.Code != 2 {
		t.Fatalf("the plan failed: %s", plan.Stderr)
	}
}
