package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

const base = "https://proxy"

func upstream() config.Upstream {
	return config.Upstream{
		AuthURL: "https://cloud.test/identity", Interfaces: []string{"public"},
		AllowHosts: []string{"*.extra.test", "one.test:8443"}, Bypass: []string{"s3"},
	}
}

// catalogOf takes entries such as "image public https://cloud.test/image".
func catalogOf(entries ...string) []byte {
	var list []string
	for _, entry := range entries {
		f := strings.Fields(entry)
		list = append(list, fmt.Sprintf(`{"type":%q,"endpoints":[{"interface":%q,"url":%q}]}`, f[0], f[1], f[2]))
	}
	return []byte("[" + strings.Join(list, ",") + "]")
}

const project = "0123456789abcdef0123456789abcdef"

func services() []byte {
	return catalogOf(
		"identity public https://cloud.test:443/identity/v3", "image public https://cloud.test/image",
		"volumev3 public https://cloud.test/volume/v3/0123456789abcdef0123456789abcdef", "compute public https://Dev1.nova.test:8774/v2.1",
		"compute internal https://secret.test/v2.1", "object-store public http://[2001:db8::1]:8080/v1/AUTH_x",
		"s3 public https://s3.test", "bad public ftp://a.test", "bad public https://user@b.test",
	)
}

func directory(tb testing.TB, st store.Store) *Directory {
	tb.Helper()
	d, err := NewDirectory(upstream(), st)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func table(tb testing.TB) *Table {
	tb.Helper()
	d := directory(tb, nil)
	d.Learn(services())
	return d.Table()
}

func TestLinksMapToTheProxyAndRouteBack(t *testing.T) {
	table := table(t)
	for _, c := range []struct{ link, path, service string }{
		{"https://cloud.test/identity/v3/users", "/v3/users", "identity"},
		{"https://cloud.test:443/image/v2//a%2Fb/", "/https_cloud.test_443/image/v2//a%2Fb/", "image"},
		{"http://cloud.test/volume/v3/p", "/https_cloud.test_443/volume/v3/p", "volumev3"},
		{"https://cloud.test/identityx", "/https_cloud.test_443/identityx", "unknown"},
		{"HTTPS://DEV1.nova.test:8774/servers/1", "/https_dev_1.nova.test_8774/servers/1", "compute"},
		{"http://[2001:db8::1]:8080/info", "/http_2001:db8::1_8080/info", "object-store"},
		{"http://[2001:db8::1]:8080/v1/AUTH_x/c", "/v1/AUTH_x/c", "object-store"},
		{"https://[2001:db8::1]:8080/healthcheck", "/http_2001:db8::1_8080/healthcheck", "object-store"},
		{"http://ONE.test:8443/v1", "/https_one.test_8443/v1", "unknown"},
		{"https://cloud.test/identity/Shibboleth.sso", "/https_cloud.test_443/identity/Shibboleth.sso", "identity"},
		{"https://a.dev.extra.test/v1", "/https_a.dev_.extra.test_443/v1", "unknown"},
	} {
		mapped, _ := table.AppendLink(nil, base, []byte(c.link))
		route, ok := table.Route(c.path)
		if string(mapped) != base+c.path || !ok || !strings.HasSuffix(c.link, route.Path) || route.Endpoint.Type != c.service {
			t.Errorf("%s maps to %s, which routes to %+v", c.link, mapped, route)
		}
		if id := strings.Split(c.path, "/")[1]; looksLikeID(id) && regexp.MustCompile(`v[0-9.]+`).MatchString(id) {
			t.Errorf("gophercloud would cut %s", id)
		}
	}
	if route, _ := table.Route("/identity/v3"); route.Path != "/identity/v3" {
		t.Errorf("the upstream's own prefix leads to %s", route.Path)
	}
}

func TestWhatIsNotListedIsNeitherMappedNorRouted(t *testing.T) {
	table := table(t)
	for _, link := range []string{
		"https://secret.test/v2.1", "https://s3.test/", "https://b.test/", "https://extra.test/", "http://a.extra.test/", "https://one.test/",
		"https://cloud.test:444/", "https://cloud.test.evil.test/", "https://evil.test/.extra.test", "https://cloud.test@evil.test/",
	} {
		origin, _, _ := splitURL(link)
		_, routed := table.Route("/https_" + origin.Host + "_" + origin.Port)
		if _, mapped := table.AppendLink(nil, base, []byte(link)); mapped || routed {
			t.Errorf("%s: mapped %t, routed %t", link, mapped, routed)
		}
	}
}

func tableOf(tb testing.TB, entries ...string) *Table {
	tb.Helper()
	d := directory(tb, nil)
	d.Learn(catalogOf(entries...))
	return d.Table()
}

func mapped(table *Table, link string) string {
	if proxied, ok := table.AppendLink(nil, "", []byte(link)); ok {
		return string(proxied)
	}
	return link
}

// routed is the upstream URL of a path on the proxy, or empty.
func routed(table *Table, path string) string {
	route, ok := table.Route(path)
	if !ok {
		return ""
	}
	return route.Site.Scheme + "://" + route.Site.Authority + route.Path
}

func TestPathsWithNoOrigin(t *testing.T) {
	table := tableOf(t, "object-store public https://swift.test/swift/v1/AUTH_x", "object-store internal https://inside.test/swift/v1/AUTH_x")
	const keystone, swift = "https://cloud.test/identity", "https://swift.test"
	for path, upstream := range map[string]string{
		"/": keystone, "/v3/users": keystone, "/v2.0/tenants": keystone, "/v2.0/OS-KSADM/roles": keystone, "/v3.0/OS-CREDENTIAL": keystone,
		"/healthcheck": keystone, "/identity/anything": "https://cloud.test",
		"/swift/v1/AUTH_y/v3/users": swift, "/swift/info": swift, "/info": swift,
		"/v1/AUTH_x": "", "/swift/v12": "", "/v2.1/servers": "", "/v2.0/networks": "", "/v3/" + project + "/volumes": "",
	} {
		want := ""
		if upstream != "" {
			want = upstream + path
		}
		if got := routed(table, path); got != want {
			t.Errorf("%s leads to %q, want %q", path, got, want)
		}
	}
	if got := routed(table, "/https_swift.test_443/swift/v1/AUTH_x"); got != swift+"/swift/v1/AUTH_x" {
		t.Errorf("the URL with an origin leads to %q", got)
	}
}

func TestAnObjectStoreKeepsItsIDWhereItsPathIsNotFree(t *testing.T) {
	for _, catalog := range [][]string{
		{"object-store public https://swift.test/v1/a", "object-store public https://other.test/v1/a"},
		{"object-store public https://swift.test/v3/a"},
		{"object-store public https://swift.test/identity/v1/a"},
		{"object-store public https://swift.test/AUTH_a"},
	} {
		table, link := tableOf(t, catalog...), strings.Fields(catalog[0])[2]
		if got := mapped(table, link); !strings.HasPrefix(got, "/https_swift.test_443/") || routed(table, "/info") != "" {
			t.Errorf("%s maps to %s", catalog, got)
		}
	}
}

func TestOverlappingEntries(t *testing.T) {
	table := tableOf(t,
		"network public https://vpc.test", "vpc2.0 public https://vpc.test/v2.0/"+project, "vpc public https://vpc.test/v1/"+project,
		"evs public https://evs.test/v3/"+project, "volumev3 public https://evs.test/v3/"+project,
		"s3 public https://swift.test", "object-store public https://swift.test/v1/AUTH_x")
	for path, names := range map[string]string{
		"vpc.test_443/v2.0/ports":                      "network",
		"vpc.test_443/v2.0/quotas/" + project:          "network",
		"vpc.test_443/v2.0/" + project + "/bandwidths": "vpc2.0",
		"vpc.test_443/v1/" + project + "/vpcs":         "vpc",
		"evs.test_443/v3/" + project + "/volumes":      "volumev3 EVS block-storage",
		"swift.test_443/v1/AUTH_x":                     "object-store",
		"swift.test_443/bucket":                        "s3",
	} {
		route, _ := table.Route("/https_" + path)
		var matching []string
		for name := range strings.FieldsSeq("network vpc2.0 vpc volumev3 EVS block-storage object-store s3 compute") {
			if route.Endpoint.Is(name) {
				matching = append(matching, name)
			}
		}
		if strings.Join(matching, " ") != names || route.Endpoint.Type != matching[0] {
			t.Errorf("%s is of type %s and matches %s, want %s", path, route.Endpoint.Type, matching, names)
		}
	}
	for link, want := range map[string]string{"https://swift.test": "https://swift.test", "https://swift.test/v1/AUTH_x": "/v1/AUTH_x"} {
		if got := mapped(table, link); got != want {
			t.Errorf("with s3 bypassed, %s maps to %s", link, got)
		}
	}
}

func TestAnIDThatIsGivenTwice(t *testing.T) {
	const magnum, swift = "/https_magnum.test_443", "/https_swift.test_443"
	table := tableOf(t, "container-infra public https://magnum.test/coe/v1", "object-store public https://swift.test/v1")
	for path, want := range map[string]string{
		magnum + "/coe/v1" + magnum + "/coe/v1/clusters": "https://magnum.test/coe/v1/clusters",
		magnum + "/coe/v1/clusters" + magnum + "/a":      "https://magnum.test/coe/v1/clusters" + magnum + "/a",
		swift + "/v1" + swift + "/object":                "https://swift.test/v1" + swift + "/object",
	} {
		if got := routed(table, path); got != want {
			t.Errorf("%s leads to %s", path, got)
		}
	}
}

func TestAVersionDocumentKeepsTheClientOnItsEndpoint(t *testing.T) {
	const nova = "/https_nova.test_443/compute"
	table := tableOf(t, "compute public https://nova.test/compute/v2.1", "compute public https://other.test/v2.1", "network public https://net.test")
	for _, c := range []struct{ asked, link, want string }{
		{nova, "https://nova.test/compute/v2.1/", nova + "/v2.1/"},
		{nova, "https://other.test/v2.1/", nova + "/v2.1/"},
		{nova + "/v2.1/", "http://localhost:8774/v2.1", nova + "/v2.1"},
		{nova, "http://inside/nova/v2/" + project, nova + "/v2/" + project},
		{nova, "https://nova.test/v2.1/", nova + "/v2.1/"},
		{nova, "//inside/v2.1", nova + "/v2.1"},
		{nova, "/compute/v2.1?a=b", nova + "/v2.1?a=b"},
		{nova, "https://other.test/", nova + "/"},
		{nova, "https://nova.test/docs/api.pdf", "/https_nova.test_443/docs/api.pdf"},
		{nova, "https://docs.openstack.org/", ""},
		{nova, "v2.1/", ""},
		{nova, "", ""},
		{"/https_net.test_443", "https://net.test/networking/v2.0/", "/https_net.test_443/networking/v2.0/"},
		{"/", "http://keystone:5000/v3/", "/v3/"},
		{"/v3", "https://cloud.test/identity/admin/v3/", "/v3/"},
	} {
		asked, _ := table.Route(c.asked)
		if got, _ := table.AppendVersionLink(nil, "", asked, []byte(c.link)); string(got) != c.want {
			t.Errorf("at %s, %q maps to %q, want %q", c.asked, c.link, got, c.want)
		}
	}
}

func FuzzNoUnlistedOriginIsRouted(f *testing.F) {
	for _, path := range []string{"v3", "https_cloud.test_443/../x", "https_a.extra.test_443", "https_evil.test%2F.extra.test_443", "http_2001:db8::1_8080//"} {
		f.Add(path)
	}
	table := table(f)
	listed := []string{"https://cloud.test", "https://dev1.nova.test:8774", "http://[2001:db8::1]:8080", "https://one.test:8443"}
	allowed := regexp.MustCompile(`^https://[a-z0-9._-]+\.extra\.test$`)
	f.Fuzz(func(t *testing.T, path string) {
		route, ok := table.Route("/" + path)
		if !ok {
			return
		}
		if origin := route.Site.Scheme + "://" + route.Site.Authority; !slices.Contains(listed, origin) && !allowed.MatchString(origin) || route.Path[0] != '/' {
			t.Errorf("%q is routed to %s%s", path, origin, route.Path)
		}
	})
}
