package proxy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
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
	if keystone, _ := url.Parse(r.cloud.AuthURL()); !r.proxy.Table().Lists(keystone.Scheme, keystone.Host) || r.proxy.Table().Lists("http", host) {
		t.Error("the proxy must claim Keystone's origin, and none that no catalog lists")
	}
}
