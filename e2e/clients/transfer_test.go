//go:build e2e

package clients_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/osproxy/osproxy/e2e/harness"
)

// upload streams content with no stated length, once the server has asked for it.
func upload(t *testing.T, client harness.Client, url, token, content string, want int) {
	t.Helper()
	var continued atomic.Bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { continued.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, io.NopCloser(strings.NewReader(content)))
	harness.Check(t, err)
	request.Header = http.Header{"X-Auth-Token": {token}, "Expect": {"100-continue"}, "Content-Type": {"application/octet-stream"}}
	response, err := client.HTTPClient(t).Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != want || !continued.Load() {
		t.Fatalf("status %d, want %d; 100 Continue seen: %t", response.StatusCode, want, continued.Load())
	}
}

func expectDownloads(t *testing.T, client harness.Client, url, token, content string) {
	t.Helper()
	whole := client.Do(t, http.MethodGet, url, "", "X-Auth-Token", token, "Accept-Encoding", "gzip").Expect(t, http.StatusOK)
	if whole.Body != content || whole.Header.Get("Content-Length") != strconv.Itoa(len(content)) {
		t.Errorf("got %d other bytes, want the %d uploaded: %v", len(whole.Body), len(content), whole.Header)
	}
	part := client.Do(t, http.MethodGet, url, "", "X-Auth-Token", token, "Range", "bytes=1000-1999").Expect(t, http.StatusPartialContent)
	if part.Body != content[1000:2000] || part.Header.Get("Content-Range") != "bytes 1000-1999/"+strconv.Itoa(len(content)) {
		t.Errorf("the range has %d other bytes: %v", len(part.Body), part.Header)
	}
}

func TestSwiftTransfers(t *testing.T) {
	_, _, client := start(t)
	box, content := newContainer(t, client), noise(24<<20)
	upload(t, client, box.url("large"), box.swift.Token(), content, http.StatusCreated)
	expectDownloads(t, client, box.url("large"), box.swift.Token(), content)

	head := box.do(t, http.MethodHead, "large", "").Expect(t, http.StatusOK)
	if got := head.Header.Get("Content-Length"); got != strconv.Itoa(len(content)) {
		t.Errorf("HEAD gives the length %q, want %d", got, len(content))
	}
	box.do(t, http.MethodGet, "large", "", "If-None-Match", head.Header.Get("Etag")).Expect(t, http.StatusNotModified)
}

func TestGlanceTransfers(t *testing.T) {
	_, _, client := start(t)
	glance, content := client.Service(t, openstack.NewImageV2), noise(24<<20)
	image, err := images.Create(t.Context(), glance, images.CreateOpts{Name: "large", DiskFormat: "raw", ContainerFormat: "bare"}).Extract()
	harness.Check(t, err)
	defer images.Delete(t.Context(), glance, image.ID)
	url := glance.ServiceURL("images", image.ID, "file")
	upload(t, client, url, glance.Token(), content, http.StatusNoContent)
	expectDownloads(t, client, url, glance.Token(), content)
}

func compress(t *testing.T, text string) string {
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	if _, err := io.WriteString(writer, text); err != nil || writer.Close() != nil {
		t.Errorf("cannot compress: %v", err)
	}
	return packed.String()
}

func TestObjectsThatLookLikeAnswersStayAsTheyAre(t *testing.T) {
	lab, _, client := start(t)
	box := newContainer(t, client)
	document := `{"links": [{"rel": "next", "href": "https://` + lab.Address(harness.Swift) + `/v1/next"}]}`
	for encoding, content := range map[string]string{"identity": document, "gzip": compress(t, document)} {
		box.do(t, http.MethodPut, encoding, content, "Content-Type", "application/json", "Content-Encoding", encoding).Expect(t, http.StatusCreated)
		for _, accepted := range []string{"identity", "gzip"} {
			got := box.do(t, http.MethodGet, encoding, "", "Accept-Encoding", accepted).Expect(t, http.StatusOK)
			if got.Body != content || got.Header.Get("Content-Encoding") != encoding {
				t.Errorf("stored as %s, accepting %s: got %q, %v", encoding, accepted, got.Body, got.Header)
			}
		}
	}
}
