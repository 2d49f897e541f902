package transport

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

func newTransport(t *testing.T, settings *tls.Config) *Transport {
	transport := New(Options{TLS: settings, IdleTimeout: time.Minute})
	t.Cleanup(transport.Close)
	return transport
}

func get(t *testing.T, transport *Transport, target string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func TestAnIdleConnections408IsNoAnswer(t *testing.T) {
	var requests atomic.Int32
	idle, timedOut := make(chan struct{}), make(chan struct{})
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 1 {
			_, _ = io.WriteString(w, "second")
			return
		}
		conn, in, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfirst")
		<-idle
		_, _ = io.WriteString(conn, "HTTP/1.1 408 Request Time-out\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
		close(timedOut)
		_, _ = http.ReadRequest(bufio.NewReader(in))
	}))
	defer cloud.Close()
	transport := newTransport(t, &tls.Config{})
	first := get(t, transport, cloud.URL)
	close(idle)
	<-timedOut
	if second := get(t, transport, cloud.URL); first != "200 first" || second != "200 second" {
		t.Errorf("got %q and %q", first, second)
	}
}

// A resumed session would go on showing a client certificate that has been replaced.
func TestNoTLSSessionIsResumed(t *testing.T) {
	cloud := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = fmt.Fprint(w, "resumed: ", r.TLS.DidResume)
	}))
	defer cloud.Close()
	transport := newTransport(t, cloud.Client().Transport.(*http.Transport).TLSClientConfig)
	for range 2 {
		if got := get(t, transport, cloud.URL); got != "200 resumed: false" {
			t.Error(got)
		}
	}
}

func TestPlainHTTPIsForwardedByAnOutboundProxy(t *testing.T) {
	outbound := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, r.Method, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	defer outbound.Close()
	via, _ := url.Parse(outbound.URL)
	via.User = url.UserPassword("a", "secret")
	transport := newTransport(t, &tls.Config{})
	transport.proxyFor = http.ProxyURL(via)
	const target = "http://cloud.test:5000/v3//a%2Fb?x=1"
	if got, want := get(t, transport, target), "200 GET "+target+" Basic YTpzZWNyZXQ=\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
