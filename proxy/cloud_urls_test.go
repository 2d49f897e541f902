package proxy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/urls"
)

func TestKeptURLsReachTheCloudAsWritten(t *testing.T) {
	r := newRig(t)
	var seen *http.Request
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		seen = req
		writeJSON(w, `{"links":[{"href":"http://%s/v2/next"}]}`, req.Host)
	}))
	defer service.Close()
	r.keepURLs = true
	r.start()

	host := strings.TrimPrefix(service.URL, "http://")
	got := r.raw(fmt.Sprintf("GET %s/v2//a%%2Fb?x=%%20 HTTP/1.1\r\nHost: %s\r\nAccept-Encoding: br\r\nProxy-Authorization: secret\r\n\r\n", service.URL, host))
	r.want(got, http.StatusOK, service.URL+"/v2/next")
	if seen.RequestURI != "/v2//a%2Fb?x=%20" || seen.Host != host || len(seen.Header) != 1 || seen.Header.Get("Accept-Encoding") != "br" {
		t.Errorf("the service got %s %s %v", seen.Host, seen.RequestURI, seen.Header)
	}
	routes := func(link string) bool {
		u, _ := url.Parse(link)
		origin, _ := urls.OriginOf(u)
		return r.proxy.Table().Routes(origin)
	}
	if !routes(r.cloud.AuthURL()) || routes(service.URL) {
		t.Error("the proxy must claim Keystone's origin, and none that no catalog lists")
	}
}
