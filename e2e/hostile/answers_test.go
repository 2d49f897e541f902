//go:build e2e

package hostile_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

const hugeAnswer = 100_000_000

// answering serves JSON for as long as the proxy reads it.
func answering(coding string, body func(r *http.Request) io.Reader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if coding != "" {
			w.Header().Set("Content-Encoding", coding)
		}
		_, _ = io.Copy(w, body(r))
	}
}

// bomb is 10 MB that inflate to 10 GiB.
func bomb(t *testing.T) http.HandlerFunc {
	t.Helper()
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, err := io.CopyN(packer, rig.Endless("0"), rig.MiB)
	harness.Check(t, errors.Join(err, packer.Close()))
	return answering("gzip", func(*http.Request) io.Reader {
		return io.LimitReader(rig.Endless(member.String()), int64(member.Len())*10<<10)
	})
}

func TestAGzipBombIsCut(t *testing.T) {
	s := newStage(t)
	nova := s.mount(t, "compute", bomb(t))
	s.run(t, flat, func() {
		crowd(t, 4, 4, func(i int) error {
			if got := s.clients[i%2].Do(s.request(t, http.MethodGet, nova+"/servers", nil, "Accept-Encoding", "gzip")); got.Status != 0 {
				return fmt.Errorf("got a whole answer: %d, with %d bytes", got.Status, len(got.Body))
			}
			return nil
		})
		harness.Eventually(t, "each to count as the cloud's fault", func() bool { return s.Metric(t, "osproxy_upstream_errors_total") == 4 })
	})
}

func TestHugeJSONStreamsThroughUnchanged(t *testing.T) {
	s := newStage(t)
	shapes := map[string][2]string{
		"deep-arrays": {`{"servers":`, `[`}, "deep-links": {`{"links":`, `{"links":`},
		"one-key": {`{"`, `k`}, "one-link": {`{"next":"https://`, `h`}, "escapes": {`{"next":"`, `\\`},
	}
	document := func(name string) io.Reader {
		return io.LimitReader(io.MultiReader(strings.NewReader(shapes[name][0]), rig.Endless(shapes[name][1])), hugeAnswer)
	}
	nova := s.mount(t, "compute", answering("", func(r *http.Request) io.Reader { return document(r.URL.RawQuery) }))
	s.run(t, flat, func() {
		turn := 0
		for name := range shapes {
			turn++
			harness.Check(t, download(s.clients[turn%2], s.request(t, http.MethodGet, nova+"/servers?"+name, nil), document(name)))
		}
	})
}

func TestAnEndlessListEndsWhenItsClientLeaves(t *testing.T) {
	s := newStage(t)
	list := func(base string) io.Reader {
		return io.MultiReader(strings.NewReader(`{"servers":[`), rig.Endless(`{"links":[{"rel":"self","href":"`+base+`/servers/1"}]},`))
	}
	ended := make(chan struct{}, len(s.clients))
	nova := s.mount(t, "compute", func(w http.ResponseWriter, r *http.Request) {
		answering("", func(r *http.Request) io.Reader { return list("https://" + r.Host + "/v1") })(w, r)
		ended <- struct{}{}
	})
	s.run(t, flat, func() {
		want, _ := rig.Checksum(io.LimitReader(list(nova), hugeAnswer))
		for _, client := range s.clients {
			response, err := client.Open(s.request(t, http.MethodGet, nova+"/servers", nil))
			harness.Check(t, err)
			if got, err := rig.Checksum(io.LimitReader(response.Body, hugeAnswer)); got != want {
				t.Errorf("%s: got %s (%v), want %s", client.Name, got, err, want)
			}
			s.awaitBystander(t) // meanwhile the cloud has more to send, and the client reads none of it
			harness.Check(t, response.Body.Close())
		}
		harness.Eventually(t, "the proxy to hang up on the cloud", func() bool { return len(ended) == cap(ended) })
	})
}

// An answer that may contain a token is the one kind that the proxy reads whole.
func TestAHugeTokenIsABadGateway(t *testing.T) {
	s := newStage(t)
	endless := answering("", func(*http.Request) io.Reader { return rig.Endless("[") })
	keystones := []string{s.mount(t, "identity", endless), s.mount(t, "identity", bomb(t))}
	s.run(t, 128, func() {
		crowd(t, 4*len(keystones), 1, func(i int) error {
			url := strings.TrimSuffix(keystones[i%len(keystones)], "/v1") + "/v3/auth/tokens"
			if got := s.clients[i/4].Do(s.request(t, http.MethodGet, url, nil)); got.Status != http.StatusBadGateway || !strings.Contains(got.Body, "too large") {
				return fmt.Errorf("got %d %s", got.Status, got.Body)
			}
			return nil
		})
	})
}

// download checks an answer against what it should be, and keeps neither.
func download(client rig.Client, request *http.Request, expected io.Reader) error {
	response, err := client.Open(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	want, _ := rig.Checksum(expected)
	if got, err := rig.Checksum(response.Body); got != want || err != nil {
		return errors.Join(fmt.Errorf("%s on %s: got %s with %s, want %s", request.URL, client.Name, response.Status, got, want), err)
	}
	return nil
}

// net/http logs the start of one, which may be a token.
func TestASurplusAnswerIsNotLogged(t *testing.T) {
	s := newStage(t)
	hungUp := make(chan struct{}, 1)
	nova := s.mount(t, "compute", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 201 Created\r\nX-Subject-Token: planted\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
		hungUp <- struct{}{}
	})
	s.run(t, flat, func() {
		s.clients[0].Do(s.request(t, http.MethodGet, nova+"/servers", nil)).Expect(t, http.StatusNoContent)
		harness.Eventually(t, "the proxy to hang up on the cloud", func() bool { return len(hungUp) == 1 })
		if strings.Contains(s.Stderr(t), "planted") {
			t.Error("the token is in the log")
		}
	})
}
