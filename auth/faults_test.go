package auth_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/transport"
)

const duration = 30 * time.Minute // lockout.duration

// instead answers each password with a status, after Keystone has checked it.
func instead(status int, header ...string) network {
	return func(c call) (*keystone.Answer, error) {
		if delivered := c.deliver(); !c.hasPassword() {
			return delivered, nil
		}
		return answer(status, header...)
	}
}

func TestAnOutageIsNotAWrongPassword(t *testing.T) {
	always := func(status int) network { return func(call) (*keystone.Answer, error) { return answer(status) } }
	for name, outage := range map[string]struct {
		network network
		spent   int
	}{
		"unsent":             {func(call) (*keystone.Answer, error) { return nil, transport.ErrUnsent }, 0},
		"429":                {always(429), 0},
		"404":                {always(404), 0},
		"503":                {always(503), 1},
		"500":                {always(500), 1},
		"a maintenance page": {always(200), 1},
		"lost":               {func(c call) (*keystone.Answer, error) { c.deliver(); return nil, io.EOF }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, plain, func(r *rig) {
				r.network = outage.network
				for range 4 {
					if r.login("right").Status == http.StatusUnauthorized {
						t.Fatal("an outage gave a 401")
					}
					time.Sleep(time.Hour)
				}
				if status := r.status(); len(status) != outage.spent || outage.spent > 0 && status[0].Spent != outage.spent {
					t.Errorf("status is %+v, want %d spent", status, outage.spent)
				}
				r.network = reliable
				r.expect("right=201")
			})
		})
	}
}

func TestAnAnswerThatHidesA401NeverLocks(t *testing.T) {
	for _, status := range []int{302, 403, 500, 503} {
		withRig(t, plain, func(r *rig) {
			r.network = instead(status, "Retry-After", "1", "X-RateLimit-Remaining", "0")
			for range 12 {
				r.login("stale")
				time.Sleep(10 * time.Minute)
			}
			r.wantFailures(4)
			r.network = reliable
			r.expect("right=429")
			r.by(lockout.ReleaseAsked).expect("right=428")
			r.by(lockout.ReleaseConfirmed).expect("right=201")
			r.expect("right=201 stale=401")
		})
	}
}

func TestAFaultThatLosesOnlyPasswordsEndsByItself(t *testing.T) {
	var calls atomic.Int32
	for name, fault := range map[string]network{
		"no fernet keys": instead(500),
		"one of two backends": func(c call) (*keystone.Answer, error) {
			if calls.Add(1)%2 == 1 {
				return answer(502)
			}
			return c.deliver(), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, plain, func(r *rig) {
				for _, c := range []struct{ fault, recovery time.Duration }{{20 * time.Second, time.Minute}, {29 * time.Minute, duration}} {
					r.network = fault
					for end := time.Now().Add(c.fault); time.Now().Before(end); time.Sleep(c.fault / 20) {
						r.login("right")
					}
					r.network = reliable
					time.Sleep(c.recovery)
					r.restart() // with no witness
					r.expect("right=201")
					time.Sleep(time.Hour)
					r.expect("right=201")
					r.restart()
				}
			})
		})
	}
}

func TestAHoldAfterLostAnswersSaysHowItEnds(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.network = instead(502)
		r.expect("right=502 right=502")
		time.Sleep(time.Minute)
		r.expect("right=502")
		r.network = reliable
		r.wantSaid(r.login("right"), 503, `"bob@Default"`, "Waiting helps: this ends at 00:31:", "`osproxy release`")
		if holds := r.status()[0].Holds; len(holds) != 1 || holds[0].What != lockout.HoldLost {
			t.Errorf("the holds are %+v", holds)
		}
		r.by(lockout.ReleaseAsked).expect("right=201")
		r.restart()
		r.expect("right=201 right=201")
	})
}

func TestASlowPasswordCheckIsAwaited(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.network = func(c call) (*keystone.Answer, error) {
			select {
			case <-time.After(65 * time.Second):
				return c.deliver(), nil
			case <-c.Done():
				return nil, c.Err()
			}
		}
		for range 5 {
			together(3, func(int) { r.expect("right=201") })
		}
		if status := r.status(); len(status) != 0 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestALateCheckCannotLock(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		var late []call
		r.network = func(c call) (*keystone.Answer, error) {
			if c.has(`"stale"`) {
				late = append(late, c)
				return answer(504)
			}
			return c.deliver(), nil
		}
		r.expect("stale=504 stale=504 right=201")
		for _, c := range late {
			c.deliver()
		}
		r.expect("a=401 b=429")
		r.wantFailures(3)
	})
}

func TestCrashesInMidLoginDoNotHoldTheRightPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for range 4 {
			doomed := r.replica()
			var atDeath []byte
			doomed.network = func(c call) (*keystone.Answer, error) {
				if c.hasPassword() {
					r.store.change(func() { atDeath = r.store.records["name:bob"] })
				}
				return c.deliver(), nil
			}
			if doomed.login("right"); atDeath != nil {
				r.store.records["name:bob"] = atDeath
			}
			time.Sleep(2 * time.Minute)
		}
		r.expect("right=503")
		time.Sleep(duration)
		r.expect("right=201")
	})
}

func TestAnAttemptWhoseStoringTimedOutIsFree(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.store.slow = true
		for range 8 {
			r.expect("right=503")
			time.Sleep(10 * time.Second)
		}
		r.store.slow = false
		r.upkeep()
		if status := r.status(); len(status) != 0 || r.cloud.Logins() != 0 {
			t.Errorf("after %d logins, status is %+v", r.cloud.Logins(), status)
		}
		r.replica().expect("right=201")
	})
}

func TestAnAnswerThatTheStoreMissedIsWrittenLater(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401 b=401 c=401")
		r.network = func(c call) (*keystone.Answer, error) {
			if c.hasPassword() {
				r.store.fail(errors.New("down"))
			}
			return c.deliver(), nil
		}
		r.expect("right=201")
		time.Sleep(time.Minute)
		r.store.fail(nil)
		r.upkeep()
		r.network = reliable
		r.replica().expect("d=401 e=401 right=201")
	})
}

func TestOneDomainsHangingDirectoryStallsNoOther(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.AddUser(fakeUser("lea", "Corp"))
		login := func(name string) *keystone.Answer {
			return r.post(tokensPath, v3(fmt.Sprintf(`"name":%q,"domain":{"name":"Corp"}`, name), "right", "demo"))
		}
		r.network = func(c call) (*keystone.Answer, error) {
			if c.has("Corp") {
				<-c.Done()
				return nil, c.Err()
			}
			return c.deliver(), nil
		}
		login("lea")
		together(3, func(i int) {
			if i < 2 {
				r.wantSaid(login("lea"), 503, "not answering")
				return
			}
			time.Sleep(10 * time.Second)
			start := time.Now()
			if r.expect("right=201"); time.Since(start) > time.Second {
				t.Errorf("a login in another domain took %s", time.Since(start))
			}
		})
		if status := r.status(); len(status) != 1 || status[0].Spent != 1 {
			t.Errorf("status is %+v", status)
		}
		r.network = reliable
		r.wantStatus(login("lea"), 201)
	})
}

func TestAClockThatWasAheadProlongsNoHold(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.store.ahead = 24 * time.Hour
		r.expect("early=401")
		r.store.ahead = 0
		r.cloud.SetPassword(r.bob, "early")
		r.expect("early=401")
		time.Sleep(duration)
		r.expect("early=201 a=401 b=401 c=401 early=201 d=401")
	})
}

func TestAClientThatFitsTheCloudsLoginLimitFitsBehindTheProxy(t *testing.T) {
	for _, perMinute := range []int{1, 4, 5} {
		for _, newProcesses := range []bool{false, true} {
			withRig(t, plain, func(r *rig) {
				used := map[time.Time]int{}
				r.network = func(c call) (*keystone.Answer, error) {
					window := time.Now().Truncate(time.Minute)
					if used[window] >= perMinute {
						return answer(429, "Retry-After", fmt.Sprint(60-time.Now().Second()))
					}
					used[window]++
					return c.deliver(), nil
				}
				const logins = 12
				start := time.Now()
				for range logins {
					if newProcesses {
						r.restart()
					}
					r.expect("right=201")
					time.Sleep(time.Minute / time.Duration(perMinute))
				}
				if directly := logins * time.Minute / time.Duration(perMinute); time.Since(start) > directly+2*time.Minute {
					t.Errorf("at %d a minute the logins took %s", perMinute, time.Since(start))
				}
			})
		}
	}
}

func TestAnOutageDoesNotTakeTheKeptAttempt(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201 a=401 b=401 c=401")
		r.restart()
		r.network = func(call) (*keystone.Answer, error) { return answer(503) }
		r.wantSaid(r.login("right"), 503, "not answering")
		r.network = reliable
		r.expect("right=201")
	})
}

func TestTheKeptAttemptFitsALimitOfOneLoginAMinute(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201 a=401 b=401 c=401")
		r.config.Limits.MaxWait = 5 * time.Minute
		r.restart()
		free := time.Now().Add(time.Minute)
		r.network = func(c call) (*keystone.Answer, error) {
			if time.Now().Before(free) {
				return answer(429, "Retry-After", "60")
			}
			free = time.Now().Add(time.Minute)
			return c.deliver(), nil
		}
		r.expect("right=201")
	})
}
