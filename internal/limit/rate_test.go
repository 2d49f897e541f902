package limit

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
)

func perSecond(n int) config.Rate { return config.Rate{Count: n, Window: time.Second} }

// admitted counts how many of 50 requests go at once.
func admitted(l *Limiter, d *Request) (n int) {
	for range 50 {
		if _, err := waitFor(context.Background(), l, d, 0); err == nil {
			n++
		}
	}
	return n
}

func wantAdmitted(t *testing.T, l *Limiter, req *Request, want int) {
	t.Helper()
	if got := admitted(l, req); got != want {
		t.Errorf("%d admitted, want %d", got, want)
	}
}

func TestRequestsWaitInTurnThenAreRefused(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(2), Burst: 1}, func(t *testing.T, l *Limiter) {
		const maxWait = 2100 * time.Millisecond
		var all sync.WaitGroup
		wait := func(ctx context.Context, want time.Duration) {
			all.Go(func() {
				if waited, err := waitFor(ctx, l, read("a", "network"), maxWait); waited != want || !errors.Is(err, ctx.Err()) {
					t.Errorf("waited for %s, want %s: %v", waited, want, err)
				}
			})
			synctest.Wait()
		}
		leaving, leave := context.WithCancel(t.Context())
		wait(t.Context(), 0)
		wait(leaving, 0)
		for i := range 3 {
			wait(t.Context(), time.Duration(i+1)*time.Second/2) // each moves up when the second leaves
		}
		for range 3 { // refusals cost nothing
			d := arrive(read("a", "network"), maxWait)
			_, err := l.Wait(t.Context(), d)
			if refusal, _ := errors.AsType[*apierror.Error](err); refusal == nil || refusal.RetryAfter != 2500*time.Millisecond || d.Trace.(*lastRule).name != "default" ||
				refusal.Header["RateLimit"][0] != `"default";r=0;t=3` || refusal.Header["RateLimit-Policy"][0] != `"default";q=2;w=1` { //nolint:staticcheck // spelled as the draft does
				t.Fatalf("got %+v", refusal)
			}
		}
		leave()
		synctest.Wait()
		wait(t.Context(), 2*time.Second)
		wantAdmitted(t, l, read("b", "network"), 1)
		all.Wait()
		wantIdle(t, l)
	})
}

// keepSending has workers send a request again and again, until the test ends.
func keepSending(t *testing.T, l *Limiter, workers int, d *Request) {
	for range workers {
		go func() {
			for t.Context().Err() == nil {
				if _, err := waitFor(t.Context(), l, d, 25*time.Second); err != nil {
					select {
					case <-time.After(time.Second):
					case <-t.Context().Done():
					}
				}
			}
		}()
	}
}

func wantTurnWithin(t *testing.T, l *Limiter, d *Request, most time.Duration) {
	t.Helper()
	time.Sleep(3333 * time.Millisecond)
	if waited, err := waitFor(t.Context(), l, d, 25*time.Second); err != nil || waited > most {
		t.Errorf("%s to %s waits for %s, want %s at most: %v", d.Method, d.Route.Endpoint.Type, waited, most, err)
	}
}

func TestPollingDelaysWritesAndOtherServicesByATurnOrTwo(t *testing.T) {
	const turn = 200 * time.Millisecond
	limits := config.Limits{Rate: perSecond(5), Burst: 5}
	withLimiter(t, limits, func(t *testing.T, l *Limiter) {
		keepSending(t, l, 200, read("a", "compute"))
		wantTurnWithin(t, l, write("a", "compute"), turn)
		wantTurnWithin(t, l, read("a", "network"), 2*turn)
	})
	t.Log("with a rule for each service, the turns differ")
	limits.Rules = []config.Rule{{Name: "r", Per: config.PerUserService, Rate: perSecond(9), Burst: 9}}
	withLimiter(t, limits, func(t *testing.T, l *Limiter) {
		keepSending(t, l, 200, read("a", "compute"))
		wantTurnWithin(t, l, write("a", "network"), 2*turn)
	})
	t.Log("on a shared store, also through another replica")
	synctest.Test(t, func(t *testing.T) {
		shared, limits := &oneSharedBucket{rate.NewLimiter(5, 5)}, config.Limits{Rate: perSecond(5), Burst: 5}
		polled, other := newLimiter(shared, limits), newLimiter(shared, limits)
		keepSending(t, polled, 200, read("a", "compute"))
		wantTurnWithin(t, polled, write("a", "compute"), turn)
		wantTurnWithin(t, other, write("a", "compute"), 2*turn)
	})
}

func TestWritesDoNotStarveReads(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(5), Burst: 5}, func(t *testing.T, l *Limiter) {
		keepSending(t, l, 200, write("a", "compute"))
		wantTurnWithin(t, l, read("a", "compute"), time.Second)
	})
}

func TestUsersTakeTurnsAtABucketThatTheyShare(t *testing.T) {
	rule := config.Rule{Name: "r", Per: config.PerAll, Rate: perSecond(5), Burst: 1}
	withLimiter(t, config.Limits{Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		keepSending(t, l, 200, read("a", "compute"))
		wantTurnWithin(t, l, read("b", "compute"), 400*time.Millisecond)
	})
}

func TestObjectStorageHasALargerDefaultUnlessARateIsSet(t *testing.T) {
	limits := config.Default().Limits
	withLimiter(t, limits, func(t *testing.T, l *Limiter) {
		for range 2 * objectsRate / 50 {
			wantAdmitted(t, l, write("a", "object-store"), 50)
		}
		wantAdmitted(t, l, write("a", "object-store"), 0)
		wantAdmitted(t, l, read("a", "network"), 50)
	})
	limits.Rate, limits.Burst = perSecond(5), 5
	withLimiter(t, limits, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, write("a", "object-store"), 5)
		wantAdmitted(t, l, read("a", "network"), 0)
	})
}

func TestARuleKnowsAServiceByItsAliases(t *testing.T) {
	rule := config.Rule{Name: "r", Match: config.Match{Service: []string{"volumev3"}}, Rate: perSecond(1), Burst: 3}
	withLimiter(t, config.Limits{Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, read("a", "block-storage"), 3)
	})
}

func TestARequestThatOneRuleRefusesIsChargedToNone(t *testing.T) {
	rule := config.Rule{Name: "r", Per: config.PerProjectService, Rate: perSecond(20), Burst: 3}
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 5, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, read("a", "network"), 3)
		wantAdmitted(t, l, read("b", "network"), 0)
		wantAdmitted(t, l, read("a", "compute"), 2)
		wantAdmitted(t, l, read("b", "compute"), 1)
	})
}

func TestRulesMatch(t *testing.T) {
	for want, matches := range map[bool][]config.Match{
		true: {
			{}, {Service: []string{"dns", "network"}, Method: []string{"GET"}}, {User: []string{"a"}}, {User: []string{"Name-A@default"}},
			{Project: []string{"p"}}, {Path: []string{"/v2/things*"}}, {Path: []string{"/api/*/1"}},
		},
		false: {
			{Service: []string{"network"}, Method: []string{"POST"}}, {User: []string{"name-a"}}, {User: []string{"name-a@other"}},
			{Project: []string{"a"}}, {Path: []string{"/things*"}}, {Path: []string{"/v2/things"}}, {Path: []string{"/v./things/1"}}, {Login: true},
		},
	} {
		for _, match := range matches {
			limits := config.Limits{Rate: perSecond(1), Burst: 1, Rules: []config.Rule{{Match: match, Exempt: true}}}
			withLimiter(t, limits, func(t *testing.T, l *Limiter) {
				if exempt := admitted(l, read("a", "network")) == 50; exempt != want {
					t.Errorf("%+v: exempt is %t", match, exempt)
				}
			})
		}
	}
}

func TestARuleCanReplaceTheDefault(t *testing.T) {
	rule := config.Rule{Name: "nova", Match: config.Match{User: []string{"a"}}, Rate: perSecond(9), Burst: 9, ReplacesDefault: true}
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, read("a", "network"), 9)
		wantAdmitted(t, l, read("b", "network"), 1)
	})
}

func TestNamingAUserInALoginDrainsNoneOfTheirBuckets(t *testing.T) {
	rule := config.Rule{Name: "logins", Match: config.Match{Login: true}, Rate: config.Rate{Count: 60, Window: time.Minute}, Burst: 4}
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 10, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, login("a", "stranger", ""), 4)
		wantAdmitted(t, l, login("a", "home", "a"), 4)
		wantAdmitted(t, l, login("a", "office", "a"), 0) // one user, wherever from
		wantAdmitted(t, l, login("b", "home", "b"), 4)
		wantAdmitted(t, l, login("c", "home", "c"), 2) // the address's own bucket is empty
		wantAdmitted(t, l, read("a", "network"), 10)
	})
}

func TestVersionDocumentsDoNotWaitBehindTheUsersOtherRequests(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1}, func(t *testing.T, l *Limiter) {
		req := read("a", "network")
		wantAdmitted(t, l, req, 1)
		req.VersionDocument = true
		wantAdmitted(t, l, req, 50)
	})
}

func TestAFloodOfAddressesIsBoundedAndRefillsNobody(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, read("a", "network"), 1)
		stranger := read("", "network")
		for i := range 2 * maxUnverifiedBuckets {
			stranger.Address = strconv.Itoa(i)
			_, _ = waitFor(t.Context(), l, stranger, 0)
		}
		l.Sweep()
		if len(l.local.unverified) > maxUnverifiedBuckets+1 {
			t.Errorf("%d buckets", len(l.local.unverified))
		}
		wantAdmitted(t, l, read("a", "network"), 0)
		wantAdmitted(t, l, read("b", "network"), 1)
		time.Sleep(time.Minute)
		if l.Sweep(); len(l.local.unverified)+len(l.local.verified) != 0 {
			t.Error("idle buckets are kept")
		}
	})
}

func TestAReloadKeepsBuckets(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 5}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, read("a", "network"), 5)
		l.Configure(config.Limits{Rate: perSecond(3), Burst: 9})
		wantAdmitted(t, l, read("a", "network"), 0)
		time.Sleep(time.Second)
		wantAdmitted(t, l, read("a", "network"), 3)
	})
}

// oneSharedBucket is a store with a single bucket, whatever the key.
type oneSharedBucket struct{ *rate.Limiter }

func (s *oneSharedBucket) Reserve(_ context.Context, _ []store.Charge, maxWait time.Duration) (time.Duration, int, error) {
	wait := max(0, time.Duration((1-s.Tokens())/float64(s.Limit())*float64(time.Second)))
	if wait <= maxWait {
		s.ReserveN(time.Now(), 1)
	}
	return wait, 0, nil
}

func (s *oneSharedBucket) Refund(context.Context, []store.Charge) error {
	s.ReserveN(time.Now(), -1)
	return nil
}

type sharedStore struct {
	wait time.Duration
	err  error
}

func (s *sharedStore) Reserve(context.Context, []store.Charge, time.Duration) (time.Duration, int, error) {
	return s.wait, 0, s.err
}

func (*sharedStore) Refund(context.Context, []store.Charge) error { return nil }

func TestTheSharedStoreDecidesUntilItFails(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 5}, func(t *testing.T, l *Limiter) {
		l.shared = &sharedStore{wait: time.Second}
		wantAdmitted(t, l, read("a", "network"), 0)
		l.shared = &sharedStore{err: errors.New("down")}
		wantAdmitted(t, l, read("a", "network"), 5)
	})
}

func TestWaitingRequestsAreCapped(t *testing.T) {
	withLimiter(t, config.Limits{}, func(t *testing.T, l *Limiter) {
		var all sync.WaitGroup
		entered := func(owners int, verified bool) int {
			before := l.waiting
			for i := range min(2*maxWaitingPerOwner*owners, maxWaiting) {
				r := read("", "network")
				if r.Address = strconv.Itoa(i % owners); verified {
					r.User.ID = "user " + r.Address
				}
				all.Go(func() { _ = l.Sleep(t.Context(), arrive(r, 0), time.Second) })
			}
			synctest.Wait()
			return l.waiting - before
		}
		if one, strangers, users := entered(1, false), entered(99, false), entered(99, true); one != maxWaitingPerOwner || one+strangers != maxWaiting/2 || users != maxWaiting/2 {
			t.Errorf("entered %d, %d and %d", one, strangers, users)
		}
		wantAdmitted(t, l, read("new", "network"), 50) // it need not wait
		all.Wait()
		wantIdle(t, l)
		if err := l.Sleep(t.Context(), arrive(read("new", "network"), 0), time.Second); err != nil {
			t.Errorf("leaving made no room: %v", err)
		}
	})
}
