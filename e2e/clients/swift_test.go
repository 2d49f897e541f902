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

// sdkSigns uploads an object, for which the SDK reads /info, and prints the object's temporary URL.
const sdkSigns = `
import openstack, sys, urllib.parse
cloud = openstack.connect()
cloud.create_object(sys.argv[1], "report", data="content")
print(cloud.object_store.get_info().swift["version"], file=sys.stderr)
url = urllib.parse.urlparse(cloud.object_store.get_endpoint())
signed = cloud.object_store.generate_temp_url(f"{url.path}/{sys.argv[1]}/report", 3600, "GET", temp_url_key="key")
print(f"{url.scheme}://{url.netloc}{signed}")
`

func TestClientsThatSignTheWholePath(t *testing.T) {
	_, proxy, client := start(t)
	box := newContainer(t, client)
	client.Do(t, http.MethodPost, box.swift.Endpoint, "", "X-Auth-Token", box.swift.Token(), "X-Account-Meta-Temp-URL-Key", "key").Expect(t, http.StatusNoContent)
	for name, url := range map[string]string{
		"openstacksdk": harness.Run(t, client.Env(t), "/usr/bin/python3", "-c", sdkSigns, box.name).OK(t),
		"swift":        harness.Run(t, client.Env(t), "swift", "tempurl", "GET", "3600", box.url("report"), "key").OK(t),
	} {
		expectLinksTo(t, proxy, name+"'s temporary URL", url)
		if got := client.Do(t, http.MethodGet, strings.TrimSpace(url), ""); got.Body != "content" {
			t.Errorf("%s's URL gives %d %s", name, got.Status, got.Body)
		}
	}
}

func TestAStorageURLWithItsOriginStillWorks(t *testing.T) {
	lab, proxy, client := start(t)
	box := newContainer(t, client)
	box.do(t, http.MethodPut, "report", "content").Expect(t, http.StatusCreated)
	id := "/https_" + strings.Replace(lab.Address(harness.Swift), ":", "_", 1)
	url := strings.Replace(box.url("report"), proxy.Listen+"/v1/", proxy.Listen+id+"/v1/", 1)
	if got := client.Do(t, http.MethodGet, url, "", "X-Auth-Token", box.swift.Token()); got.Body != "content" || !strings.Contains(url, id) {
		t.Errorf("%s gives %d %s", url, got.Status, got.Body)
	}
}

func TestMetadataThatIsNotASCIIFailsAtOnce(t *testing.T) {
	lab, _, client := start(t)
	box, object := newContainer(t, client), harness.UniqueName("object")
	box.do(t, http.MethodPut, object, "content").Expect(t, http.StatusCreated)
	// The lab's nginx drops such a name from requests, so it goes to Swift's own port.
	const swiftBackend = 15
	storageURL := "http://" + lab.Address(swiftBackend) + "/v1/AUTH_" + client.ProjectID
	harness.Run(t, harness.BareEnv(t), "swift", "--os-storage-url="+storageURL, "--os-auth-token="+box.swift.Token(),
		"post", "--meta=größe:1", box.name, object).OK(t)
	before := len(lab.AccessLog(t, object))

	harness.Run(t, client.Env(t), "swift", "download", "--output=-", box.name, object).Fails(t, "422")
	if got := box.do(t, http.MethodGet, object, ""); !strings.Contains(got.Body, "not ASCII") {
		t.Errorf("the answer is %d %s", got.Status, got.Body)
	}
	if sent := len(lab.AccessLog(t, object)) - before; sent > 2 {
		t.Errorf("two downloads took %d requests", sent)
	}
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
