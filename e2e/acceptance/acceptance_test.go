//go:build e2e

// Package acceptance_test runs the acceptance suites of gophercloud and of Terraform's provider through the proxy.
package acceptance_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/osproxy/osproxy/e2e/harness"
)

// reachOutside are never run: they download an image, have Glance download one,
// or put an outside host in the catalog that other tests are using.
const reachOutside = "Import|TestImageStage|TestTaskCreate|TestEndpointCRUD"

// signsItsURL cannot pass behind any other URL than the cloud's own.
const signsItsURL = "TestOAuth1CRUD"

func TestGophercloudSuites(t *testing.T) {
	for _, suite := range []struct {
		name  string
		admin bool
		floor int // how many pass on the lab with no proxy, but for the above
	}{
		{"identity/v3", true, 64},
		{"networking/v2", true, 26},
		// An administrator would page through images that other tests are deleting.
		{"image/v2", false, 5},
		{"objectstorage/v1", false, 7},
	} {
		t.Run(suite.name, func(t *testing.T) {
			t.Parallel()
			lab := harness.FindLab(t)
			binary, proxy, user := compile(t, suite.name), lab.StartProxy(t), lab.Admin
			if !suite.admin {
				user = lab.NewUser(t)
			}
			fixtures := prepare(t, lab.As(user))

			proxied := run(t, append(proxy.As(user).Env(t), fixtures...), ".", binary)
			t.Logf("through the proxy, %d pass and these fail: %q", len(proxied.passed), proxied.failed)
			if len(proxied.passed) < suite.floor {
				t.Errorf("%d tests pass, want at least %d", len(proxied.passed), suite.floor)
			}
			// The suite trusts the proxy's CA alone, so going round the proxy leaves this mark.
			if strings.Contains(proxied.output, "x509:") {
				t.Errorf("a link led to the cloud: %s", regexp.MustCompile(".*x509:.*").FindString(proxied.output))
			}
			if answered := proxy.Metric(t, "osproxy_requests_total"); int(answered) < 2*len(proxied.passed) {
				t.Errorf("the proxy answered %v requests, fewer than a login and a call for each test", answered)
			}
			for _, test := range proxied.failed {
				if test == signsItsURL {
					continue
				}
				if direct := run(t, append(lab.As(user).Env(t), fixtures...), "^"+test+"$", binary); !slices.Contains(direct.failed, test) {
					t.Errorf("%s fails only through the proxy:\n%s", test, proxied.outputOf(test))
				}
			}
		})
	}
}

func TestOAuth1PassesUnderExec(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	env := append(lab.Named(harness.CloudHost).As(lab.Admin).Env(t), "OS_DOMAIN_ID=default")
	if got := runUnderExec(t, env, signsItsURL, compile(t, "identity/v3")); len(got.passed) != 1 {
		t.Errorf("it does not pass:\n%s", got.output)
	}
}

// runUnderExec also checks that the suite's requests went through the proxy.
func runUnderExec(t *testing.T, env []string, tests, binary string) outcome {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	got := run(t, env, tests, harness.Binary(t), "exec", "--discover=false", "--report="+path, "--", binary)
	var seen struct{ Totals struct{ Requests int } }
	harness.Check(t, json.Unmarshal([]byte(harness.ReadFile(t, path)), &seen))
	if seen.Totals.Requests < 2*len(got.passed) {
		t.Errorf("the proxy saw %d requests, fewer than a login and a call for each test", seen.Totals.Requests)
	}
	return got
}

// compile builds a suite of the gophercloud that osproxy uses.
func compile(t *testing.T, suite string) string {
	t.Helper()
	module := harness.Run(t, os.Environ(), "go", "list", "-C", harness.Root(), "-m", "-f", "{{.Dir}}", "github.com/gophercloud/gophercloud/v2").OK(t)
	binary := filepath.Join(t.TempDir(), "suite")
	harness.Run(t, os.Environ(), "go", "test", "-C", strings.TrimSpace(module), "-c", "-o", binary, "-vet=off",
		"-tags", "fixtures acceptance", "./internal/acceptance/openstack/"+suite).OK(t)
	return binary
}

// prepare makes the image that the suites expect to find, and returns their settings.
func prepare(t *testing.T, client harness.Client) []string {
	t.Helper()
	image, err := images.Create(t.Context(), client.Service(t, openstack.NewImageV2), images.CreateOpts{Name: "acceptance"}).Extract()
	harness.Check(t, err)
	page, err := networks.List(client.Service(t, openstack.NewNetworkV2), networks.ListOpts{Name: "public"}).AllPages(t.Context())
	harness.Check(t, err)
	public, err := networks.ExtractNetworks(page)
	harness.Check(t, err)
	return []string{
		"OS_DOMAIN_ID=default", "OS_BRANCH=stable/zed", "OS_IMAGE_ID=" + image.ID, "OS_FLAVOR_ID=1", "OS_FLAVOR_ID_RESIZE=unused",
		"OS_POOL_NAME=public", "OS_EXTGW_ID=" + public[0].ID,
	}
}

type outcome struct {
	passed, failed []string
	output         string
}

var verdict = regexp.MustCompile(`(?m)^--- (PASS|FAIL): (\w+)`)

// run runs the tests that match a pattern. command ends in the suite's binary.
func run(t *testing.T, env []string, tests string, command ...string) outcome {
	t.Helper()
	// Go sends all but loopback and the lab's names to this proxy, which catches a newer suite that reaches outside.
	fence := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the suite asked for %s: add its test to reachOutside", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer fence.Close()
	env = append(env, "HTTP_PROXY="+fence.URL, "HTTPS_PROXY="+fence.URL, "NO_PROXY="+harness.CloudHost)

	result := harness.Run(t, env, command[0], append(command[1:], "-test.v", "-test.run", tests, "-test.skip", reachOutside)...)
	if result.Code != 0 && result.Code != 1 {
		result.OK(t) // a panic hides the remaining tests
	}
	o := outcome{output: result.Stdout}
	for _, match := range verdict.FindAllStringSubmatch(o.output, -1) {
		if match[1] == "PASS" {
			o.passed = append(o.passed, match[2])
		} else {
			o.failed = append(o.failed, match[2])
		}
	}
	return o
}

func (o outcome) outputOf(test string) string {
	_, rest, _ := strings.Cut(o.output, "=== RUN   "+test+"\n")
	output, _, _ := strings.Cut(rest, "\n--- FAIL")
	return output
}
