package proxy_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestAUsersOpenAnswersAreBounded(t *testing.T) {
	r := newRig(t, limited(600_000, 0))
	r.cloud.AddUser(fakecloud.User{Name: "alice", Password: "hers"})
	_, nova := r.mount("compute", "/v2", func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "small") {
			writeJSON(w, "{}")
			return
		}
		writeJSON(w, "[%s", strings.Repeat(" ", 5000))
		if w.(http.Flusher).Flush(); strings.HasSuffix(req.URL.Path, "endless") {
			_, _ = io.Copy(io.Discard, req.Body)
			<-req.Context().Done()
		}
	})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	openUntilRefused := func(method string) (open int) {
		for ; open < 1000; open++ {
			resp, err := r.server.Client().Do(r.request(method, nova+"/endless", nil).WithContext(ctx))
			if err != nil || resp.StatusCode != http.StatusOK {
				r.want(read(resp, err), 429, "Too many downloads")
				break
			}
		}
		return open
	}
	if open := openUntilRefused(http.MethodGet); open < 100 || open > 128 {
		t.Fatalf("%d reads are open, and Terraform may have 100", open)
	}
	r.want(r.get(nova+"/small"), 200)
	r.want(r.do(http.MethodPost, nova+"/large", ""), 200)
	if open := openUntilRefused(http.MethodPost); open == 0 || open > 32 {
		t.Fatalf("%d writes are open", open)
	}
	alice := r.want(r.do(http.MethodPost, "/v3/auth/tokens", loginBody("alice", "hers")), 201).header.Get("X-Subject-Token")
	r.want(r.get(nova+"/large", "X-Auth-Token", alice), 200)

	hangUp()
	r.awaitMetric("osproxy_requests_in_flight 0")
	r.want(r.get(nova+"/large"), 200)
	r.want(r.do(http.MethodPost, nova+"/large", ""), 200)
}
