package proxy

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

// restarted is a proxy that knows no token yet. Its cloud takes the tokens that begin with "live".
type restarted struct {
	*pacedCloud
	identifier      *identifier
	lookups, passed atomic.Int32
}

// newRestarted takes Keystone's answer to a lookup, or nil to have it work.
func newRestarted(t *testing.T, fault func(*http.Request) *http.Response) *restarted {
	t.Helper()
	r := &restarted{}
	r.pacedCloud = pacedBefore(t, func(req *http.Request) *http.Response {
		r.passed.Add(1)
		time.Sleep(10 * time.Millisecond)
		if strings.HasPrefix(request.From(req.Context()).Token, "live") {
			return answerWith(http.StatusOK)
		}
		return answerWith(http.StatusUnauthorized)
	})
	keystone := roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		r.lookups.Add(1)
		time.Sleep(12 * time.Millisecond)
		token := req.Header.Get("X-Subject-Token")
		switch {
		case fault != nil:
			return fault(req), req.Context().Err()
		case !strings.HasPrefix(token, "live"):
			return answerWith(http.StatusUnauthorized), nil
		}
		resp := answerWith(http.StatusOK)
		resp.Body = io.NopCloser(strings.NewReader(`{"token":{"user":{"id":"` + token + `"}}}`))
		return resp, nil
	})
	cfg := config.Default()
	cfg.Upstream.AuthURL = "https://keystone.example/v3"
	directory, err := catalog.NewDirectory(cfg.Upstream, nil)
	if err != nil {
		t.Fatal(err)
	}
	catalogs := newCatalogs(directory, nil, slog.New(slog.DiscardHandler))
	r.identifier = &identifier{tokens: auth.NewTokens(r.limits.metrics), catalogs: catalogs, limits: r.limits, transport: keystone}
	return r
}

func (r *restarted) get(address, token string) (*request.Description, int) {
	d := described("", "GET compute /servers")
	d.Address, d.Token = address, token
	d.Identity = r.identifier.identify(d, httptest.NewRequest(http.MethodGet, "/", nil))
	return d, r.send(d)
}

// wantLiveTokensServed sends 5,000 from one address, 200 at a time, and returns how many were identified.
func (r *restarted) wantLiveTokensServed(t *testing.T) int32 {
	t.Helper()
	var identified, hindered atomic.Int32
	keepBusy(200, time.Nanosecond, func(worker int) {
		for i := range 25 {
			d, status := r.get("home", fmt.Sprint("live-", worker, "-", i))
			if status != http.StatusOK || d.Trace.Rule.Load() != nil {
				hindered.Add(1)
			}
			if d.Identity.User.ID != "" {
				identified.Add(1)
			}
		}
	})
	if hindered.Load() > 0 {
		t.Errorf("%d valid requests were refused, or held by a rate", hindered.Load())
	}
	return identified.Load()
}

func TestDeadTokensFromOtherAddressesHinderNoLiveOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRestarted(t, nil)
		var dead atomic.Int32
		var flood sync.WaitGroup
		flood.Go(func() {
			keepBusy(30, 3*time.Second, func(worker int) { r.get(fmt.Sprint("stranger-", worker), fmt.Sprint(dead.Add(1))) })
		})
		time.Sleep(time.Second)
		if identified := r.wantLiveTokensServed(t); identified != 5000 {
			t.Errorf("%d tokens were identified", identified)
		}
		flood.Wait()
	})
}

func TestLiveTokensAreServedWhileKeystoneIsNot(t *testing.T) {
	for name, fault := range map[string]func(*http.Request) *http.Response{
		"failing":    func(*http.Request) *http.Response { return answerWith(http.StatusServiceUnavailable) },
		"throttling": func(*http.Request) *http.Response { return answerWith(http.StatusTooManyRequests, "Retry-After", "30") },
		"silent": func(req *http.Request) *http.Response {
			<-req.Context().Done()
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRestarted(t, fault)
			r.wantLiveTokensServed(t)
			atOnce := r.lookups.Load()
			if atOnce > 50 {
				t.Errorf("a Keystone that is %s got %d lookups", name, atOnce)
			}
			time.Sleep(10 * time.Second)
			r.get("home", "live-later")
			if askedAgain := r.lookups.Load() > atOnce; askedAgain != (name != "throttling") {
				t.Errorf("after 10 s, a Keystone that is %s is asked again: %t", name, askedAgain)
			}
		})
	}
}

func TestMadeUpTokensStayLimitedWhileKeystoneIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRestarted(t, func(*http.Request) *http.Response { return answerWith(http.StatusServiceUnavailable) })
		var dead atomic.Int32
		keepBusy(20, 10*time.Second, func(int) { r.get("stranger", fmt.Sprint(dead.Add(1))) })
		// The address's rate and burst, its allowance of invalid tokens, and those in flight as that ran out.
		if passed, most := r.passed.Load(), int32(10*50+100+10*2+40+3*20); passed > most {
			t.Errorf("%d reached the service, want %d at most", passed, most)
		}
	})
}
