package intercept

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestADiscoveredCloudIsGuardedAndKeepsItsURLs(t *testing.T) {
	r := newRig(t, nil)
	c, nova := r.newCloud(), r.serve(notACloud)
	c.Register(fakecloud.Service{Type: "compute", URL: nova})
	r.wantGuarded(c, c.AuthURL())
	login := r.login(c.AuthURL(), "right")
	if !strings.Contains(login.body, `"`+nova+`"`) || !r.get(nova+"/servers", login.token).intercepted || r.warned() != "" {
		t.Errorf("got %+v and %q", login, r.warned())
	}
}

func TestACloudOnPlainHTTPIsGuarded(t *testing.T) {
	for _, byConnect := range []bool{false, true} {
		r, c := newRig(t, nil), newPlainCloud(t)
		if byConnect {
			r.connectTo(hostOf(c.URL()))
		}
		r.wantGuarded(c, c.AuthURL())
	}
}

func TestAnOverloadedOriginIsAskedAgain(t *testing.T) {
	r := newRig(t, nil)
	recovers, staysDown := r.newCloud(), r.newCloud()
	down := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for _, c := range []*testCloud{recovers, staysDown} {
		c.front.Store(&down)
		if r.get(c.AuthURL(), "").intercepted {
			t.Error("intercepted on a guess")
		}
	}
	recovers.front.Store(nil)
	r.wantGuarded(recovers, recovers.AuthURL())
	r.shutdown()
	if got := r.warned(); strings.Count(got, "\n") != 2 || !strings.Contains(got, recovers.URL()+" belongs to a cloud") || !strings.Contains(got, staysDown.URL()+" did not say") {
		t.Errorf("warnings:\n%s", got)
	}
}

func TestLinkLocalAddresses(t *testing.T) {
	for address, want := range map[string]bool{"169.254.1.1:80": true, "[::ffff:169.254.1.1]:80": true, "[fe80::1%eth0]:443": true, "10.0.0.1:443": false} {
		if refused := refuseLinkLocal("tcp", address, nil) != nil; refused != want {
			t.Errorf("%s: refused is %v", address, refused)
		}
	}
}

// answerInFront gives a status to the requests that match, in Keystone's place.
func (c *testCloud) answerInFront(status int, matches func(*http.Request) bool) {
	front := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if matches(r) {
			w.Header().Set("Location", r.URL.Path+"/")
			w.WriteHeader(status)
			return
		}
		c.ServeHTTP(w, r)
	})
	c.front.Store(&front)
}

func isDiscovery(r *http.Request) bool { return r.UserAgent() == discoveryAgent }

func TestAKeystoneWithNoVersionDocumentIsGuarded(t *testing.T) {
	for _, status := range []int{http.StatusMovedPermanently, http.StatusForbidden, http.StatusNotFound, http.StatusBadGateway} {
		r := newRig(t, nil)
		c := r.newCloud()
		c.answerInFront(status, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/v3") })
		r.wantGuarded(c, c.AuthURL())
	}
}

func TestOnlyKeystonesChallengeCounts(t *testing.T) {
	for _, test := range []struct {
		uri, vary string
		want      bool
	}{
		{"https://internal.test/v3", "Accept-Encoding, X-Auth-Token", true},
		{"https://Asked.test:443/identity/v3", "", true},
		{"https://asked.test:5000/v3", "Accept-Encoding", false}, // Cinder
	} {
		answer := &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": {`Keystone uri="` + test.uri + `"`}, "Vary": {test.vary}}}
		if isKeystonesChallenge("https://asked.test/identity", answer, nil) != test.want {
			t.Errorf("%+v", test)
		}
	}
}

func TestAFindLasts30DaysFromItsLastConfirmation(t *testing.T) {
	const day = 24 * time.Hour
	first := newRig(t, nil)
	c := first.newCloud()
	// The name and the text are those that 0.2.0 stored.
	file := filepath.Join(first.options.Config.StateDir, "discovered", url.QueryEscape(c.URL()))
	check(t, os.Mkdir(filepath.Dir(file), 0o700))
	runAfter := func(age time.Duration) (intercepted bool, newAge time.Duration) {
		check(t, os.WriteFile(file, []byte("# osproxy discovered Keystone, format 1\n/identity"), 0o600))
		check(t, os.Chtimes(file, time.Time{}, time.Now().Add(-age)))
		intercepted = first.laterRun().get(c.AuthURL(), "").intercepted
		info, err := os.Stat(file)
		check(t, err)
		return intercepted, time.Since(info.ModTime()).Round(day)
	}
	if intercepted, age := runAfter(29 * day); !intercepted || age != 0 {
		t.Errorf("not confirmed: %v, %v", intercepted, age)
	}
	c.answerInFront(http.StatusNotFound, isDiscovery)
	if intercepted, age := runAfter(29 * day); !intercepted || age != 29*day {
		t.Errorf("a 404 ended the find, or renewed it: %v, %v", intercepted, age)
	}
	if intercepted, _ := runAfter(31 * day); intercepted {
		t.Error("the find did not end")
	}
}

func TestALaterRunGuardsAKeystoneWhateverItAnswers(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusNotFound} {
		first := newRig(t, nil)
		c := first.newCloud()
		first.get(c.AuthURL(), "")
		c.answerInFront(status, isDiscovery)
		first.laterRun().wantGuarded(c, c.AuthURL())
	}
}

func TestFindingAKeystoneClosesItsTunnelsAlone(t *testing.T) {
	r := newRig(t, nil)
	c, site := r.newCloud(), r.serve(notACloud)
	c.answerInFront(http.StatusServiceUnavailable, isDiscovery)
	open := func(link string) (ask func() error) {
		conn, _ := r.connect(hostOf(link), "", "")
		secured := tls.Client(conn, trusting(r.authority.PEM()))
		answers := bufio.NewReader(secured)
		return func() error {
			_, _ = io.WriteString(secured, "HEAD / HTTP/1.1\r\nHost: x\r\n\r\n")
			_, err := http.ReadResponse(answers, nil)
			return err
		}
	}
	askKeystone, askSite := open(c.URL()), open(site)
	check(t, errors.Join(askKeystone(), askSite()))
	c.front.Store(nil)
	r.wantGuarded(c, c.AuthURL())
	if askKeystone() == nil {
		t.Error("the tunnel to Keystone is still open")
	}
	check(t, askSite())
}

func TestWhenAnOriginIsAskedAndWhoWaits(t *testing.T) {
	for name, test := range map[string]struct {
		verdict      verdict
		takes        time.Duration
		asked, waits int // for a connection every second, for 200 s
	}{
		"unrelated":   {unrelated, time.Millisecond, 4, 4},
		"silent":      {silent, discoveryTimeout, 4, 1},
		"slow":        {unrelated, 5 * time.Second, 4, 1},
		"unreachable": {unreachable, time.Millisecond, 200, 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked atomic.Int64
			d := newDiscovery(func([]target) (verdict, error) {
				asked.Add(1)
				time.Sleep(test.takes)
				return test.verdict, nil
			})
			waits := 0
			for range 200 {
				began := time.Now()
				check(t, d.await(t.Context(), connectTargets("site.test:443", 0)))
				if time.Since(began) > 0 {
					waits++
				}
				time.Sleep(time.Second)
			}
			if int(asked.Load()) != test.asked || waits != test.waits {
				t.Errorf("%s: asked %d times, and %d connections waited", name, asked.Load(), waits)
			}
		})
	}
}

func TestAnOriginThatTakesTheConnectionAndSaysNothingIsSilent(t *testing.T) {
	ctx, timeOut := context.WithCancel(t.Context())
	address := serveTCP(t, func(conn *net.TCPConn) {
		timeOut()
		_, _ = io.Copy(io.Discard, conn)
	})
	if got := askForKeystone(ctx, connectTargets(address, 0)); got.verdict != silent {
		t.Errorf("got %+v", got)
	}
}

func FuzzVersionDocument(f *testing.F) {
	f.Add(200, `{"version": {"id": "v3.14", "status": "stable", "media-types": [{"type": "application/vnd.openstack.identity-v3+json"}]}}`)
	f.Add(200, `{"version": {"id": "v3.0", "status": "CURRENT"}}`)
	f.Add(300, `{"versions": [{"id": "v2.0", "status": "CURRENT"}]}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		if isKeystonesVersion("", &http.Response{StatusCode: status}, []byte(body)) && (status/100 != 2 || !strings.Contains(body, "{")) {
			t.Errorf("%d %q passes for Keystone", status, body)
		}
	})
}

func TestABrief404DoesNotLastTheRun(t *testing.T) {
	r := newRig(t, nil)
	c := r.newCloud()
	c.answerInFront(http.StatusNotFound, isDiscovery)
	if r.get(c.AuthURL(), "").intercepted {
		t.Fatal("intercepted on a guess")
	}
	c.front.Store(nil)
	time.Sleep(firstPause) // sockets keep a fake clock from running
	r.wantGuarded(c, c.AuthURL())
}
