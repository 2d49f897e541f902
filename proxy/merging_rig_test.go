package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	turn    = 200 * time.Millisecond
	latency = 50 * time.Millisecond
	ownID   = "own-project"
)

// mergeRig is the proxy's chain, at five calls a second, in front of a Neutron, on a fake clock.
// Its bucket starts empty, so the first read waits already.
type mergeRig struct {
	*testing.T
	*pacedCloud
	// latency, if set, is how long Neutron takes over a call.
	latency func(*http.Request) time.Duration
	// intercept, if set, may answer in Neutron's place.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu    sync.Mutex
	ports map[string]fakePort
	calls []*http.Request
}

type fakePort struct {
	project  string
	revision int
	// more is further fields, each with its comma.
	more string
}

func withMerging(t *testing.T, test func(*mergeRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &mergeRig{T: t, ports: map[string]fakePort{}}
		for n := range 300 {
			r.ports[portID(n)] = fakePort{project: ownID}
		}
		r.pacedCloud = chainBefore(t, r.answer, func(c *config.Config) {
			c.Limits.Rate, c.Limits.Burst = config.Rate{Count: 1, Window: turn}, 1
		})
		r.emptyBucket()
		test(r)
	})
}

func (r *mergeRig) emptyBucket() {
	if _, err := r.limits.limiter.WaitForTurn(r.Context(), forLimiter(described("user", "GET network /"))); err != nil {
		r.Fatal(err)
	}
}

// answer reads Neutron's state as the call arrives, and delivers it late, in memory that is overwritten on Close.
func (r *mergeRig) answer(req *http.Request) (*http.Response, error) {
	r.mu.Lock()
	r.calls = append(r.calls, req)
	r.mu.Unlock()
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	if r.intercept == nil || !r.intercept(recorder, req) {
		r.neutron(recorder, req)
	}
	takes := latency
	if r.latency != nil {
		takes = r.latency(req)
	}
	select {
	case <-time.After(takes):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if recorder.Code == statusUnreachable {
		return nil, io.ErrUnexpectedEOF
	}
	resp := recorder.Result()
	resp.Body = &reusedBody{buffer.Of(recorder.Body.Bytes()), req.Context()}
	return resp, nil
}

// statusUnreachable makes answer fail.
const statusUnreachable = 999

type reusedBody struct {
	*buffer.Body
	ctx context.Context
}

func (b *reusedBody) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	return b.Body.Read(p)
}

func (b *reusedBody) Close() error {
	clear(b.Data)
	return nil
}

func (r *mergeRig) neutron(w http.ResponseWriter, req *http.Request) {
	token := req.Header.Get("X-Auth-Token")
	if isList(req) {
		writeList(w, r.objects(token, req.URL.Query()["id"]...), "")
	} else if found := r.objects(token, path.Base(req.URL.Path)); len(found) == 1 {
		_, _ = fmt.Fprintf(w, `{"port": %s}`, found[0])
	} else {
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprintf(w, `{"NeutronError": {"message": "Port %s could not be found."}}`, path.Base(req.URL.Path))
	}
}

func isList(req *http.Request) bool { return req.URL.Query().Has("id") }

func writeList(w http.ResponseWriter, objects []string, more string) {
	_, _ = fmt.Fprintf(w, `{"ports": [%s]%s}`, strings.Join(objects, ", "), more)
}

// objects spells ports in a way that decoding and encoding them would not keep. Each names the token that read it.
func (r *mergeRig) objects(token string, ids ...string) (objects []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Backward(ids) {
		if p, found := r.ports[id]; found {
			objects = append(objects, fmt.Sprintf(`{"revision_number": %d, "reader": %q,  "id":%q, "name": "caf\u00e9\/", "mtu": 1.50e3, %s"project_id": %q}`,
				p.revision, token, id, p.more, p.project))
		}
	}
	return objects
}

func (r *mergeRig) change(n int, edit func(*fakePort)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.ports[portID(n)]
	edit(&p)
	r.ports[portID(n)] = p
}

func (r *mergeRig) remove(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ports, portID(n))
}

func portID(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", n) }

func portURL(n int) string { return "https://cloud.test/network/v2.0/ports/" + portID(n) }

// reader is one request.
type reader struct {
	req    *http.Request
	d      *request.Description
	hangUp context.CancelFunc
	done   chan struct{}

	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

// start sends a request, and returns once that waits.
func (r *mergeRig) start(url string, edits ...func(*reader)) *reader {
	c := r.newReader(url, edits...)
	go r.do(c)
	synctest.Wait()
	return c
}

func (r *mergeRig) newReader(url string, edits ...func(*reader)) *reader {
	c := &reader{done: make(chan struct{}), d: &request.Description{
		Arrived: time.Now(), Deadline: time.Now().Add(config.Default().Limits.MaxWait), Trace: new(request.Trace), Method: http.MethodGet,
		Route:    catalog.Route{Site: oneOrigin, Clean: "/v2.0/ports/" + portID(0), Endpoint: &catalog.Endpoint{Type: "network"}},
		Identity: &keystone.Identity{User: keystone.Entity{ID: "user"}, Project: keystone.Entity{ID: ownID}},
	}}
	ctx, cancel := context.WithCancel(request.NewContext(r.Context(), c.d))
	c.hangUp = cancel
	c.req, _ = http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	c.req.Header.Set("X-Auth-Token", "token")
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func (r *mergeRig) do(c *reader) {
	defer close(c.done)
	defer c.hangUp()
	resp, err := r.chain.RoundTrip(c.req)
	c.err, c.took = err, time.Since(c.d.Arrived)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	c.status, c.header, c.body, c.err = resp.StatusCode, resp.Header, string(body), err
}

func withHeader(name, value string) func(*reader) {
	return func(c *reader) { c.req.Header.Set(name, value) }
}

// startPorts reads the ports from first up to, but without, end.
func (r *mergeRig) startPorts(first, end int, edits ...func(*reader)) (clients []*reader) {
	for n := first; n < end; n++ {
		clients = append(clients, r.start(portURL(n), edits...))
	}
	return clients
}

// passCheck lets a list and a single read agree.
func (r *mergeRig) passCheck() {
	r.Helper()
	r.wantDirect(r.startPorts(297, 300)...)
	r.wantCalls(1, 1)
}

// wantDirect awaits clients, which must get what Neutron now answers their requests with.
func (r *mergeRig) wantDirect(clients ...*reader) {
	r.Helper()
	for _, c := range clients {
		<-c.done
		direct := httptest.NewRecorder()
		if r.intercept == nil || !r.intercept(direct, c.req) {
			r.neutron(direct, c.req)
		}
		if c.err != nil || c.status != direct.Code || c.body != direct.Body.String() {
			r.Fatalf("%s: got %d %.300s (%v), want %d %.300s", c.req.URL, c.status, c.body, c.err, direct.Code, direct.Body)
		}
		if length := c.header.Get("Content-Length"); length != "" && length != fmt.Sprint(len(c.body)) {
			r.Fatalf("Content-Length is %s, for %d bytes", length, len(c.body))
		}
	}
}

func (r *mergeRig) wantStatus(status int, clients ...*reader) {
	r.Helper()
	for _, c := range clients {
		<-c.done
		if c.status != status {
			r.Fatalf("%s: got %d (%v), want %d", c.req.URL, c.status, c.err, status)
		}
	}
}

// takeCalls counts what has reached Neutron since it was last called.
func (r *mergeRig) takeCalls() (singles, lists int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range r.calls {
		if isList(call) {
			lists++
		}
	}
	singles, r.calls = len(r.calls)-lists, nil
	return singles, lists
}

func (r *mergeRig) wantCalls(singles, lists int) {
	r.Helper()
	if gotSingles, gotLists := r.takeCalls(); gotSingles != singles || gotLists != lists {
		r.Fatalf("Neutron got %d single reads and %d lists, want %d and %d", gotSingles, gotLists, singles, lists)
	}
}

func (r *mergeRig) wantSaved(want int, clients []*reader) {
	r.Helper()
	saved := 0
	for _, c := range clients {
		if c.d.Trace.Merged.Load() {
			saved++
		}
	}
	if saved != want {
		r.Errorf("%d reads count as merged, want %d", saved, want)
	}
}
