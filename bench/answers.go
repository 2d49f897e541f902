//go:build bench && linux

package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// document is something to ask for.
type document struct {
	path, token string
	gzipped     bool
}

// user is a token, and its user's name. check.lua makes the same ones.
func user(number int) string { return "user" + strconv.Itoa(number) }

// client completes a transport. Like Terraform's, it never resumes a TLS session.
func (b *bench) client(transport *http.Transport) *http.Client {
	transport.TLSClientConfig = &tls.Config{RootCAs: b.cloud.roots}
	transport.DisableCompression, transport.MaxIdleConnsPerHost = true, 100
	return &http.Client{Transport: transport}
}

// clientOf is a client whose requests reach p.
func (b *bench) clientOf(p *proxy, transport *http.Transport) *http.Client {
	if p.via != nil {
		transport.Proxy = http.ProxyURL(p.via)
	}
	return b.client(transport)
}

func (b *bench) request(method, url, token string, body io.Reader) *http.Request {
	request, err := http.NewRequestWithContext(b.ctx, method, url, body)
	if err != nil {
		panic(err) // every URL is made here
	}
	if token != "" {
		request.Header.Set("X-Auth-Token", token)
	}
	if strings.HasSuffix(url, "/auth/tokens") && method == http.MethodGet {
		request.Header.Set("X-Subject-Token", token)
	}
	return request
}

// exchange copies the answer, which must have the given status, to sink.
func exchange(client *http.Client, request *http.Request, status int, sink io.Writer) (int64, error) {
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		body, _ := io.ReadAll(response.Body)
		return 0, fmt.Errorf("status %d: %.300s", response.StatusCode, body)
	}
	return io.Copy(sink, response.Body)
}

func (b *bench) fetch(client *http.Client, url string, doc document) ([]byte, error) {
	var body bytes.Buffer
	err := b.fetchInto(&body, client, url, doc)
	return body.Bytes(), err
}

func (b *bench) fetchInto(body *bytes.Buffer, client *http.Client, url string, doc document) error {
	request := b.request(http.MethodGet, url, doc.token, nil)
	if doc.gzipped {
		request.Header.Set("Accept-Encoding", "gzip")
	}
	_, err := exchange(client, request, http.StatusOK, body)
	return err
}

// answer is what a proxy must send for a document.
type answer struct {
	// plain is the cloud's own answer; for osproxy, with each link replaced as text.
	plain []byte
	// sent is a first answer, which was found to be right. One that equals it needs no unpacking.
	sent []byte
}

func (b *bench) expect(p *proxy, doc document) (*answer, error) {
	original, err := b.fetch(b.client(&http.Transport{DisableKeepAlives: true}), b.cloud.URL+doc.path, doc)
	if err != nil {
		return nil, err
	}
	want := &answer{plain: unpacked(original)}
	if p.route != "" {
		links := strings.NewReplacer(b.cloud.URL+"/swift", p.origin+"/swift", b.cloud.URL+"/identity", p.origin, b.cloud.URL, p.origin+p.route)
		want.plain = []byte(links.Replace(string(want.plain)))
	}
	sent, err := b.fetch(b.clientOf(p, &http.Transport{DisableKeepAlives: true}), p.url(doc.path), doc)
	if err != nil {
		return nil, err
	}
	err = want.check(sent)
	want.sent = sent
	return want, err
}

func (a *answer) check(got []byte) error {
	if a.sent != nil && bytes.Equal(got, a.sent) {
		return nil
	}
	if got = unpacked(got); bytes.Equal(got, a.plain) {
		return nil
	}
	at := 0
	for at < min(len(got), len(a.plain)) && got[at] == a.plain[at] {
		at++
	}
	return fmt.Errorf("from byte %d the answer is %.120q, not %.120q", at, got[at:], a.plain[at:])
}

// unpacked returns body as it is unless it is sound gzip.
func unpacked(body []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return body
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		return body
	}
	return plain
}
