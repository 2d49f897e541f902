//go:build e2e

package clients_test

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"

	"github.com/osproxy/osproxy/e2e/harness"
)

type container struct {
	client harness.Client
	swift  *gophercloud.ServiceClient
	name   string
}

func newContainer(t *testing.T, client harness.Client) container {
	t.Helper()
	c := container{client, client.Service(t, openstack.NewObjectStorageV1), harness.UniqueName("box")}
	c.do(t, http.MethodPut, "", "").Expect(t, http.StatusCreated)
	return c
}

// url takes the object's name as it stands in a URL.
func (c container) url(object string) string { return c.swift.ServiceURL(c.name, object) }

func (c container) do(t *testing.T, method, object, body string, header ...string) harness.Response {
	return c.client.Do(t, method, c.url(object), body, append(header, "X-Auth-Token", c.swift.Token())...)
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return string(data)
}

func TestRcloneCopiesToSwiftAndBack(t *testing.T) {
	lab, _, client := start(t)
	files := map[string]string{
		"empty":                "",
		"in segments":          noise(5<<20 + 1),
		"ü 100% a+b?c#d&e=%2F": "an odd name",
		"links.json":           `{"links": {"self": "` + lab.AuthURL + `", "next": null}}`,
	}
	from, to := t.TempDir(), t.TempDir()
	for name, content := range files {
		harness.Check(t, os.WriteFile(filepath.Join(from, name), []byte(content), 0o600))
	}
	client.Rclone(t, "copy", from, "swift:box/folder", "--swift-chunk-size=2M", "--retries=1").OK(t)
	client.Rclone(t, "copy", "swift:box/folder", to, "--retries=1").OK(t)
	for name, content := range files {
		if harness.ReadFile(t, filepath.Join(to, name)) != content {
			t.Errorf("%q came back changed", name)
		}
	}
}

// Scripts tell "not found" from other failures by this exit code.
func TestRcloneRecognisesAMissingContainer(t *testing.T) {
	_, _, client := start(t)
	if result := client.Rclone(t, "lsf", "swift:missing"); result.Code != 3 {
		t.Errorf("exit code %d, want 3: %s", result.Code, result.Stderr)
	}
}

func TestTemporaryURLDownloadsWithNoToken(t *testing.T) {
	_, _, client := start(t)
	box := newContainer(t, client)
	box.do(t, http.MethodPut, "report", "content").Expect(t, http.StatusCreated)
	box.do(t, http.MethodPost, "", "", "X-Container-Meta-Temp-URL-Key", "key").Expect(t, http.StatusNoContent)
	url, err := objects.CreateTempURL(t.Context(), box.swift, box.name, "report", objects.CreateTempURLOpts{Method: objects.GET, TTL: 3600})
	harness.Check(t, err)

	if got := client.Do(t, http.MethodGet, url, "").Expect(t, http.StatusOK).Body; got != "content" {
		t.Errorf("downloaded %q", got)
	}
	client.Do(t, http.MethodGet, strings.Replace(url, "report", "other", 1), "").Expect(t, http.StatusUnauthorized)
}

func TestObjectNamesKeepTheirSpelling(t *testing.T) {
	_, _, client := start(t)
	box := newContainer(t, client)
	for _, name := range []string{"a//b", "a/b", "a/b/", "c%252Fd", "e%20+f"} {
		box.do(t, http.MethodPut, name, "").Expect(t, http.StatusCreated)
	}
	const want = "a//b\na/b\na/b/\nc%2Fd\ne +f\n"
	if got := box.do(t, http.MethodGet, "", "").Expect(t, http.StatusOK).Body; got != want {
		t.Errorf("the container lists %q, want %q", got, want)
	}
}
