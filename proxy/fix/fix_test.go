package fix_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/fix"
	"github.com/osproxy/osproxy/proxy/request"
)

// bench is one process's fixes.
type bench struct {
	*fix.Set
	registry *prometheus.Registry
	log      *bytes.Buffer
}

func newBench(stateDir string, st store.Store, fixes ...config.Fix) bench {
	registry, log := prometheus.NewRegistry(), new(bytes.Buffer)
	cfg := &config.Config{StateDir: stateDir, Fixes: fixes}
	return bench{fix.New(cfg, st, metrics.New(registry), slog.New(slog.NewTextHandler(log, nil))), registry, log}
}

func (b bench) counted(t *testing.T) (total int) {
	t.Helper()
	families, err := b.registry.Gather()
	must(t, err)
	for _, family := range families {
		if family.GetName() == "osproxy_fixes_total" {
			for _, series := range family.GetMetric() {
				total += int(series.GetCounter().GetValue())
			}
		}
	}
	return total
}

// through returns what a client reads when the cloud answers 200 with body.
func (b bench) through(t *testing.T, call testCall, body string) string {
	t.Helper()
	answer, err := b.Do(call, func() (*http.Response, error) { return reply(200, body), nil })
	must(t, err)
	got := drain(t, answer)
	if answer.ContentLength != int64(len(got)) {
		t.Errorf("%d bytes were announced and %d sent", answer.ContentLength, len(got))
	}
	return got
}

// testCall is what the stages before the fixes would know of a request.
type testCall struct {
	Request                    *http.Request
	Service, UserID, ProjectID string
	// Body is nil for one that is too long to keep.
	Body  []byte
	Sleep fix.Sleep
}

func newCall(service, method, path string) testCall {
	req := httptest.NewRequest(method, "https://cloud.test"+path, nil)
	req.URL.Opaque = req.URL.Path // as the proxy sets it, which hides the host from String
	return testCall{
		Request: req, Service: service, UserID: "alice", ProjectID: "demo", Body: []byte{},
		Sleep: func(_ context.Context, pause time.Duration) error {
			time.Sleep(pause)
			return nil
		},
	}
}

type cloud func() (*http.Response, error)

func (c cloud) RoundTrip(*http.Request) (*http.Response, error) { return c() }

// Do sends a call through the fixes.
func (b bench) Do(call testCall, next cloud) (*http.Response, error) {
	req := call.Request.WithContext(request.NewContext(call.Request.Context(), &request.Description{
		Deadline: time.Now().Add(25 * time.Second),
		Method:   call.Request.Method,
		Route:    catalog.Route{Clean: call.Request.URL.Path, Endpoint: &catalog.Endpoint{Type: call.Service}},
		Identity: &keystone.Identity{User: keystone.Entity{ID: call.UserID}, Project: keystone.Entity{ID: call.ProjectID}},
	}))
	if call.Body != nil {
		req.Body = buffer.Of(call.Body)
		req.GetBody = func() (io.ReadCloser, error) { return buffer.Of(call.Body), nil }
	}
	return b.Stage(call.Sleep)(next).RoundTrip(req)
}

func reply(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body))}
}

func drain(t *testing.T, answer *http.Response) string {
	t.Helper()
	body, err := io.ReadAll(answer.Body)
	must(t, errors.Join(err, answer.Body.Close()))
	return string(body)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABrokenAnswerStaysBroken(t *testing.T) {
	b := newBench(t.TempDir(), nil, config.DeleteInUse, config.PortOrder, config.Kubeconfig)
	for _, c := range []struct {
		call   testCall
		status int
	}{
		{newCall("network", "DELETE", "/v2.0/networks/1"), 409},
		{newCall("network", "GET", "/v2.0/ports"), 200},
		{certCall(), 200},
	} {
		const start = `{"ports":[{"fixed_ips":[{"ip_`
		answer, err := b.Do(c.call, func() (*http.Response, error) {
			// The error comes once, and the end of the stream after it.
			return &http.Response{StatusCode: c.status, Body: io.NopCloser(iotest.TimeoutReader(strings.NewReader(start)))}, nil
		})
		must(t, err)
		if got, err := io.ReadAll(answer.Body); string(got) != start || !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("%s: %q, %v", c.call.Request.URL, got, err)
		}
		must(t, answer.Body.Close())
	}
}
