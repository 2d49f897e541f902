//go:build e2e

package clients_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// The lab has no Gnocchi, Magnum or Zaqar, so stand-ins give the answers that their clients page through.
func TestPythonClientsOfOtherServices(t *testing.T) {
	t.Parallel()
	cloud, err := fakecloud.Start(fakecloud.Options{})
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	user := harness.User{Name: "bob", Password: "secret", Project: "demo"}
	cloud.AddUser(fakecloud.User{Name: user.Name, Password: user.Password})
	// mount answers each path and marker with a document, in which HOST is the service's host.
	mount := func(service, path string, documents map[string]string) {
		_, err := cloud.MountApart(service, path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			document, found := documents[r.URL.Path+r.URL.Query().Get("marker")]
			if !found {
				http.NotFound(w, r)
				return
			}
			if r.URL.Path == "/v1/metric" && !r.URL.Query().Has("marker") {
				w.Header().Set("Link", fmt.Sprintf(`<https://%s/v1/metric?marker=1>; rel="next"`, r.Host))
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, strings.ReplaceAll(document, "HOST", r.Host))
		}))
		harness.Check(t, err)
	}
	mount("metric", "", map[string]string{"/v1/metric": `[{"name": "one"}]`, "/v1/metric1": `[{"name": "two"}]`})
	mount("container-infra", "/v1", map[string]string{
		"/v1/clusters/": `{"clusters": [{"name": "one"}], "next": "https://HOST/v1/clusters?marker=1"}`,
		"/v1/clusters1": `{"clusters": [{"name": "two"}]}`,
	})
	mount("messaging", "", map[string]string{
		"/v2/queues/jobs/messages/1": `{"id": "1", "href": "/v2/queues/jobs/messages/1", "ttl": 9, "age": 1, "body": {"links": {"self": "https://HOST/"}}}`,
	})
	// Glance names an internal endpoint, at which nothing listens.
	internal := "https://" + harness.FreeAddress(t)
	cloud.Register(fakecloud.Service{Type: "image", Interface: "internal", URL: internal})
	mount("image", "", map[string]string{
		"/":          `{"versions": [{"id": "v2.0", "status": "CURRENT", "links": [{"rel": "self", "href": "` + internal + `/v2/"}]}]}`,
		"/v2/images": `{"images": []}`,
	})

	proxy := harness.FindLab(t).NewProxy(t)
	proxy.Upstream = harness.Target{AuthURL: cloud.AuthURL(), CAFile: harness.WriteFile(t, "ca.pem", string(cloud.CAPEM))}
	proxy.Start(t)
	script := filepath.Join(harness.Root(), "e2e", "clients", "testdata", "services.py")
	direct := harness.Start(t, proxy.Upstream.As(user).Env(t), "/usr/bin/python3", script)
	got := harness.Run(t, proxy.As(user).Env(t), "/usr/bin/python3", script).OK(t)
	if want := direct.Wait(t).OK(t); got != want || strings.Count(got, "['one', 'two']") != 2 {
		t.Errorf("through the proxy:\n%s\ndirectly:\n%s", got, want)
	}
}
