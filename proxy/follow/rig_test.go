package follow_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
	"github.com/osproxy/osproxy/proxy/follow"
)

const (
	authURL = "https://cloud.test/identity/v3"
	// Every secret contains this word, and no log may.
	first, second, third = "sesame-1", "sesame-2", "sesame-3"
)

// rig is following and the guard, before the built-in Keystone, on a fake clock.
type rig struct {
	*testing.T
	cloud    *fakecloud.Cloud
	bob      string
	namesake string // if set, the id of a user who has taken over bob's name
	config   *config.Config
	store    store.Store
	guard    *auth.Guard
	registry *prometheus.Registry
	metrics  *metrics.Metrics
	log      bytes.Buffer
	logger   *slog.Logger
	dir      string
	serve    func(context.Context, *auth.Login, keystone.Send) (*keystone.Answer, error)

	mu sync.Mutex
	// sent has the body of each request that reached Keystone, and refused those that got 401 since the last 201.
	sent, refused []string
}

// memoryStore spares each login the wait for a disk. These tests list or delete no record.
type memoryStore struct {
	store.Store
	cloud   string
	mu      *sync.Mutex
	records map[[3]string][]byte
}

func (s memoryStore) Of(cloud string) store.Store {
	s.cloud = cloud
	return s
}

func (s memoryStore) Update(_ context.Context, table, key string, change store.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := [3]string{s.cloud, table, key}
	value, err := change(s.records[at], time.Now())
	if value != nil && err == nil {
		s.records[at] = value
	}
	return err
}

// withRig gives bob the first password. It follows a cloud.conf, from when the test calls start.
func withRig(t *testing.T, threshold int, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, config: new(config.Default()), dir: t.TempDir(), registry: prometheus.NewRegistry()}
		r.cloud = fakecloud.New("https://cloud.test", fakecloud.Options{Threshold: threshold, PasswordDelay: 250 * time.Millisecond})
		r.bob = r.cloud.AddUser(fakecloud.User{Name: "bob", Password: first})
		r.config.Upstream.AuthURL, r.config.StateDir = authURL, t.TempDir()
		r.config.Lockout.Threshold, r.config.Lockout.ThresholdGiven = threshold, true
		r.follows("cloud.conf")
		r.check(r.config.Resolve())
		folder, err := store.Open(r.config)
		r.check(err)
		r.store = memoryStore{folder, r.config.Upstream.AuthURL, new(sync.Mutex), map[[3]string][]byte{}}
		r.metrics, r.logger = metrics.New(r.registry), slog.New(slog.NewTextHandler(&r.log, nil))
		r.guard = auth.NewGuard(r.config, r.store, r.metrics, r.logger)
		test(r)
		r.guard.Close()
		r.check(r.store.Close())
		if strings.Contains(r.log.String(), "sesame") {
			t.Errorf("a secret is in the log:\n%s", &r.log)
		}
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) follows(name string) { r.config.Login.Follow = []string{filepath.Join(r.dir, name)} }

func (r *rig) start() { r.serve = follow.New(r.config, r.metrics, r.logger).Above(r.guard, r.config) }

// begin starts on a file with the first password, and logs in with it.
func (r *rig) begin() {
	r.Helper()
	r.file(first)
	r.start()
	r.admits(password("bob", first))
}

func (r *rig) write(name, text string) {
	r.Helper()
	path := filepath.Join(r.dir, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.check(os.RemoveAll(path)) // ext4 would flush a file that is overwritten
	r.check(os.WriteFile(path, []byte(text), 0o600))
	r.check(os.Chtimes(path, time.Now(), time.Now()))
}

func cloudConf(user, password string) string {
	return fmt.Sprintf("[Global]\nauth-url = %s\nusername = %s\ndomain-name = Default\npassword = %s\n", authURL, user, password)
}

// file puts a password of bob's into cloud.conf.
func (r *rig) file(password string) { r.write("cloud.conf", cloudConf("bob", password)) }

// rotate changes bob's password in both places.
func (r *rig) rotate(password string) {
	r.cloud.SetPassword(r.bob, password)
	r.file(password)
}

func (r *rig) send(_ context.Context, request keystone.Request) (*keystone.Answer, error) {
	req := httptest.NewRequest(request.Method, "/identity"+request.Path+"?"+request.Query, bytes.NewReader(request.Body))
	req.Header = request.Header.Clone()
	w := httptest.NewRecorder()
	r.cloud.ServeHTTP(w, req)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, string(request.Body))
	if w.Code == http.StatusCreated {
		r.refused = nil
	} else if w.Code == http.StatusUnauthorized && bytes.Contains(request.Body, []byte("sesame")) {
		r.refused = append(r.refused, string(request.Body))
	}
	return &keystone.Answer{Status: w.Code, Header: w.Header(), Body: bytes.ReplaceAll(w.Body.Bytes(), []byte(r.bob), []byte(cmp.Or(r.namesake, r.bob)))}, nil
}

func occurrences(bodies []string, secret string) int {
	return strings.Count(strings.Join(bodies, ""), `"`+secret+`"`)
}

// request is what a client posts.
type request struct{ path, body, release string }

func password(user, password string) request {
	return request{path: "/v3/auth/tokens", body: fmt.Sprintf(`{"auth":{"identity":{"methods":["password"],
		"password":{"user":{"name":%q,"domain":{"name":"Default"},"password":%q}}},
		"scope":{"project":{"name":"demo","domain":{"id":"default"}}}}}`, user, password)}
}

func (q request) with(old, replacement string) request {
	q.body = strings.Replace(q.body, old, replacement, 1)
	return q
}

// released is the login of `osproxy release --yes`.
func (q request) released() request {
	q.release = auth.ReleaseConfirm
	return q
}

// post returns the status and the text that the client sees. Any goroutine may call it.
func (r *rig) post(q request) (int, string) {
	header := http.Header{"Content-Type": {"application/json"}, auth.ReleaseHeader: {q.release}}
	login, err := auth.ReadLogin(keystone.Recognise(http.MethodPost, q.path), "", header, []byte(q.body))
	if err != nil {
		return 0, err.Error()
	}
	login.Client = auth.NewClient("127.0.0.1", "controller/1.0")
	answer, err := r.serve(r.Context(), login, r.send)
	if local, ok := errors.AsType[*apierror.Error](err); ok {
		return local.Status, local.Message
	} else if err != nil {
		return 0, err.Error()
	}
	return answer.Status, string(answer.Body)
}

func (r *rig) answers(q request, want int) string {
	r.Helper()
	status, text := r.post(q)
	if status != want {
		r.Fatalf("got %d, want %d: %.300s\n%s", status, want, text, &r.log)
	}
	return text
}

func (r *rig) admits(q request) string {
	r.Helper()
	return r.answers(q, http.StatusCreated)
}

func (r *rig) refuses(q request) {
	r.Helper()
	r.answers(q, http.StatusUnauthorized)
}

func (r *rig) logs(times int, text string) {
	r.Helper()
	if got := strings.Count(r.log.String(), text); got != times {
		r.Fatalf("%q is logged %d times, not %d:\n%s", text, got, times, &r.log)
	}
}

func (r *rig) neverSent(secret string) {
	r.Helper()
	if occurrences(r.sent, secret) > 0 {
		r.Fatalf("%s was sent", secret)
	}
}

func (r *rig) followed() int {
	families, err := r.registry.Gather()
	r.check(err)
	for _, family := range families {
		if family.GetName() == "osproxy_followed_logins_total" {
			return int(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	return -1
}
