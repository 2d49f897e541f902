//go:build e2e

package clients_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/osproxy/osproxy/e2e/harness"
)

// values runs the openstack command, and returns one column in order of name.
func values(t *testing.T, client harness.Client, column string, args ...string) []string {
	t.Helper()
	return slices.Sorted(strings.FieldsSeq(client.OpenStack(t, append(args, "-f", "value", "-c", column)...).OK(t)))
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func expectRequest(t *testing.T, lab *harness.Lab, texts ...string) {
	t.Helper()
	lines := lab.AccessLog(t, texts[0])
	for _, text := range texts[1:] {
		lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, text) })
	}
	if len(lines) == 0 {
		t.Errorf("the cloud saw no request with %q", texts)
	}
}

func numbered(count int) []string {
	prefix, names := harness.UniqueName("item"), make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%02d", prefix, i)
	}
	return names
}

func TestCLIKeystone(t *testing.T) {
	_, proxy, client := start(t)
	client.AuthURL = "https://" + proxy.Listen // with no version, so that discovery is needed
	expect(t, values(t, client, "Name", "project", "list"), client.Project)
}

func TestCLINeutronInBothRegions(t *testing.T) {
	lab, _, client := start(t)
	name := harness.UniqueName("net")
	id := values(t, client, "id", "network", "create", name)
	expect(t, values(t, client.In("RegionTwo"), "ID", "--os-interface=internal", "network", "list", "--name", name), id...)
	_, port, _ := strings.Cut(lab.Address(harness.NeutronRegionTwo), ":")
	expectRequest(t, lab, name, " "+port+" ")
}

// Nova's links to the next page are absolute.
func TestCLINovaWithPaging(t *testing.T) {
	lab, _, client := start(t)
	compute, names := client.Service(t, openstack.NewComputeV2), numbered(3)
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	for _, name := range names {
		body := fmt.Sprintf(`{"keypair": {"name": %q, "public_key": %q}}`, name, key)
		client.Do(t, http.MethodPost, compute.ServiceURL("os-keypairs"), body, "X-Auth-Token", compute.Token()).Expect(t, http.StatusOK)
	}
	expect(t, values(t, client, "Name", "--os-compute-api-version=2.35", "keypair", "list", "--limit=1"), names...)
	expectRequest(t, lab, "marker="+names[1])
}

// Glance's are relative, and come after 25 images.
func TestCLIGlanceWithPaging(t *testing.T) {
	lab, _, client := start(t)
	glance, names := client.Service(t, openstack.NewImageV2), numbered(26)
	tag := harness.UniqueName("tag")
	for _, name := range names[1:] {
		image, err := images.Create(t.Context(), glance, images.CreateOpts{Name: name, Tags: []string{tag}}).Extract()
		harness.Check(t, err)
		defer images.Delete(t.Context(), glance, image.ID) // others page through every image
	}
	disk := harness.WriteFile(t, "disk.raw", "a small disk")
	client.OpenStack(t, "image", "create", "--file", disk, "--tag", tag, names[0]).OK(t)
	expect(t, values(t, client, "Name", "image", "list", "--tag", tag), names...)
	expectRequest(t, lab, tag, "marker=")
}

func TestCLISwiftWithPaging(t *testing.T) {
	lab, _, client := start(t)
	box, names := newContainer(t, client), numbered(3)
	for _, name := range names[1:] {
		box.do(t, http.MethodPut, name, "").Expect(t, http.StatusCreated)
	}
	client.OpenStack(t, "object", "create", "--name", names[0], box.name, harness.WriteFile(t, "object", "content")).OK(t)
	expect(t, values(t, client, "Name", "object", "list", box.name, "--all", "--limit=1"), names...)
	expectRequest(t, lab, "marker="+names[1])

	saved := filepath.Join(t.TempDir(), "saved")
	client.OpenStack(t, "object", "save", "--file", saved, box.name, names[0]).OK(t)
	expect(t, []string{harness.ReadFile(t, saved)}, "content")
}

func TestCLICinder(t *testing.T) {
	_, _, client := start(t)
	id := values(t, client, "id", "volume", "create", "--size=1", "disk")
	expect(t, values(t, client, "ID", "volume", "list"), id...)
}

func TestCLIPlacement(t *testing.T) {
	lab, proxy, _ := start(t)
	name := harness.UniqueName("provider")
	// The client fetches what it has created from the answer's Location.
	expect(t, values(t, proxy.As(lab.Admin), "name", "--os-placement-api-version=1.0", "resource", "provider", "create", name), name)
}
