package proxy_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

func TestNoLinkLeadsPastTheProxy(t *testing.T) {
	r := newRig(t)
	r.cloud.AddNetwork("first")
	r.cloud.AddNetwork("second")
	replies := []reply{r.get("/"), r.get("/v3"), r.get("/identity/v3"), r.want(r.login("/v3/auth/tokens", "hunter2"), 201)}
	network := strings.TrimPrefix(r.catalog["network"], r.server.URL)
	replies = append(replies, r.get("/v3/auth/tokens", "X-Subject-Token", r.token), r.get(network+"/"),
		r.want(r.get(network+"/v2.0/networks?limit=1"), 200), r.want(r.get(network+"/v2.0/networks", "X-Auth-Token", "bad"), 401))
	for _, got := range replies {
		if text := fmt.Sprint(got.header, got.body); strings.Contains(text, r.cloud.URL()) || !strings.Contains(text, r.server.URL) {
			t.Errorf("got %d %s", got.status, text)
		}
	}
	if r.catalog["identity"] != r.server.URL && r.catalog["identity"] != r.server.URL+"/v3" {
		t.Errorf("Keystone is at %s", r.catalog["identity"])
	}
}

func TestARequestArrivesAsItWasSent(t *testing.T) {
	r := newRig(t)
	upstream, swift := r.mount("object-store", "/v1/AUTH_x", func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		_, _ = fmt.Fprintf(w, "%s %s %s %s %v", req.Method, req.Host, req.RequestURI, body, req.Header)
	})
	host, id := strings.Split(upstream, "/")[2], idOf(t, upstream)
	for _, rest := range []string{"/v1/AUTH_x/c//a%2fb/../%7e\"é|/?b=1&a=%zz;c", "/v1/AUTH_x/v3/auth/tokens?", "//info"} {
		got := r.raw("POST " + id + rest + " HTTP/1.1\r\nHost: proxy\r\nContent-Length: 19\r\nConnection: X-Hop\r\nX-Hop: 1\r\nTraceparent: 00-a-b-01\r\n" +
			"X-Forwarded-For: 6.6.6.6\r\nX_forwarded_host: evil\r\nForwarded: for=6.6.6.6\r\nX-Real-IP: 6.6.6.6\r\n\r\n" + `{"a":[],  "b":null}`)
		want := "POST " + host + " " + rest + ` {"a":[],  "b":null} map[Content-Length:[19] Traceparent:[00-a-b-01] X-Forwarded-For:[127.0.0.1]]`
		if got.body != want || swift != "/v1/AUTH_x" {
			t.Errorf("got  %s\nwant %s", got.body, want)
		}
	}
}

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")} })
	r.want(r.get("/v3", "X-Forwarded-For", "6.6.6.6, 192.0.2.7, 127.0.0.2", "X-Forwarded-Host", "front", "X-Forwarded-Proto", "https"), 200, `"https://front/v3`)
	r.get("/v3", "Forwarded", `for="[2001:db8::7]:1";proto=https`)
	r.awaitMetric(`osproxy_requests_total{code="200",method="GET",service="identity"} 2`)
	r.awaitMetric("osproxy_requests_in_flight 0")
	r.server.Close()
	if log := r.log.String(); !strings.Contains(log, `"address":"192.0.2.7"`) || !strings.Contains(log, `"address":"2001:db8::/64"`) {
		t.Error(log)
	}
}

func TestDataIsNeverRewritten(t *testing.T) {
	r := newRig(t)
	document := `{"links":{"self":"` + r.cloud.URL() + `/network"}}`
	serve := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		http.ServeContent(w, req, "", time.Time{}, strings.NewReader(document))
	}
	for service, path := range map[string]string{"object-store": "/c/o", "image": "/images/1/file", "key-manager": "/secrets/1/payload", "orchestration": "/stacks/a/1/template", "messaging": "/queues/q"} {
		_, base := r.mount(service, "/v1", serve)
		if got := r.get(base + path); got.body != document {
			t.Errorf("%s: %s", service, got.body)
		}
		if got := r.do(http.MethodHead, base+path, ""); got.header.Get("Content-Length") != fmt.Sprint(len(document)) {
			t.Errorf("%s: HEAD gives %v", service, got.header)
		}
	}
	_, nova := r.mount("compute", "/v2.1", serve)
	if got := r.want(r.get(nova+"/servers", "Range", "bytes=1-"), 206); got.body != document[1:] {
		t.Errorf("a range is %s", got.body)
	}
	r.want(r.get(nova+"/servers"), 200, r.server.URL)
}

func TestALargeListIsRewrittenPlainOrGzipped(t *testing.T) {
	r := newRig(t)
	list := func(base string) string {
		return `{"servers":[` + strings.Repeat(`{"n":12345678901234567890,"links":[{"href":"`+base+`/servers/1"}]},`, 20000) + `null]}`
	}
	_, nova := r.mount("compute", "/v2.1", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		var out io.Writer = w
		if req.Header.Get("Accept-Encoding") == "gzip" {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			defer packer.Close()
			out = packer
		}
		_, _ = io.WriteString(out, list("https://"+req.Host+"/v2.1"))
	})
	want := list(r.server.URL + nova)
	if r.get(nova+"/servers", "Accept-Encoding", "br, gzip;q=0").body != want {
		t.Error("the plain list is wrong")
	}
	unpacker, err := gzip.NewReader(strings.NewReader(r.get(nova+"/servers", "Accept-Encoding", "br, zstd, GZIP;q=0.5").body))
	must(t, err)
	if got, err := io.ReadAll(unpacker); err != nil || !bytes.Equal(got, []byte(want)) {
		t.Errorf("the gzipped list is wrong: %v", err)
	}
}

func TestRedirectsAreMappedAndNeverFollowed(t *testing.T) {
	r := newRig(t)
	upstream, heat := r.mount("orchestration", "/v1", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", req.URL.Query().Get("to"))
		w.WriteHeader(http.StatusFound)
	})
	for to, want := range map[string]string{
		upstream + "/stacks/a/1": r.server.URL + heat + "/stacks/a/1", "/v1/stacks": r.server.URL + heat + "/stacks",
		"stacks/a": "stacks/a", "https://127.0.0.1:1/x": "https://127.0.0.1:1/x",
	} {
		if got := r.want(r.get(heat+"/stacks/a?to="+to), 302).header.Get("Location"); got != want {
			t.Errorf("%s became %s", to, got)
		}
	}
	// A version document's redirect is repaired, but never into a loop.
	for to, want := range map[string]string{"http://inside/v1/": r.server.URL + heat + "/", "https://moved.test/v1": "https://moved.test/v1"} {
		if got := r.want(r.get(heat+"?to="+to), 302).header.Get("Location"); got != want {
			t.Errorf("%s became %s", to, got)
		}
	}
}

func TestAURLOutlivesTheProxyThatGaveIt(t *testing.T) {
	r := newRig(t)
	upstream, ownPath := r.mount("object-store", "/v1/AUTH_x", func(http.ResponseWriter, *http.Request) {})
	swift := idOf(t, upstream) + ownPath
	r.start()
	r.want(r.get(swift+"/c/o?temp_url_sig=1", "X-Auth-Token", ""), 200)
	r.want(r.get(ownPath+"/c/o?temp_url_sig=1", "X-Auth-Token", ""), 200)

	r.config = new(*r.config)
	r.config.StateDir = t.TempDir()
	r.start()
	r.want(r.get(swift, "X-Auth-Token", ""), 401)
	r.want(r.get(swift, "X-Auth-Token", "made-up"), 401)
	r.want(r.get(ownPath, "X-Auth-Token", "made-up"), 401)
	r.want(r.get(ownPath), 200)
	r.want(r.get(swift), 200)
	r.want(r.get("/https_127.0.0.1_1/v1"), 503, "allow_hosts")
}

func TestAPathOfNoServiceNeverGets404(t *testing.T) {
	r := newRig(t)
	r.want(r.get("/v2.1/servers/1"), 400, "belongs to no service")
	r.want(r.login("/v3/auth/tokens", "hunter2"), 201)
	r.want(r.get("/v2.0/networks/1"), 400, "belongs to no service")
	r.want(r.get("/info"), 412, "which object store")
	r.want(r.get("/v3/no-such-thing"), 404)
}

func TestTheLinkHeaderIsRewrittenButNotAnObjects(t *testing.T) {
	r := newRig(t)
	const list = `<%[1]s/metric?sort=a,b>; rel="next", <https://elsewhere.test/>; rel=help, <%[1]s>; rel="first"`
	serve := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Link", fmt.Sprintf(list, "https://"+req.Host+"/v1"))
	}
	_, gnocchi := r.mount("metric", "/v1", serve)
	upstream, swift := r.mount("object-store", "/v1", serve)
	for path, base := range map[string]string{gnocchi: r.server.URL + gnocchi, swift: upstream} {
		if got := r.get(path + "/a").header.Get("Link"); got != fmt.Sprintf(list, base) {
			t.Errorf("%s has the links %s", path, got)
		}
	}
}

func TestAVersionDocumentIsRepairedHoweverItSpellsItsLinks(t *testing.T) {
	r := newRig(t)
	const document = `{"versions":[{"id":"v2","links":[{"rel":"self","href":"%s"},{"type":"text/html","href":"https://docs.test/"}]}]}`
	_, glance := r.mount("image", "/image", func(w http.ResponseWriter, req *http.Request) { writeJSON(w, document, req.Header.Get("Spelling")) })
	for _, link := range []string{"http://inside:9292/v2/", `http:\/\/inside\/v2\/`, "/image/v2/", r.cloud.URL() + "/v2/"} {
		if got := r.get(glance, "Spelling", link).body; got != fmt.Sprintf(document, r.server.URL+glance+"/v2/") {
			t.Errorf("%s gives %s", link, got)
		}
	}
}

func TestACatalogThatComesAgainIsRewrittenForEachClient(t *testing.T) {
	r := newRig(t)
	const token = `{"token":{%s"catalog": [{"type":"dns","endpoints":[{"interface":"public","url":"%s"}]}],"user":{"id":"u"}},"links":{"self":"%s"}}`
	_, keystone := r.mount("identity", "/v3", func(w http.ResponseWriter, req *http.Request) {
		writeJSON(w, token, req.Header.Get("Before"), req.Header.Get("Endpoint"), r.cloud.AuthURL())
	})
	nested := `"extra":{"catalog": [{"type":"dns","endpoints":[{"interface":"public","url":"https://a.test"}]}]},`
	for _, c := range []struct{ host, before, endpoint string }{
		{"one", "", "a"}, {"one", "", "a"}, {"two", "", "a"}, {"one", "", "b"}, {"one", "", "longer"}, {"one", nested, "c"}, {"one", "", "a"},
	} {
		req := r.request(http.MethodGet, keystone+"/auth/tokens", nil, "Before", c.before, "Endpoint", "https://"+c.endpoint+".test")
		req.Host = c.host
		want := fmt.Sprintf(token, c.before, "http://"+c.host+"/https_"+c.endpoint+".test_443", "http://"+c.host+"/v3")
		if got := r.send(req).body; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestALoginIsGuardedOnEveryRoute(t *testing.T) {
	r := newRig(t)
	_, liar := r.mount("compute", "/v2.1", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
	id := idOf(t, r.cloud.URL())
	for _, path := range []string{
		"/v3/auth/tokens", "/identity/v3/auth/tokens/?nocatalog", "//v3//auth/%74okens", id + "/identity/v3/auth/tokens",
		id + "/network/%2e%2e/identity/v3/auth/tokens", liar + "/v3/auth/tokens",
	} {
		r.want(r.login(path, "stale"), 401)
	}
	r.want(r.do("post", "/v3/auth/tokens", loginBody("bob", "stale")), 401, `{"error":{"code":401,"title":"Unauthorized","message":"osproxy: `)
	if failures := r.cloud.Failures(r.bob); failures != 1 {
		t.Errorf("%d failures", failures)
	}
	_, heat := r.mount("orchestration", "/v1", nil)
	r.want(r.get(heat+"/stacks", "X-Auth-Token", "", "X-Auth-User", "bob", "X-Auth-Key", "stale"), 400)
}

func TestAnswersWithNoBodyPassOverHTTP2(t *testing.T) {
	r := newRig(t)
	_, swift := r.mount("object-store", "/v1", func(w http.ResponseWriter, req *http.Request) {
		status, _ := strconv.Atoi(req.URL.RawQuery)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<html>")
	})
	r.overHTTP2()
	r.want(r.get(swift+"/o?204"), 204)
	r.want(r.get(swift+"/o?304"), 304)
	r.want(r.get(swift+"/o?404"), 404, "<html>")
	if got := r.want(r.get(swift+"/o?404", "User-Agent", "rclone/v1.73.0"), 404); got.body != "" {
		t.Errorf("rclone got the body %s", got.body)
	}
	r.want(r.do(http.MethodPost, "/v3/users/"+r.bob+"/password", `{"user":{"original_password":"hunter2","password":"next"}}`), 204)
}
