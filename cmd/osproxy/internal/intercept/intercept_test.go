package intercept

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/urls"
)

func TestALoginGoesToTheKeystoneThatItNames(t *testing.T) {
	r := newRig(t, nil)
	named, beside := r.newCloud(), r.newCloud()
	named.Mount("other", "/other", http.StripPrefix("/other", beside.Cloud))
	r.add(Cloud{AuthURL: named.AuthURL()})
	r.wantGuarded(beside, named.URL()+"/other/identity/v3")
	if named.Logins() != 0 {
		t.Error("the other Keystone got the password")
	}
}

func TestAnObjectMayBeNamedLikeALogin(t *testing.T) {
	r := newRig(t, nil)
	c := r.newCloud()
	c.Mount("object-store", "/v1/AUTH_a", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	swift := c.URL() + "/v1/AUTH_a"
	if got := r.do(http.MethodPost, swift+"/box/v3/auth/tokens", r.login(c.AuthURL(), "right").token, ""); got.status != http.StatusAccepted {
		t.Errorf("got %+v", got)
	}
}

func TestADiscoveredCloudNeverSeesAnothersToken(t *testing.T) {
	r := newRig(t, nil)
	named, discovered := r.newCloud(), r.newCloud()
	r.add(Cloud{AuthURL: named.AuthURL()})
	shared := r.serve(notACloud)
	named.Register(fakecloud.Service{Type: "compute", URL: shared})
	discovered.Register(fakecloud.Service{Type: "compute", URL: shared})
	own := r.login(discovered.AuthURL(), "right").token
	r.get(shared+"/servers", "a token from elsewhere")
	token := r.login(named.AuthURL(), "right").token
	for _, token := range []string{token, own} {
		r.get(shared+"/servers", token)
	}
	if named.Validations() != 0 {
		t.Error("a known token was looked up")
	}
	r.get(shared+"/servers", "another token from elsewhere")
	if discovered.Validations() != 0 || named.Validations() != 1 {
		t.Errorf("%d lookups at the discovered cloud and %d at the named one, want 0 and 1", discovered.Validations(), named.Validations())
	}
}

func TestAnEarlierTunnelToACatalogsOriginIsReported(t *testing.T) {
	r := newRig(t, nil)
	c, nova := r.newCloud(), r.serve(notACloud)
	c.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.get(nova, "")
	r.login(c.AuthURL(), "right")
	if !strings.Contains(r.warned(), nova+" belongs to a cloud") || !r.get(nova, "").intercepted {
		t.Errorf("warnings: %q", r.warned())
	}
}

func TestWhatIsNotIntercepted(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover, o.Config.Upstream.Bypass = false, []string{"compute"} })
	named, unnamed, nova := r.newCloud(), r.newCloud(), r.serve(notACloud)
	named.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.add(Cloud{AuthURL: named.AuthURL()})
	login := r.login(named.AuthURL(), "right")
	if !login.intercepted || r.get(nova, login.token).intercepted || r.get(unnamed.AuthURL(), "").intercepted {
		t.Error("want the named cloud alone, without its bypassed service")
	}
}

func TestAnUnverifiedCloudGetsNoPassword(t *testing.T) {
	r := newRig(t, nil)
	c, err := fakecloud.Start(fakecloud.Options{})
	check(t, err)
	defer c.Close()
	if got := r.login(c.AuthURL(), "right"); got.status != http.StatusBadGateway || !strings.Contains(got.body, "osproxy trust "+c.URL()) || c.Logins() != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTheListenerNeedsThePassword(t *testing.T) {
	r := newRig(t, nil)
	for _, stranger := range []Outer{Outer("http://" + r.address), Outer("http://osproxy:guess@" + r.address)} {
		if _, err := stranger.CA(); err == nil || !strings.Contains(err.Error(), "407") {
			t.Errorf("got %v", err)
		}
	}
}

// A login must never be given to a Keystone on another origin than the one that it was sent to.
func FuzzLoginRoot(f *testing.F) {
	for _, path := range []string{"/v3/auth/tokens", "//identity/./v3/auth/tokens/", "/a@b c/v2.0/tokens", "/v3/users/u/password", "/%2e%2e/v3%2Fauth/tokens"} {
		f.Add("Cloud.test:443", path)
	}
	f.Fuzz(func(t *testing.T, authority, path string) {
		to := newTarget("https", authority, 0)
		if to.origin.Host == "" {
			return
		}
		if root, isLogin := loginRoot(http.MethodPost, to, path); isLogin && (&Server{}).newCloud(root).origin != to.origin {
			t.Errorf("a login to %s%s would go to %s", to.origin, path, root)
		}
	})
}

func TestAConnectionAfterShutdownIsClosed(t *testing.T) {
	r := newRig(t, nil)
	r.shutdown()
	client, conn := net.Pipe()
	r.serveConn(conn, newTarget("http", "cloud.test", 0))
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAnOriginWithOnlyObjectStoresIsTunnelledUnlessARuleNamesOne(t *testing.T) {
	rule := func(service string, exempt bool) []config.Rule {
		return []config.Rule{{Match: config.Match{Service: []string{service}}, Exempt: exempt, ReplacesDefault: true}}
	}
	for name, test := range map[string]struct {
		rules       []config.Rule
		intercepted bool
	}{
		"no rule":                    {nil, false},
		"a rule for another service": {rule("compute", false), false},
		"an exemption":               {rule("object-store", true), false},
		"a rule":                     {rule("object-store", false), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(o *Options) { o.Config.Limits.Rules = test.rules })
			c, objects, mixed := r.newCloud(), r.serve(notACloud), r.serve(notACloud)
			for _, service := range []fakecloud.Service{
				{Type: "object-store", URL: objects + "/v1/AUTH_a"}, {Type: "s3", URL: objects},
				{Type: "object-store", URL: mixed + "/v1/AUTH_a"}, {Type: "image", URL: mixed + "/image"},
			} {
				c.Register(service)
			}
			token := r.login(c.AuthURL(), "right").token
			if r.get(objects+"/bucket/state", token).intercepted != test.intercepted || !r.get(mixed+"/v1/AUTH_a", token).intercepted {
				t.Error("the wrong origin was intercepted")
			}
			r.shutdown()
			if got := r.TunnelledCatalogOrigins(); slices.Equal(got, []string{objects}) == test.intercepted || r.warned() != "" {
				t.Errorf("tunnelled: %q, warnings: %q", got, r.warned())
			}
		})
	}
}

func TestAnotherCloudsTokenIsNotLookedUp(t *testing.T) {
	service := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Openstack-Request-Id", "req-1") }
	r := newRig(t, nil)
	c, unlisted, allowed := r.newCloud(), r.serve(service), r.serve(service)
	r.options.Config.Upstream.AllowHosts = []string{hostOf(allowed)}
	r.add(Cloud{AuthURL: c.AuthURL()})
	r.login(c.AuthURL(), "right")
	if r.get(unlisted+"/v1/AUTH_b", "b").intercepted || !r.get(allowed+"/v1/AUTH_b", "b").intercepted || c.Validations() != 0 {
		t.Errorf("a service was intercepted on a guess, or its token was looked up: %d lookups", c.Validations())
	}
	if r.get(c.URL()+"/network/v2.0/networks", "unseen"); c.Validations() != 1 {
		t.Error("a token for a listed origin was not looked up")
	}
}

func TestHostPassesAsWrittenButForLogins(t *testing.T) {
	r := newRig(t, nil)
	secure, plain, site := r.newCloud(), newPlainCloud(t), httptest.NewServer(http.HandlerFunc(echoHost))
	defer site.Close()
	secure.Mount("s3", "/s3", http.HandlerFunc(echoHost))
	plain.Mount("s3", "/s3", http.HandlerFunc(echoHost))
	for _, host := range []string{"Cloud.Test:443", "bucket.cloud.test", "cloud.test.:8080"} {
		request, _ := http.NewRequest(http.MethodGet, secure.URL()+"/s3/key", nil)
		request.Host = host
		response, err := r.client.Do(request)
		check(t, err)
		if got, _ := io.ReadAll(response.Body); string(got) != host {
			t.Errorf("%s arrived as %s", host, got)
		}
		for _, base := range []string{plain.URL(), site.URL} {
			if got, _ := io.ReadAll(r.send("GET "+base+"/s3/key HTTP/1.1\r\nHost: "+host+"\r\n", "")); !strings.HasSuffix(string(got), "\n"+host) {
				t.Errorf("%s for %s: got %s", host, base, got)
			}
		}
	}
	front := http.HandlerFunc(echoHost)
	secure.front.Store(&front)
	request, _ := http.NewRequest(http.MethodPost, secure.AuthURL()+"/auth/tokens", strings.NewReader(`{"auth": {"identity": {"methods": ["token"], "token": {"id": "t"}}}}`))
	request.Host = "other.test"
	response, err := r.client.Do(request)
	check(t, err)
	if got, _ := io.ReadAll(response.Body); string(got) != hostOf(secure.URL()) {
		t.Errorf("a login went to %s", got)
	}
}

func echoHost(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(len(r.Host)))
	_, _ = io.WriteString(w, r.Host)
}

func TestAWebSocketWorksAndEndsWithTheRun(t *testing.T) {
	r := newRig(t, nil)
	c := r.newCloud()
	c.Mount("console", "/console", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	settings, err := websocket.NewConfig("wss://"+hostOf(c.URL())+"/console?token=a", c.URL())
	check(t, err)
	conn, _ := r.connect(hostOf(c.URL()), "", "")
	socket, err := websocket.NewClient(settings, tls.Client(conn, trusting(r.caPEM)))
	check(t, err)
	var echo string
	check(t, errors.Join(websocket.Message.Send(socket, "hello"), websocket.Message.Receive(socket, &echo)))
	r.shutdown()
	if echo != "hello" || websocket.Message.Receive(socket, &echo) == nil {
		t.Errorf("got %q, or the socket outlived the run", echo)
	}
}

func trusting(ca []byte) *tls.Config {
	settings := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	settings.RootCAs.AppendCertsFromPEM(ca)
	return settings
}

type withHeader struct {
	http.RoundTripper
	header http.Header
}

func (w withHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	maps.Copy(r.Header, w.header)
	return w.RoundTripper.RoundTrip(r)
}

func TestUpgradeTakesNoLoginPastTheGuard(t *testing.T) {
	r := newRig(t, nil)
	c, header := r.newCloud(), http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	r.client.Transport = withHeader{r.client.Transport, header}
	r.wantGuarded(c, c.AuthURL())

	c.Mount("compute", "/compute", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Upgrade")) }))
	header.Set("Upgrade", "h2c")
	if got := r.get(c.URL()+"/compute", ""); got.status != http.StatusOK || got.body != "" {
		t.Errorf("an offer of HTTP/2 reached the cloud: %+v", got)
	}
}

func TestAConnectToAnAddressGoesByTheNameInTLS(t *testing.T) {
	for name, byNameOnly := range map[string]bool{"any name": false, "a front end that routes by name": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			c := r.newCloud()
			front := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.TLS.ServerName != "cloud.test" && (byNameOnly || r.Method == http.MethodPost) {
					http.NotFound(w, r)
					return
				}
				c.ServeHTTP(w, r)
			})
			c.front.Store(&front)
			r.connectTo(hostOf(c.URL()))
			r.wantGuarded(c, strings.Replace(c.AuthURL(), "127.0.0.1", "cloud.test", 1))
			// The same address serves a site that is no cloud.
			if got := r.get(strings.Replace(c.URL(), "127.0.0.1", "localhost", 1), ""); byNameOnly && got.intercepted || got.status != http.StatusNotFound {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestCaseAndATrailingDotMakeNoOtherCloud(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover = false })
	r.add(Cloud{AuthURL: "https://cloud.test./v3"})
	r.add(Cloud{AuthURL: "https://cloud.test/v3"})
	if len(r.clouds.all()) != 1 || !r.intercepts(newTarget("https", "Cloud.Test:443", 0)) || !r.intercepts(newTarget("https", "cloud.test.:443", 0)) {
		t.Error("a spelling made another cloud, or none")
	}
}

func TestACloudThatWantsAClientCertificate(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		r, c := newRig(t, nil), newPlainCloud(t)
		authURL := r.serveTLS(c, &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: version}) + "/identity/v3"
		r.add(Cloud{AuthURL: authURL})
		for range 6 {
			if got := r.login(authURL, "right"); got.status != http.StatusBadGateway || !strings.Contains(got.body, "set OS_CERT and OS_KEY") {
				t.Fatalf("%s: got %+v", tls.VersionName(version), got)
			}
		}
		certificate, err := r.authority.Certificate("client")
		check(t, err)
		key, err := fakecloud.KeyPEM(*certificate)
		check(t, err)
		r.add(Cloud{AuthURL: authURL, Trust: Trust{Cert: string(fakecloud.CertificatePEM(*certificate)), Key: string(key)}})
		if got := r.login(authURL, "right"); got.status != http.StatusCreated {
			t.Errorf("%s: the refused handshakes spent attempts: %+v", tls.VersionName(version), got)
		}
	}
}

func TestAnAbandonedHandshakeGetsOneLine(t *testing.T) {
	for name, test := range map[string]struct {
		userAgent        string
		alert, completes bool
		lines            int
	}{
		"with an alert":                  {userAgent: "Go-http-client/1.1", alert: true, lines: 1},
		"half way":                       {lines: 1},
		"after it":                       {completes: true, lines: 1},
		"a connection that Go can spare": {userAgent: "Go-http-client/1.1", completes: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			c := r.newCloud()
			for range 2 {
				conn, _ := r.connect(hostOf(c.URL()), test.userAgent, "")
				_ = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error {
					if test.completes {
						return nil
					}
					if !test.alert {
						_ = conn.Close()
					}
					return errors.New("unknown CA")
				}}).Handshake()
				_ = conn.Close()
			}
			r.shutdown()
			got := r.warned()
			if strings.Count(got, "a client of "+c.URL()) != test.lines || strings.Count(got, "osproxy ca "+c.URL()+"/identity`") != test.lines {
				t.Errorf("warnings: %q", got)
			}
		})
	}
}

func TestALastingCASignsItsHostsAndOthersAreTunnelled(t *testing.T) {
	first := newRig(t, nil)
	c, nova := first.newCloud(), strings.Replace(first.serve(notACloud), "127.0.0.1", "localhost", 1)
	c.Register(fakecloud.Service{Type: "compute", URL: nova})
	keystone, _ := urls.ParseOrigin(c.URL())
	for _, hosts := range [][]string{{"127.0.0.1"}, {"127.0.0.1", "localhost"}} {
		cas, err := pki.CoverHosts(first.options.Config.StateDir, keystone, hosts)
		check(t, err)
		r, covered := first.laterRun(), len(hosts) == 2
		r.client.Transport.(*http.Transport).TLSClientConfig.RootCAs = trusting(append(r.authority.PEM(), cas.PEM()...)).RootCAs
		login := r.login(c.AuthURL(), "right")
		if !login.intercepted || r.get(nova, login.token).intercepted != covered || r.get(nova, login.token).intercepted != covered {
			t.Errorf("%v: the wrong origin was intercepted", hosts)
		}
		r.shutdown()
		if lines := strings.Count(r.warned(), "does not cover"); covered && lines != 0 || !covered && lines != 1 {
			t.Errorf("%v: warnings: %q", hosts, r.warned())
		}
	}
}

func TestTrustThatComesLateReachesADiscoveredCloud(t *testing.T) {
	r, other := newRig(t, nil), newRig(t, nil)
	c := other.newCloud()
	before := r.login(c.AuthURL(), "right")
	r.authority = other.authority
	r.add(Cloud{})
	if after := r.login(c.AuthURL(), "right"); before.status != http.StatusBadGateway || after.status != http.StatusCreated {
		t.Errorf("got %d, then %+v", before.status, after)
	}
}

func TestWarningsAreBounded(t *testing.T) {
	r := newRig(t, nil)
	for i := range 3 * maxWarnings {
		Outer(r.URL()).Warn(fmt.Sprint("warning\n", i/2))
	}
	if got := r.warned(); strings.Count(got, "\n") != maxWarnings+1 || !strings.HasSuffix(got, "left out\n") {
		t.Errorf("got %q", got)
	}
}

func TestAListenerThatRewritesURLsUsesTheLastingCAToo(t *testing.T) {
	first := newRig(t, nil)
	c := first.newCloud()
	keystone, _ := urls.ParseOrigin(c.URL())
	cas, err := pki.CoverHosts(first.options.Config.StateDir, keystone, []string{keystone.Host})
	check(t, err)
	for r, wantLines := range map[*rig]int{first: 1, first.laterRun(): 0} {
		listener, err := r.Add(Cloud{AuthURL: c.AuthURL(), Redirect: true})
		check(t, err)
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(cas.PEM()), DisableKeepAlives: true}}
		for range 2 {
			if _, err := client.Head(listener); (err == nil) != (wantLines == 0) {
				t.Errorf("got %v", err)
			}
		}
		r.shutdown()
		if got := r.warned(); strings.Count(got, "osproxy ca "+c.URL()) != wantLines {
			t.Errorf("warnings: %q", got)
		}
	}
}
