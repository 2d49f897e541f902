//go:build e2e

package lockout_test

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/e2e/harness"
)

// startBehind puts a gateway between the proxy and Keystone.
func startBehind(t *testing.T, gateway func(w http.ResponseWriter, r *http.Request, keystone http.Handler), flags ...string) *scene {
	t.Helper()
	t.Parallel()
	lab := harness.FindLab(t)
	s := &scene{t, lab, lab.NewProxy(t, flags...), lab.NewUser(t)}
	keystone := lab.Forward(t, harness.Keystone)
	front := lab.StartFront(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { gateway(w, r, keystone) }))
	s.proxy.Upstream.AuthURL = front + "/identity/v3"
	s.proxy.Start(t)
	return s
}

// rewriter changes the status and headers of Keystone's answer.
type rewriter struct {
	http.ResponseWriter
	rewrite func(status int) int
}

func (w rewriter) WriteHeader(status int) { w.ResponseWriter.WriteHeader(w.rewrite(status)) }

// hasPassword is false of the guard's canary, and of a login by token.
func hasPassword(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte(`"password"`)) && !bytes.Contains(body, []byte("osproxy-canary"))
}

func TestAGatewayThatHidesA401NeverLocks(t *testing.T) {
	t.Parallel()
	for _, hidden := range []int{http.StatusServiceUnavailable, http.StatusForbidden, http.StatusFound} {
		t.Run(strconv.Itoa(hidden), func(t *testing.T) {
			s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
				// A gateway's timeout spares the canary, which has no password to hash.
				affected := hasPassword(r) || hidden != http.StatusServiceUnavailable
				keystone.ServeHTTP(rewriter{w, func(status int) int {
					if status != http.StatusUnauthorized || !affected {
						return status
					}
					w.Header().Set("Retry-After", "1")
					w.Header().Set("X-RateLimit-Remaining", "0")
					return hidden
				}}, r)
			})
			s.login("stale").Expect(t, hidden)
			s.expectFailures(1)
			for range 2 * threshold {
				s.login("stale")
			}
			if got := s.lab.Failures(t, s.user); got >= threshold-1 {
				t.Fatalf("Keystone counts %d failures", got)
			}
			s.expectAccepted(s.user.Password)
		})
	}
}

// startWithFault has a Keystone that checks each password and then fails, as it does without its fernet keys.
func startWithFault(t *testing.T, flags ...string) (*scene, *atomic.Bool) {
	t.Helper()
	var faulty atomic.Bool
	return startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		if hasPassword(r) && faulty.Load() {
			w = rewriter{w, func(int) int { return http.StatusInternalServerError }}
		}
		keystone.ServeHTTP(w, r)
	}, flags...), &faulty
}

func TestOneReleaseEndsTheHoldAfterAFault(t *testing.T) {
	s, faulty := startWithFault(t)
	faulty.Store(true)
	for range 2 * threshold {
		s.login(s.user.Password)
	}
	faulty.Store(false)
	s.expectSaid(s.login(s.user.Password).Expect(t, http.StatusServiceUnavailable), s.user.Name, "Waiting helps", "osproxy release")
	s.release().OK(t)
	s.proxy.As(s.user).OpenStack(t, "token", "issue").OK(t)
}

func TestTheHoldAfterAFaultEndsByItself(t *testing.T) {
	s, faulty := startWithFault(t, harness.YAML(t, "lockout:\n  duration: 6s\n"))
	faulty.Store(true)
	for range 2 {
		s.login(s.user.Password).Expect(t, http.StatusInternalServerError)
	}
	faulty.Store(false)
	harness.Eventually(t, "the right password to get in", func() bool { return s.login(s.user.Password).Status == http.StatusCreated })
}

func TestTheWitnessServesThroughAFault(t *testing.T) {
	s, faulty := startWithFault(t)
	s.expectAccepted(s.user.Password)
	faulty.Store(true)
	for range 2 * threshold {
		token := s.login(s.user.Password).Expect(t, http.StatusCreated).Token()
		s.lab.Do(t, http.MethodGet, s.lab.AuthURL+"/auth/projects", "", "X-Auth-Token", token).Expect(t, http.StatusOK)
	}
}

func TestAClientThatFitsTheCloudsLoginLimitFitsBehindTheProxy(t *testing.T) {
	limit := rate.NewLimiter(1, 1)
	s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		if !limit.Allow() {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		keystone.ServeHTTP(w, r)
	})
	for range 4 {
		s.expectAccepted(s.user.Password)
		time.Sleep(time.Second)
	}
}

func TestACloudThatGivesNoReceipt(t *testing.T) {
	s := startBehind(t, func(w http.ResponseWriter, r *http.Request, keystone http.Handler) {
		keystone.ServeHTTP(rewriter{w, func(status int) int {
			w.Header().Del("Openstack-Auth-Receipt")
			return status
		}}, r)
	})
	nextPasscode := s.requireSecondFactor(5)
	login := func(code string) harness.Response {
		return s.proxy.PostLogin(t, s.loginBody(`"password", "totp"`, s.user.Password, code))
	}
	s.expectRefused(s.user.Password)
	login(nextPasscode()).Expect(t, http.StatusCreated)
	login("000000x").Expect(t, http.StatusUnauthorized)
	for _, answer := range atOnce(4, func(int) harness.Response { return login(nextPasscode()) }) {
		answer.Expect(t, http.StatusCreated)
	}
}
