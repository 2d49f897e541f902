package merge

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

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/proxy/request"
)

const (
	turn    = 200 * time.Millisecond
	latency = 50 * time.Millisecond
	maxWait = 25 * time.Second
	ownID   = "own-project"
)

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// rig is the two stages around a plain rate limit, in front of a Neutron, on a fake clock.
// Its bucket starts empty, so the first read is held already.
type rig struct {
	*testing.T
	merger *Merger
	chain  http.RoundTripper
	bucket *rate.Limiter
	// intercept, if set, may answer in Neutron's place.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu    sync.Mutex
	ports map[string]port
	calls []*http.Request
}

type port struct {
	project  string
	revision int
}

func run(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, bucket: rate.NewLimiter(rate.Every(turn), 1), ports: map[string]port{}}
		r.bucket.Allow()
		for n := range 300 {
			r.ports[idOf(n)] = port{project: ownID}
		}
		r.merger = New(wait, func(route catalog.Route) bool { return route.Endpoint.HoldsObjects() })
		r.chain = r.merger.Join(r.pace(r.merger.Seal(roundTripperFunc(r.send))))
		test(r)
		if len(r.merger.open) != 0 {
			t.Errorf("%d batches are left open", len(r.merger.open))
		}
	})
}

func wait(ctx context.Context, _ string, ready <-chan struct{}, until time.Time) (bool, error) {
	select {
	case <-ready:
		return true, nil
	case <-time.After(time.Until(until)):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// pace holds for the rate, and sends a request again after a 429 that names no delay.
func (r *rig) pace(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		for {
			if err := r.awaitTurn(req.Context()); err != nil {
				return nil, err
			}
			resp, err := next.RoundTrip(req)
			if err != nil || resp.StatusCode != http.StatusTooManyRequests || resp.Header["Retry-After"] != nil {
				return resp, err
			}
		}
	})
}

func (r *rig) awaitTurn(ctx context.Context) error {
	d := request.From(ctx)
	if r.bucket.Allow() {
		return nil
	}
	if d.Trace.Mergeable.Load() {
		return request.ErrWouldHold
	}
	reservation := r.bucket.Reserve()
	at := time.Now().Add(reservation.Delay())
	if at.After(d.Deadline) {
		reservation.Cancel()
		return apierror.New(http.StatusTooManyRequests, "rate", "no turn in time")
	}
	_, err := wait(ctx, "", nil, at)
	return err
}

// send reads Neutron's state as the call arrives, and delivers it late, in memory that is overwritten on Close.
func (r *rig) send(req *http.Request) (*http.Response, error) {
	r.mu.Lock()
	r.calls = append(r.calls, req)
	r.mu.Unlock()
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	if r.intercept == nil || !r.intercept(recorder, req) {
		r.neutron(recorder, req)
	}
	if _, err := wait(req.Context(), "", nil, time.Now().Add(latency)); err != nil {
		return nil, err
	}
	if recorder.Code == statusUnreachable {
		return nil, io.ErrUnexpectedEOF
	}
	resp := recorder.Result()
	resp.Body = &reusedBody{buffer.Of(recorder.Body.Bytes()), req.Context()}
	return resp, nil
}

// statusUnreachable makes send fail.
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

func (r *rig) neutron(w http.ResponseWriter, req *http.Request) {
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
func (r *rig) objects(token string, ids ...string) (objects []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Backward(ids) {
		if p, found := r.ports[id]; found {
			objects = append(objects, fmt.Sprintf(`{"revision_number": %d, "reader": %q,  "id":%q, "name": "caf\u00e9\/", "mtu": 1.50e3, "project_id": %q}`,
				p.revision, token, id, p.project))
		}
	}
	return objects
}

func (r *rig) change(n int, edit func(*port)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.ports[idOf(n)]
	edit(&p)
	r.ports[idOf(n)] = p
}

func (r *rig) remove(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ports, idOf(n))
}

func idOf(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", n) }

func portURL(n int) string { return "https://cloud.test/network/v2.0/ports/" + idOf(n) }

// client is one request.
type client struct {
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
func (r *rig) start(url string, edits ...func(*client)) *client {
	c := r.newClient(url, edits...)
	go r.do(c)
	synctest.Wait()
	return c
}

func (r *rig) newClient(url string, edits ...func(*client)) *client {
	c := &client{done: make(chan struct{}), d: &request.Description{
		Arrived: time.Now(), Deadline: time.Now().Add(maxWait), Trace: new(request.Trace),
		Route:    catalog.Route{Endpoint: &catalog.Endpoint{Type: "network"}},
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

func (r *rig) do(c *client) {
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

func withHeader(name, value string) func(*client) {
	return func(c *client) { c.req.Header.Set(name, value) }
}

// startPorts reads the ports from first up to, but without, end.
func (r *rig) startPorts(first, end int, edits ...func(*client)) (clients []*client) {
	for n := first; n < end; n++ {
		clients = append(clients, r.start(portURL(n), edits...))
	}
	return clients
}

// passCheck lets a list and a single read agree.
func (r *rig) passCheck() {
	r.Helper()
	r.wantDirect(r.startPorts(297, 300)...)
	r.wantCalls(1, 1)
}

// wantDirect awaits clients, which must get what Neutron now answers their requests with.
func (r *rig) wantDirect(clients ...*client) {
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

func (r *rig) wantStatus(status int, clients ...*client) {
	r.Helper()
	for _, c := range clients {
		<-c.done
		if c.status != status {
			r.Fatalf("%s: got %d (%v), want %d", c.req.URL, c.status, c.err, status)
		}
	}
}

// takeCalls counts what has reached Neutron since it was last called.
func (r *rig) takeCalls() (singles, lists int) {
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

func (r *rig) wantCalls(singles, lists int) {
	r.Helper()
	if gotSingles, gotLists := r.takeCalls(); gotSingles != singles || gotLists != lists {
		r.Fatalf("Neutron got %d single reads and %d lists, want %d and %d", gotSingles, gotLists, singles, lists)
	}
}

func (r *rig) wantSaved(want int, clients []*client) {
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
