//go:build e2e

package hostile_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
)

// verbatim sends a request over HTTP/2, with target as its :path.
func (s *stage) verbatim(request *http.Request, target string) harness.Response {
	request.URL.Opaque = strings.TrimPrefix(target, "https://"+s.Listen)
	return s.clients[1].Do(request)
}

// HTTP/2 can carry a space, which would end the target in the request line that goes upstream.
func TestASpaceInAnHTTP2PathIsRefused(t *testing.T) {
	s := newStage(t)
	var arrived atomic.Int64
	nova := s.mount(t, "compute", func(http.ResponseWriter, *http.Request) { arrived.Add(1) })
	s.run(t, flat, func() {
		for _, target := range []string{nova + "/a b", nova + "/a?b c", nova + "/a HTTP/1.0", nova + " ", "/v3/auth/tokens HTTP/1.1", "/v3/auth/tokens "} {
			got := s.verbatim(s.LoginRequest(t.Context(), s.alice.WithPassword("wrong")), target)
			if got.Status != http.StatusBadRequest || !strings.Contains(got.Body, "osproxy:") {
				t.Errorf("%q got %d %s, want the proxy's 400", target, got.Status, got.Body)
			}
		}
		if arrived.Load() != 0 {
			t.Error("a path with a space reached the cloud")
		}
	})
}

func TestDotSegmentsInAnHTTP2PathLeadNowhereElse(t *testing.T) {
	s := newStage(t)
	echo := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, name+" "+r.RequestURI) }
	}
	nova, glance := s.mount(t, "compute", echo("nova")), s.mount(t, "image", echo("glance"))
	s.run(t, flat, func() {
		toGlance := strings.TrimPrefix(glance, "https://"+s.Listen)
		for _, rest := range []string{"/./a/../b", "/../../../..", "/../.." + toGlance, "/%2e%2e/%2E%2E" + toGlance, "/..%2f.." + toGlance} {
			if got, want := s.verbatim(s.request(t, http.MethodGet, nova, nil), nova+rest), "nova /v1"+rest; got.Body != want {
				t.Errorf("got %d %q, want %q", got.Status, got.Body, want)
			}
		}
	})
}

func TestDotSegmentsInAnHTTP2PathDoNotHideALogin(t *testing.T) {
	s := newStage(t)
	s.run(t, flat, func() {
		origin := s.URL(s.cloud.URL())
		targets := []string{
			"/v3/./auth/tokens", "/v3/auth/x/../tokens", "/v3/auth/tokens/.", "/v3/auth/tokens/x/..", "/v3/auth/tokens/x/%2e%2e",
			"/../identity/v3/auth/tokens", origin + "/network/../identity/v3/auth/tokens", origin + "/identity/v3/auth/x/..%2ftokens",
		}
		crowd(t, len(targets), 1, func(i int) error {
			user := rig.AddUser(s.cloud.Cloud, fmt.Sprint("user-", i))
			for range 6 {
				if got := s.verbatim(s.LoginRequest(t.Context(), user.WithPassword("stale")), targets[i]); got.Status != http.StatusUnauthorized {
					return fmt.Errorf("%s got %d %s, want 401", targets[i], got.Status, got.Body)
				}
			}
			if failures := s.cloud.Failures(user.ID); failures != 1 {
				return fmt.Errorf("%s cost %d failures, want 1", targets[i], failures)
			}
			return nil
		})
	})
}
