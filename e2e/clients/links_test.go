//go:build e2e

package clients_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/osproxy/osproxy/e2e/harness"
)

var loopbackURL = regexp.MustCompile(`https?://((?:127\.0\.0\.1|localhost):\d+)`)

func expectLinksTo(t *testing.T, proxy *harness.Proxy, what, text string) {
	t.Helper()
	links := loopbackURL.FindAllStringSubmatch(text, -1)
	if len(links) == 0 || slices.ContainsFunc(links, func(link []string) bool { return link[1] != proxy.Listen }) {
		t.Errorf("%s must link to %s alone: %s", what, proxy.Listen, text)
	}
}

func TestCatalogAndDiscoveryLeadToTheProxy(t *testing.T) {
	_, proxy, client := start(t)
	provider := client.Login(t)
	get := func(url string) harness.Response {
		return client.Do(t, http.MethodGet, url, "", "X-Auth-Token", provider.Token(), "X-Subject-Token", provider.Token())
	}
	for _, path := range []string{"", "/auth/tokens", "/auth/catalog", "/auth/projects"} {
		expectLinksTo(t, proxy, "/v3"+path, get(client.AuthURL+path).Expect(t, http.StatusOK).Body)
	}

	catalog, err := provider.GetAuthResult().(tokens.CreateResult).ExtractServiceCatalog()
	harness.Check(t, err)
	visited := 0
	for _, service := range catalog.Entries {
		for _, endpoint := range service.Endpoints {
			if !strings.HasPrefix(endpoint.Region, "Region") { // another test's
				continue
			}
			visited++
			root, err := utils.BaseEndpoint(endpoint.URL)
			harness.Check(t, err)
			expectLinksTo(t, proxy, service.Name+"'s endpoint", endpoint.URL)
			switch service.Name {
			case "swift":
				get(root+"info").Expect(t, http.StatusOK)
			case "placement": // its links are relative
				get(root).Expect(t, http.StatusOK)
			default:
				expectLinksTo(t, proxy, service.Name+"'s versions", get(root).Body)
			}
		}
	}
	if visited != 16 {
		t.Errorf("visited %d endpoints, want two interfaces of seven services and of RegionTwo", visited)
	}
}

func TestHeadersLeadToTheProxy(t *testing.T) {
	_, proxy, client := start(t)
	glance := client.Service(t, openstack.NewImageV2)
	refused := client.Do(t, http.MethodGet, glance.ServiceURL("images"), "", "X-Auth-Token", "expired").Expect(t, http.StatusUnauthorized)
	expectLinksTo(t, proxy, "WWW-Authenticate", refused.Header.Get("WWW-Authenticate"))
	created := client.Do(t, http.MethodPost, glance.ServiceURL("images"), "{}", "X-Auth-Token", glance.Token()).Expect(t, http.StatusCreated)
	expectLinksTo(t, proxy, "Location", created.Header.Get("Location"))
}

// An administrator writes these URLs back, so they must stay the cloud's own.
func TestEndpointRecordsAreData(t *testing.T) {
	lab, proxy, _ := start(t)
	token := proxy.As(lab.Admin).RawLogin(t).Expect(t, http.StatusCreated).Token()
	records := proxy.Do(t, http.MethodGet, proxy.AuthURL+"/endpoints", "", "X-Auth-Token", token).Expect(t, http.StatusOK).Body
	if want := `"https://` + lab.Address(harness.Neutron) + `"`; !strings.Contains(records, want) {
		t.Errorf("no endpoint has the URL %s: %s", want, records)
	}
}

// The lab compresses nothing, so a front does.
func TestPagingThroughCompressedAnswers(t *testing.T) {
	lab, _, client := start(t)
	neutron := lab.Forward(t, harness.Neutron)
	neutron.ModifyResponse = func(response *http.Response) error {
		if !strings.Contains(response.Request.Header.Get("Accept-Encoding"), "gzip") {
			return nil
		}
		defer response.Body.Close()
		plain, err := io.ReadAll(response.Body)
		response.Body, response.ContentLength = io.NopCloser(strings.NewReader(compress(t, string(plain)))), -1
		response.Header.Del("Content-Length")
		response.Header.Set("Content-Encoding", "gzip")
		return err
	}
	client = client.In(lab.NewRegion(t, lab.StartFront(t, neutron)))
	network, names := client.Service(t, openstack.NewNetworkV2), numbered(3)
	network.HTTPClient.Transport.(*http.Transport).DisableCompression = false
	for _, name := range names {
		harness.Check(t, networks.Create(t.Context(), network, networks.CreateOpts{Name: name}).Err)
	}

	pages, err := networks.List(network, networks.ListOpts{ProjectID: client.ProjectID, Limit: 1, SortKey: "name", SortDir: "asc"}).AllPages(t.Context())
	harness.Check(t, err)
	all, err := networks.ExtractNetworks(pages)
	harness.Check(t, err)
	var got []string
	for _, found := range all {
		got = append(got, found.Name)
	}
	expect(t, got, names...)
}

func TestURLAndTokenOutliveARestart(t *testing.T) {
	_, proxy, client := start(t)
	network := client.In("RegionTwo").Service(t, openstack.NewNetworkV2)
	list := func() harness.Response {
		return client.Do(t, http.MethodGet, network.ServiceURL("networks"), "", "X-Auth-Token", network.Token())
	}
	proxy.Stop(t)
	proxy.Start(t)
	list().Expect(t, http.StatusOK)
	proxy.Kill()
	proxy.Start(t)
	list().Expect(t, http.StatusOK)
}
