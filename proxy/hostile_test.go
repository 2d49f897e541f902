package proxy_test

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func impatient(c *config.Config) { c.Upstream.IdleTimeout, c.Limits.MaxWait = time.Second, 0 }

// speaking is an upstream that writes the given bytes, and hangs up unless told to stall.
func speaking(text string, stall bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		if _, _ = io.WriteString(conn, text); stall {
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}

func TestABrokenUpstreamGivesAClearAnswerOrAVisibleCut(t *testing.T) {
	const ok, cut = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n", 0
	for name, c := range map[string]struct {
		upstream http.HandlerFunc
		status   int
		says     string
	}{
		"hangs":               {speaking("", true), 504, "did not answer in time"},
		"hangs up":            {speaking("", false), 502, "closed the connection"},
		"is not HTTP":         {speaking("secret-token\r\n\r\n", false), 502, "not valid"},
		"has endless headers": {speaking(ok+strings.Repeat("A: b\r\n", 100_000), true), 502, "too large"},
		"has two lengths":     {speaking(ok+"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", false), 502, "not valid"},
		"switches protocols":  {speaking("HTTP/1.1 101 Switching\r\n\r\n", true), 502, "not valid"},
		"cuts a small body":   {speaking(ok+"Content-Length: 99\r\n\r\n{}", false), 502, "closed the connection"},
		"cuts a large body":   {speaking(ok+"Content-Length: 999999\r\n\r\n{}", false), cut, ""},
		"cuts a chunked body": {speaking(ok+"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", false), cut, ""},
		"stalls in a body":    {speaking(ok+"Content-Length: 999999\r\n\r\n{}", true), cut, ""},
		"lies about gzip":     {speaking(ok+"Content-Encoding: gzip\r\n\r\n{\"not\":\"gzip\"}", false), 502, "not valid"},
		"sends a gzip bomb": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"], w.Header()["Content-Encoding"] = []string{"application/json"}, []string{"gzip"}
			var member strings.Builder
			packer := gzip.NewWriter(&member)
			_, _ = io.WriteString(packer, strings.Repeat("0", 1<<20))
			_ = packer.Close()
			_, _ = io.WriteString(w, strings.Repeat(member.String(), 1000))
		}, cut, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, impatient)
			_, nova := r.mount("compute", "/v2", c.upstream)
			if got := r.get(nova+"/servers", "Accept-Encoding", "gzip"); c.status != cut {
				r.want(got, c.status, c.says)
			} else if got.err == nil {
				t.Errorf("the client saw a whole answer: %d %.100q", got.status, got.body)
			}
			r.awaitMetric(`osproxy_upstream_errors_total{service="compute"} 1`)
			if strings.Contains(r.log.String(), "secret-token") {
				t.Error("the upstream's bytes are in the log")
			}
		})
	}
}

func TestAnUpstreamThatIsDownOrUntrustedGetsNoPassword(t *testing.T) {
	var asked atomic.Int32
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	impostor.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	impostor.StartTLS()
	r := newRig(t, impatient, func(c *config.Config) { c.Upstream.AuthURL = impostor.URL })
	for range 6 {
		r.want(r.login("/v3/auth/tokens", "hunter2"), 502, "--upstream-ca")
	}
	impostor.Close()
	if r.want(r.login("/v3/auth/tokens", "hunter2"), 502, "refuses connections"); asked.Load() != 0 {
		t.Error("the impostor was sent a request")
	}
}

func TestBadRequestsGetAClearAnswer(t *testing.T) {
	r := newRig(t, impatient)
	const login = "POST /v3/auth/tokens HTTP/1.1\r\nHost: proxy\r\n"
	for request, want := range map[string]int{
		"GET " + r.cloud.URL() + "/network HTTP/1.1\r\nHost: proxy\r\n\r\n":                  400,
		"CONNECT 127.0.0.1:1 HTTP/1.1\r\nHost: proxy\r\n\r\n":                                400,
		"GET /v3 HTTP/1.0\r\n\r\n":                                                           400,
		"GET /v3 HTTP/1.1\r\nHost: a\"b\r\n\r\n":                                             400,
		login + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}":                           400,
		login + "Transfer-Encoding: gzip, chunked\r\n\r\n":                                   501,
		login + "Transfer-Encoding: chunked\r\n\r\nzz\r\n":                                   400,
		login + "Content-Length: 9999999999\r\n\r\n":                                         413,
		login + "Transfer-Encoding: chunked\r\n\r\n20000\r\n" + strings.Repeat(" ", 0x20000): 413,
		login + "Content-Length: 50\r\n\r\n{":                                                408,
		login + "Content-Length: 100000\r\n\r\n" + strings.Repeat("[", 100000):               400,
		login + "Content-Length: 2\r\nContent-Encoding: gzip\r\n\r\n{}":                      400,
	} {
		if got := r.raw(request); got.status != want {
			t.Errorf("%.90q got %d %s (%v), want %d", request, got.status, got.body, got.err, want)
		}
	}
	if r.cloud.Logins() != 0 {
		t.Error("a bad login reached Keystone")
	}
}

func TestALoginCannotBeSmuggledInABody(t *testing.T) {
	r := newRig(t)
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		writeJSON(w, "%q %q", body, req.Header["Content-Length"])
	})
	r.want(r.raw("POST "+nova+"/x HTTP/1.1\r\nHost: proxy\r\nContent-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nPOST\r\n0\r\n\r\n"), 200, `"POST" []`)
}

func TestStalledClientsAreLetGo(t *testing.T) {
	r := newRig(t, impatient)
	cuts := make(chan error, 2)
	_, swift := r.mount("object-store", "/v1", func(w http.ResponseWriter, req *http.Request) {
		_, err := io.Copy(io.Discard, req.Body)
		for chunk := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(chunk)
		}
		cuts <- err
	})
	r.dial("GET " + swift + "/never-read HTTP/1.1\r\nHost: proxy\r\n\r\n")
	if got := r.raw("PUT " + swift + "/never-finished HTTP/1.1\r\nHost: proxy\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"); got.status != 408 && got.status != 504 {
		t.Errorf("got %d %s", got.status, got.body)
	}
	if first, second := <-cuts, <-cuts; !errors.Is(errors.Join(first, second), io.ErrUnexpectedEOF) {
		t.Errorf("the upstream did not see the upload cut: %v, %v", first, second)
	}
	r.awaitMetric("osproxy_requests_in_flight 0")
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	r := newRig(t)
	_, swift := r.mount("object-store", "/v1", func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for lines := bufio.NewScanner(req.Body); lines.Scan(); {
			_, _ = io.WriteString(w, lines.Text()+"\n")
			w.(http.Flusher).Flush()
		}
	})
	conn := r.dial("PUT " + swift + "/c?extract-archive=tar HTTP/1.1\r\nHost: proxy\r\nContent-Length: 99999\r\n\r\none\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer resp.Body.Close()
	defer conn.Close()
	echoes := bufio.NewScanner(resp.Body)
	for _, want := range []string{"one", "two", "two"} {
		if echoes.Scan(); echoes.Text() != want {
			t.Fatalf("got %q, want %q", echoes.Text(), want)
		}
		_, err = io.WriteString(conn, "two\n")
		must(t, err)
	}
}

func TestTheUpstreamDecidesWhetherABodyIsSent(t *testing.T) {
	r := newRig(t)
	_, swift := r.mount("object-store", "/v1", func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "forbidden") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(req.Body)
		_, _ = w.Write(body)
	})
	r.want(r.do(http.MethodPut, swift+"/o", "wanted", "Expect", "100-continue"), 200, "wanted")
	r.want(r.send(r.request(http.MethodPut, swift+"/forbidden", iotest.ErrReader(errors.New("the body was read")), "Expect", "100-continue")), 403)
}

func TestAWriteNeverMeetsAConnectionThatTheUpstreamHasClosed(t *testing.T) {
	r := newRig(t, impatient)
	closed := make(chan bool, 1)
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, req *http.Request) {
		speaking("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", false)(w, req)
		closed <- true
	})
	for _, method := range []string{"POST", "POST", "GET", "GET", "DELETE"} {
		r.want(r.do(method, nova+"/servers", ""), 200)
		<-closed
	}
}

func TestADamagedStoreStopsOnlyNewPasswords(t *testing.T) {
	r := newRig(t)
	_, nova := r.mount("compute", "/v2", func(http.ResponseWriter, *http.Request) {})
	must(t, filepath.WalkDir(r.config.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, "accounts") {
			return err
		}
		return os.WriteFile(path, nil, 0o600)
	}))
	r.want(r.login("/v3/auth/tokens", "stale"), 503, "store")
	r.want(r.login("/v3/auth/tokens", "hunter2"), 201)
	r.want(r.get(nova+"/servers"), 200)
	if r.cloud.Failures(r.bob) != 0 || !strings.Contains(r.log.String(), r.config.StateDir) {
		t.Errorf("the damaged file is not named in %s", r.log)
	}
}

func TestNoSecretOrMadeUpNameIsKept(t *testing.T) {
	r := newRig(t)
	r.cloud.AddUser(fakecloud.User{Name: "eve", Password: "unused"})
	_, swift := r.mount("object-store", "/v1", func(http.ResponseWriter, *http.Request) {})
	r.get(swift + "/o?temp_url_sig=planted")
	r.get("/v2.0/tokens/planted/endpoints")
	r.get("/v2.0/%74okens/planted")
	r.do("PLANTED-METHOD", swift, "")
	r.do(http.MethodPost, "/v3/auth/tokens", `{"auth":{"identity":"planted"}}`)
	for range 2 {
		r.login("/v3/auth/tokens", "planted")
		r.do(http.MethodPost, "/v3/auth/tokens", loginBody("made-up\nlevel=ERROR", "planted"))
	}
	r.awaitMetric("osproxy_accounts_at_risk 2")
	r.server.Close()
	kept := r.log.String() + r.metrics()
	must(t, filepath.WalkDir(r.config.StateDir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		kept += string(text)
		return err
	}))
	for _, secret := range []string{"planted", "hunter2", r.token, "\nlevel=ERROR"} {
		if strings.Contains(kept, secret) {
			t.Errorf("%q is in %s", secret, kept)
		}
	}
	if strings.Contains(r.metrics(), "made-up") || strings.Contains(r.metrics(), "PLANTED") {
		t.Error("a client made a series")
	}
}
