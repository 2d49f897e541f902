package auth_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/metrics"
)

const (
	authURL   = "https://cloud.test/identity"
	dottedURL = "https://cloud.test./identity"
)

// flakyStore is a store in memory that can fail, fill up, or lose everything.
type flakyStore struct {
	store.Store // for the methods that the guard never calls

	mu      sync.Mutex
	records map[string][]byte // the accounts of the cloud own, by key
	own     string
	rest    map[place][]byte
	founded time.Time
	err     error
	full    bool
	// slow makes each write happen, and time out all the same.
	slow       bool
	ahead      time.Duration // of the clock
	writes     int           // of records
	afterWrite func()
}

func (s *flakyStore) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

type place struct{ cloud, table, key string }

// flakyCloud is one cloud's part of a flakyStore.
type flakyCloud struct {
	*flakyStore
	name string
}

func (s *flakyStore) Of(cloud string) store.Store { return flakyCloud{s, cloud} }

func (s flakyCloud) Update(_ context.Context, table, key string, change store.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if at := (place{s.name, table, key}); table != "accounts" || s.name != s.own {
		value, err := change(s.rest[at], time.Now())
		if value != nil {
			s.rest[at] = value
		}
		return err
	}
	old := s.records[key]
	value, err := change(old, time.Now().Add(s.ahead))
	if value != nil && s.full && s.records[key] == nil {
		return store.ErrFull
	}
	if value != nil && err == nil {
		s.records[key] = value
		if !bytes.Equal(value, old) {
			s.writes++
			if s.afterWrite != nil {
				s.afterWrite()
			}
		}
		if s.slow && !bytes.Equal(value, old) {
			return context.DeadlineExceeded
		}
	}
	return err
}

func (s *flakyStore) Delete(_ context.Context, _, key string) error {
	s.change(func() { delete(s.records, key) })
	return nil
}

func (s flakyCloud) Scan(_ context.Context, table string, visit store.Visit) (dropped int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, value := range s.rest {
		if at.cloud == s.name && at.table == table {
			_, failure := visit(value, time.Now())
			err = errors.Join(err, failure)
		}
	}
	if s.name != s.own {
		return 0, err
	}
	for key, value := range s.records {
		drop, failure := visit(value, time.Now())
		err = errors.Join(err, failure)
		if drop {
			delete(s.records, key)
			dropped++
		}
	}
	return dropped, err
}

func (s *flakyStore) Health(context.Context) (health store.Health, err error) {
	s.change(func() { health, err = store.Health{Founded: s.founded, Now: time.Now()}, s.err })
	return health, err
}

func (*flakyStore) Close() error { return nil }

// rig is a guard between a client and the built-in Keystone, on a fake clock.
type rig struct {
	*testing.T
	cloud     *fakecloud.Cloud
	store     *flakyStore
	config    *config.Config
	guard     *auth.Guard
	log       *bytes.Buffer
	logger    *slog.Logger
	bob       string
	address   string
	releasing lockout.Release
	network   network
}

// network carries each request, and may tamper with it.
type network func(call call) (*keystone.Answer, error)

type call struct {
	context.Context
	keystone.Request
	deliver func() *keystone.Answer
}

func (c call) has(text string) bool { return bytes.Contains(c.Body, []byte(text)) }

// hasPassword is false of a canary and of a trade.
func (c call) hasPassword() bool { return c.has(`password"`) && !c.has("osproxy-canary") }

func answer(status int, header ...string) (*keystone.Answer, error) {
	headers := http.Header{}
	for i := 0; i < len(header); i += 2 {
		headers.Set(header[i], header[i+1])
	}
	return &keystone.Answer{Status: status, Header: headers}, nil
}

func withRig(t *testing.T, options fakecloud.Options, test func(*rig)) {
	t.Helper()
	if !strings.Contains(t.Name(), "Format1") { // those records hold real hashes
		auth.HashCheaply(t)
	}
	synctest.Test(t, func(t *testing.T) {
		options.PasswordDelay = 250 * time.Millisecond
		r := &rig{
			T: t, cloud: fakecloud.New("https://cloud.test", options), store: &flakyStore{records: map[string][]byte{}, founded: time.Now().Add(-time.Hour)},
			config: new(config.Default()), log: &bytes.Buffer{}, address: "10.0.0.1", network: reliable,
		}
		r.store.rest, r.store.own, r.config.Upstream.AuthURL = map[place][]byte{}, authURL, authURL
		r.logger = slog.New(slog.NewTextHandler(r.log, nil))
		r.bob = r.cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
		r.restart()
		test(r)
	})
}

func reliable(c call) (*keystone.Answer, error) { return c.deliver(), nil }

func (r *rig) restart() {
	r.guard = auth.NewGuard(r.config, r.store, metrics.New(prometheus.NewRegistry()), r.logger)
}

// replica is another process on the same store.
func (r *rig) replica() *rig {
	other := *r
	other.restart()
	return &other
}

// at is another process, for another URL.
func (r *rig) at(url string) *rig {
	return r.with(func(c *config.Config) { c.Upstream.AuthURL = url })
}

// with is another process, with other settings.
func (r *rig) with(change func(*config.Config)) *rig {
	other := *r
	other.config = new(*r.config)
	change(other.config)
	other.restart()
	return &other
}

func (r *rig) from(address string) *rig {
	other := *r
	other.address = address
	return &other
}

// by is a person who runs `osproxy release`.
func (r *rig) by(release lockout.Release) *rig {
	other := *r
	other.releasing = release
	return &other
}

func (r *rig) keystone(ctx context.Context, request keystone.Request) (*keystone.Answer, error) {
	return r.network(call{ctx, request, func() *keystone.Answer {
		req := httptest.NewRequest(request.Method, "/identity"+request.Path+"?"+request.Query, bytes.NewReader(request.Body))
		req.Header = request.Header.Clone()
		w := httptest.NewRecorder()
		r.cloud.ServeHTTP(w, req)
		return &keystone.Answer{Status: w.Code, Header: w.Header(), Body: w.Body.Bytes()}
	}})
}

func (r *rig) read(path, body string, header ...string) *auth.Login {
	r.Helper()
	headers := http.Header{"Content-Type": {"application/json"}}
	for i := 0; i < len(header); i += 2 {
		headers.Set(header[i], header[i+1])
	}
	read, err := keystone.ReadLogin(keystone.Recognise(http.MethodPost, path), "", headers, []byte(body))
	if err != nil {
		r.Fatal(err)
	}
	return &auth.Login{Login: *read, Client: auth.NewClient(r.address, "test-client"), Release: r.releasing}
}

// post returns the answer that a client would see. The guard's own have the header Local.
func (r *rig) post(path, body string, header ...string) *keystone.Answer {
	r.Helper()
	login := r.read(path, body, header...)
	serve := r.guard.Login
	if r.config.Mode == config.Observe {
		serve = r.guard.Observe
	}
	answer, err := serve(r.Context(), login, r.keystone)
	if local, ok := errors.AsType[*apierror.Error](err); ok {
		return &keystone.Answer{Status: local.Status, Header: http.Header{"Local": {local.Message}}}
	} else if err != nil {
		return &keystone.Answer{Status: http.StatusBadGateway}
	}
	return answer
}

const (
	tokensPath = "/v3/auth/tokens"
	byName     = `"name":"bob","domain":{"name":"Default"}`
)

func v3(user, password, project string) string {
	return fmt.Sprintf(`{"auth":{"identity":{"methods":["password"],"password":{"user":{%s,"password":%q}}},
		"scope":{"project":{"name":%q,"domain":{"id":"default"}}}}}`, user, password, project)
}

func (r *rig) login(password string) *keystone.Answer {
	return r.post(tokensPath, v3(byName, password, "demo"))
}

// expect logs in with each password in turn, given as password=status.
func (r *rig) expect(script string) {
	r.Helper()
	for step := range strings.FieldsSeq(script) {
		password, want, _ := strings.Cut(step, "=")
		if answer := r.login(password); fmt.Sprint(answer.Status) != want {
			r.Fatalf("in %q: %s got %d %s", script, step, answer.Status, answer.Header.Get("Local"))
		}
	}
}

func (r *rig) wantStatus(answer *keystone.Answer, want int) *keystone.Answer {
	r.Helper()
	if answer.Status != want {
		r.Fatalf("got %d %s%s, want %d", answer.Status, answer.Header.Get("Local"), answer.Body, want)
	}
	return answer
}

func (r *rig) wantFailures(want int) {
	r.Helper()
	if got := r.cloud.Failures(r.bob); got != want {
		r.Fatalf("Keystone counts %d failures, want %d", got, want)
	}
}

func (r *rig) accounts() *auth.Accounts {
	r.Helper()
	accounts, err := auth.OpenAccounts(r.Context(), r.store, r.config)
	if err != nil {
		r.Fatal(err)
	}
	return accounts
}

func (r *rig) release(account string, reset bool) {
	r.Helper()
	if released, err := r.accounts().Release(r.Context(), account, reset); err != nil || len(released.Names) == 0 {
		r.Fatalf("release %s: %v, %v", account, released, err)
	}
}

func (r *rig) status() []lockout.Account {
	r.Helper()
	accounts, err := r.accounts().AtRisk(r.Context())
	if err != nil && !errors.Is(err, auth.ErrUnusedStore) {
		r.Fatal(err)
	}
	return accounts
}

func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

// wantSaid checks one of the guard's own answers.
func (r *rig) wantSaid(answer *keystone.Answer, status int, phrases ...string) {
	r.Helper()
	said := r.wantStatus(answer, status).Header.Get("Local")
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			r.Errorf("no %q in %q", phrase, said)
		}
	}
}

func (r *rig) wantChecks(want int) {
	r.Helper()
	if got := r.cloud.PasswordChecks(); got != want {
		r.Fatalf("Keystone checked %d passwords, want %d", got, want)
	}
}

func fakeUser(name, domain string) fakecloud.User {
	return fakecloud.User{Name: name, Domain: domain, Password: "right"}
}
