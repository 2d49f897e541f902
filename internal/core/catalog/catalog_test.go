package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

const base = "https://proxy"

func upstream() config.Upstream {
	return config.Upstream{
		AuthURL: "https://cloud.test/identity", Interfaces: []string{"public"},
		AllowHosts: []string{"*.extra.test", "one.test:8443"}, Bypass: []string{"s3"},
	}
}

func services() []byte {
	var list []string
	for _, entry := range []string{
		"identity public https://cloud.test:443/identity/v3", "image public https://cloud.test/image",
		"volumev3 public https://cloud.test/volume/v3/0123456789abcdef0123456789abcdef", "compute public https://Dev1.nova.test:8774/v2.1",
		"compute internal https://secret.test/v2.1", "object-store public http://[2001:db8::1]:8080/v1/AUTH_x",
		"s3 public https://s3.test", "bad public ftp://a.test", "bad public https://user@b.test",
	} {
		f := strings.Fields(entry)
		list = append(list, fmt.Sprintf(`{"type":%q,"endpoints":[{"interface":%q,"url":%q}]}`, f[0], f[1], f[2]))
	}
	return []byte("[" + strings.Join(list, ",") + "]")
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
		{"https://a.dev.extra.test/v1", "/https_a.dev_.extra.test_443/v1", "unknown"},
	} {
		mapped, _ := table.AppendLink(nil, base, []byte(c.link))
		route, ok := table.Route(c.path)
		if string(mapped) != base+c.path || !ok || !strings.HasSuffix(c.link, route.Path) || route.Endpoint.Type != c.service {
			t.Errorf("%s maps to %s, which routes to %+v", c.link, mapped, route)
		}
		if id := strings.Split(c.path, "/")[1]; id != "v3" && regexp.MustCompile(`v[0-9.]+`).MatchString(id) {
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

func TestReplicasShareEndpointsUntilNoCatalogListsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, err := store.OpenFolder(t.TempDir(), "cloud")
		if err != nil {
			t.Fatal(err)
		}
		first := directory(t, st)
		if !first.Learn(services()) || first.Learn(services()) || first.Sync(t.Context()) != nil {
			t.Fatal("a catalog is news exactly once")
		}
		for _, want := range []bool{true, false} {
			other := directory(t, st)
			if err := other.Sync(t.Context()); err != nil {
				t.Fatal(err)
			}
			if _, routed := other.Table().Route("/https_dev_1.nova.test_8774/"); routed != want {
				t.Errorf("routed is %t", routed)
			}
			time.Sleep(endpointLife + time.Hour)
		}
	})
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
