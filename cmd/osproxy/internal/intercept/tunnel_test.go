package intercept

import (
	"bufio"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

func TestATunnelPassesOnEarlyBytesAndAHalfClose(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover = false })
	conn, _ := r.connect(serveTCP(t, func(conn *net.TCPConn) {
		request, _ := io.ReadAll(conn)
		_, _ = conn.Write(request)
	}), "", "early")
	check(t, conn.CloseWrite())
	if got, err := io.ReadAll(conn); err != nil || string(got) != "early" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServerMaySpeakFirstAndGetsNoHTTP(t *testing.T) {
	r := newRig(t, nil)
	var connections atomic.Int64
	conn, _ := r.connect(serveTCP(t, func(conn *net.TCPConn) {
		connections.Add(1)
		_, _ = io.WriteString(conn, "SSH-2.0\n")
		_, _ = io.Copy(io.Discard, conn)
	}), "", "")
	if got, err := bufio.NewReader(conn).ReadString('\n'); got != "SSH-2.0\n" || connections.Load() != 2 {
		t.Errorf("got %q, %v, after %d connections", got, err, connections.Load())
	}
}

func TestAResetStaysAReset(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Discover = false })
	conn, _ := r.connect(serveTCP(t, func(conn *net.TCPConn) {
		_, _ = conn.Read(make([]byte, 1))
		_, _ = io.WriteString(conn, "the first half")
		_ = conn.SetLinger(0)
	}), "", "?")
	if got, err := io.ReadAll(conn); err == nil {
		t.Errorf("%q looks whole", got)
	}
}

func TestAFailureOfPlainHTTPIsNoAnswer(t *testing.T) {
	r := newRig(t, nil)
	closed, err := freeport.Reserve()
	check(t, err)
	defer closed.Close()
	answering := func(text string) string {
		return serveTCP(t, func(conn *net.TCPConn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, text)
		})
	}
	for name, address := range map[string]string{
		"nobody listens": closed.Address,
		"no answer":      answering(""),
		"a cut length":   answering("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
		"cut chunks":     answering("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"),
	} {
		response, err := r.client.Get("http://" + address + "/file")
		if err == nil {
			_, err = io.ReadAll(response.Body)
		}
		if err == nil {
			t.Errorf("%s: the client got a whole answer, with status %d", name, response.StatusCode)
		}
	}
	if _, status := r.connect(closed.Address, "", ""); status != http.StatusBadGateway || !strings.Contains(r.warned(), closed.Address+" refuses connections") {
		t.Errorf("got %d, and the warnings %q", status, r.warned())
	}
}

// useCompanyProxy makes every host but loopback the business of a proxy that only answers status. It counts its requests.
func useCompanyProxy(t *testing.T, status int) *atomic.Int64 {
	var requests atomic.Int64
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(status)
	}))
	t.Cleanup(company.Close)
	for name, value := range map[string]string{"https_proxy": company.URL, "http_proxy": company.URL, "no_proxy": ""} {
		t.Setenv(name, strings.Replace(value, "//", "//staff:stale@", 1))
		t.Setenv(strings.ToUpper(name), os.Getenv(name))
	}
	return &requests
}

func TestARefusalByTheUsersProxyIsFinal(t *testing.T) {
	requests, r := useCompanyProxy(t, http.StatusProxyAuthRequired), newRig(t, nil)
	r.add(Cloud{AuthURL: "https://cloud.test/v3"})
	for name, test := range map[string]struct {
		send func() int
		want int
	}{
		"a tunnel":            {func() int { _, status := r.connect("site.test:443", "", ""); return status }, http.StatusProxyAuthRequired},
		"plain HTTP":          {func() int { return r.get("http://site.test/", "").status }, http.StatusProxyAuthRequired},
		"a read":              {func() int { return r.get("https://cloud.test/v3", "").status }, http.StatusBadGateway},
		"a read with a token": {func() int { return r.get("https://cloud.test/v3/users", rand.Text()).status }, http.StatusBadGateway},
		"a login":             {func() int { return r.login("https://cloud.test/v3", "right").status }, http.StatusBadGateway},
	} {
		for range 2 {
			requests.Store(0)
			if status := test.send(); status != test.want || requests.Load() != 1 {
				t.Errorf("%s: status %d, and the proxy got its password %d times", name, status, requests.Load())
			}
		}
	}
}

func TestEachClientGetsTheProxyThatItWouldHaveUsed(t *testing.T) {
	useCompanyProxy(t, http.StatusForbidden)
	lowerCase := os.Getenv("https_proxy")
	useCompanyProxy(t, http.StatusTeapot)
	t.Setenv("https_proxy", lowerCase)
	r := newRig(t, nil)
	for userAgent, want := range map[string]int{"curl/8": http.StatusForbidden, "Go-http-client/1.1": http.StatusTeapot} {
		if _, status := r.connect("site.test:443", userAgent, ""); status != want {
			t.Errorf("%s: got %d", userAgent, status)
		}
	}
}

func TestDiscoveryGivesNoPasswordToAnUnverifiedProxy(t *testing.T) {
	useCompanyProxy(t, http.StatusForbidden)
	r := newRig(t, nil)
	impostor := r.serve(func(http.ResponseWriter, *http.Request) { t.Error("it got the password") })
	t.Setenv("https_proxy", strings.Replace(impostor, "//", "//staff:secret@", 1))
	if _, status := r.connect("site.test:443", "curl/8", ""); status != http.StatusBadGateway {
		t.Errorf("got %d", status)
	}
}
