//go:build e2e

package intercept_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

const nodeGet = `
const [url, ca] = [new URL(process.argv[1]), require("fs").readFileSync(process.argv[2])], proxy = new URL(process.env.HTTPS_PROXY);
const headers = {"Proxy-Authorization": "Basic " + Buffer.from(proxy.username + ":" + proxy.password).toString("base64")};
require("http").request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path: url.host, headers}).on("connect", (_, socket) =>
  require("https").get(url, {createConnection: () => require("tls").connect({socket, ca, servername: url.hostname})}, answer => answer.pipe(process.stdout))).end()`

func TestAClientWithItsOwnCAFileWorksOnceThatHasTheLastingCA(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	cloud := lab.Named(harness.CloudHost)
	for name, prepare := range map[string]func(t *testing.T, caFile string) (variables, command []string){
		"cacert_file": func(t *testing.T, caFile string) (_, _ []string) {
			user := lab.NewUser(t)
			folder := cloud.As(user).Tofu(t, harness.Provider3, fmt.Sprintf(`provider "openstack" {
  auth_url         = %q
  user_name        = %q
  password         = %q
  tenant_id        = %q
  user_domain_name = "Default"
  region           = "RegionOne"
  cacert_file      = %q
}
data "openstack_networking_network_v2" "public" { name = "public" }
`, cloud.AuthURL, user.Name, user.Password, user.ProjectID, caFile))
			return folder.Environ, []string{"tofu", "-chdir=" + folder.Dir, "plan"}
		},
		"curl": func(_ *testing.T, caFile string) (_, _ []string) {
			return nil, []string{"curl", "-sSf", "--cacert", caFile, cloud.AuthURL}
		},
		"wget": func(_ *testing.T, caFile string) (_, _ []string) {
			return nil, []string{"wget", "-qO-", "--ca-certificate", caFile, cloud.AuthURL}
		},
		"node": func(_ *testing.T, caFile string) (_, _ []string) {
			return nil, []string{"node", "-e", nodeGet, cloud.AuthURL, caFile}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := strings.TrimSpace(harness.ReadFile(t, lab.CAFile))
			caFile := harness.WriteFile(t, "ca.pem", own)
			variables, command := prepare(t, caFile)
			s := newShell(t).with(variables...)

			refused := s.exec(t, command...)
			refused.Fails(t, "a client of https://"+harness.CloudHost, "osproxy ca "+strings.TrimSuffix(cloud.AuthURL, "/v3"))
			wantWarnings(t, refused, 1)

			harness.Check(t, os.WriteFile(caFile, []byte(own+s.osproxy(t, "ca", cloud.AuthURL).OK(t)), 0o600))
			result := s.exec(t, command...)
			result.OK(t)
			wantWarnings(t, result, 0)
			wantText(t, result.Stderr, "none failed")
			// A client that has no file of its own goes on working.
			s.exec(t, "curl", "-sSf", cloud.AuthURL).OK(t)
		})
	}
}

func TestALastingCACoversTheRememberedCatalog(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	s, authURL := newShell(t), lab.Named(harness.CloudHost).AuthURL
	before := s.osproxy(t, "ca", authURL)
	s.exec(t, curlLogin(authURL, lab.NewUser(t))...).OK(t)
	after := s.osproxy(t, "ca", authURL)
	// The lab's internal endpoints are on localhost.
	if strings.Contains(before.Stderr, "localhost") || !strings.Contains(after.Stderr, "localhost") || !strings.HasPrefix(after.OK(t), before.OK(t)) {
		t.Errorf("before a login: %+v\nafter it: %+v", before, after)
	}
}
