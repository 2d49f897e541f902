package transport

import (
	"bufio"
	"cmp"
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
	if _, err := dialVia(t.Context(), target, via, nil); err == nil || !Explain(Unsent(err)).Final || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "wrong") {
		t.Errorf("got %v", err)
	}
}

func TestProxyVariablesMeanWhatTheyMeanToTheClient(t *testing.T) {
	const golang, curl, wget, python = "Go-http-client/1.1", "curl/7.88.1", "Wget/1.21.3", ""
	for _, test := range []struct {
		variables, target string
		want              map[string]string // the proxy's host, by User-Agent
	}{
		{"HTTPS_PROXY=upper https_proxy=lower", "https://a.test", map[string]string{golang: "upper", curl: "lower", wget: "lower", python: "lower"}},
		{"ALL_PROXY=socks5://all", "https://a.test", map[string]string{golang: "", curl: "all", wget: "", python: "all"}},
		{"HTTP_PROXY=upper", "http://a.test", map[string]string{"Terraform/1.9 gophercloud/v2": "upper", curl: "", wget: "", "python-requests/2": "upper"}},
		{"https_proxy=p no_proxy=.a.test", "https://a.test", map[string]string{golang: "p", curl: "", wget: "p", python: ""}},
		{"https_proxy=p no_proxy=a.test NO_PROXY=b.test", "https://a.test", map[string]string{golang: "p", curl: "", python: ""}},
		{"https_proxy=p", "https://127.0.0.1", map[string]string{golang: "", curl: ""}},
	} {
		t.Run(test.variables, func(t *testing.T) {
			for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY") {
				t.Setenv(name, "")
				t.Setenv(strings.ToLower(name), "")
			}
			for pair := range strings.FieldsSeq(test.variables) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			target, _ := url.Parse(test.target)
			for agent, want := range test.want {
				via, err := VariablesOf(agent).proxyFor(target)
				if got := cmp.Or(via, &url.URL{}).Host; got != want || err != nil {
					t.Errorf("%q: got %q, %v; want %q", agent, got, err, want)
				}
			}
		})
	}
}
