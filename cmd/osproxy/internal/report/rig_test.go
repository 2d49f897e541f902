package report

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy"
	"github.com/osproxy/osproxy/proxy/request"
)

// screen is written to by one goroutine, and read by another.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// take returns what was written since the last take.
func (s *screen) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.text.Reset()
	return s.text.String()
}

// rig plays the proxy's part in a run.
type rig struct {
	*testing.T
	*Run
	stderr *screen
	file   string
}

// newRig takes the value of --report. A file goes into a folder of its own.
func newRig(t *testing.T, report string, edits ...func(*Options)) *rig {
	t.Helper()
	r := &rig{T: t, stderr: new(screen), file: report}
	if filepath.Ext(report) != "" {
		r.file = filepath.Join(t.TempDir(), report)
	}
	options := Options{Report: r.file, Command: []string{"/usr/bin/tofu", "-var=password=hunter2"}, Stderr: r.stderr, Limits: config.Default().Limits}
	for _, edit := range edits {
		edit(&options)
	}
	run, err := Start(options)
	must(t, err)
	t.Cleanup(run.Close)
	r.Run = run
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exchange is a request and its answer. By default it is a read of Neutron that succeeds at once.
type exchange struct {
	service, host, method, path string
	status                      int
	header                      http.Header
	body, waitFor               string
	wait, inCloud               time.Duration
	edit                        func(*proxy.Finished)
}

func routeTo(service, host, path string) catalog.Route {
	return catalog.Route{Site: &catalog.Site{Authority: host}, Path: path, Clean: path, Endpoint: &catalog.Endpoint{Type: service}}
}

func (r *rig) play(exchanges ...exchange) {
	r.Helper()
	for _, e := range exchanges {
		d := &request.Description{
			Arrived: time.Now(), Method: cmp.Or(e.method, http.MethodGet), Trace: new(request.Trace),
			Path: e.path, Route: routeTo(cmp.Or(e.service, "network"), cmp.Or(e.host, "cloud.example"), e.path),
		}
		r.Started(d.Trace)
		if e.wait > 0 {
			d.Trace.BeginWait(cmp.Or(e.waitFor, "rate"))
			time.Sleep(e.wait)
			d.Trace.EndWait()
		}
		sent := time.Now()
		time.Sleep(e.inCloud)
		d.Trace.InCloud.AddSince(sent)

		resp := &http.Response{StatusCode: cmp.Or(e.status, 200), Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(e.body))}
		maps.Copy(resp.Header, e.header)
		r.Answered(d, resp)
		if relayed, _ := io.ReadAll(resp.Body); string(relayed) != e.body {
			r.Errorf("the client got %.100q", relayed)
		}
		f := proxy.Finished{Description: d, Request: &http.Request{URL: new(url.URL)}, Status: resp.StatusCode, Header: resp.Header}
		if e.wait > 0 {
			d.Trace.Rule.Store(new(config.DefaultRule))
		}
		if e.edit != nil {
			e.edit(&f)
		}
		r.Finished(f)
	}
}

// finish returns the report's file, or else what was printed.
func (r *rig) finish() string {
	r.Helper()
	must(r.T, r.Finish())
	if filepath.Ext(r.file) == "" {
		return r.stderr.take()
	}
	content, err := os.ReadFile(r.file)
	must(r.T, err)
	return string(content)
}

func (r *rig) finishJSON() (report Report) {
	r.Helper()
	must(r.T, json.Unmarshal([]byte(r.finish()), &report))
	return report
}

func wantTexts(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in:\n%.6000s", text, got)
		}
	}
}
