package transport

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestAnOutboundProxyIsAskedForATunnel(t *testing.T) {
	outbound := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic YTpzZWNyZXQ=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, in, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		line, _ := in.ReadString('\n')
		_, _ = io.WriteString(conn, r.RequestURI+" "+line)
	}))
	defer outbound.Close()
	target := &url.URL{Scheme: "https", Host: "cloud.test"}
	via, _ := url.Parse(outbound.URL)

	via.User = url.UserPassword("a", "secret")
	stream, err := dialVia(t.Context(), target, via, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	_, _ = io.WriteString(stream, "hello\n")
	if echo, _ := bufio.NewReader(stream).ReadString('\n'); echo != "cloud.test:443 hello\n" {
		t.Errorf("the tunnel gave %q", echo)
	}

	via.User = url.UserPassword("a", "wrong")
	if _, err := dialVia(t.Context(), target, via, nil); err == nil || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "wrong") {
		t.Errorf("got %v", err)
	}
}
