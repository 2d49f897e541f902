package limit

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
	"github.com/osproxy/osproxy/metrics"
)

func perSecond(n int) config.Rate { return config.Rate{Count: n, Window: time.Second} }

func withLimiter(t *testing.T, limits config.Limits, test func(*testing.T, *Limiter)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := New(nil, metrics.New(prometheus.NewRegistry()))
		l.Configure(limits)
		test(t, l)
	})
}

func request(user, service string) *Request {
	entity := keystone.Entity{ID: user, Name: "name-" + user, Domain: keystone.Domain{ID: "default", Name: "Default"}}
	return &Request{
		Method: "GET", Address: "10.0.0.1", Identity: &keystone.Identity{User: entity, Project: keystone.Entity{ID: "p"}},
		Route: catalog.Route{Clean: "/api/v2/things/1", Endpoint: &catalog.Endpoint{Type: service, Root: "/api"}},
	}
}

func login(claim, address, regular string) *Request {
	req := request(regular, "identity")
	req.Login, req.Claim, req.Address = true, claim, address
	return req
}

// admitted counts how many of 50 requests go at once.
func admitted(l *Limiter, req *Request) (n int) {
	for range 50 {
		if _, err := l.Reserve(req, 0); err == nil {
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

func TestRequestsAreHeldInTurnThenRefused(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(2), Burst: 1}, func(t *testing.T, l *Limiter) {
		var tickets []Ticket
		for i := range 5 {
			ticket, err := l.Reserve(request("a", "network"), 2*time.Second)
			if want := time.Duration(i) * time.Second / 2; err != nil || ticket.Wait != want {
				t.Fatalf("request %d waits %s, want %s: %v", i, ticket.Wait, want, err)
			}
			tickets = append(tickets, ticket)
		}
		for range 3 { // refusals cost nothing
			_, err := l.Reserve(request("a", "network"), 2*time.Second)
			if refusal, _ := errors.AsType[*apierror.Error](err); refusal == nil || refusal.RetryAfter != 2500*time.Millisecond ||
				refusal.Header["RateLimit"][0] != `"default";r=0;t=3` || refusal.Header["RateLimit-Policy"][0] != `"default";q=2;w=1` { //nolint:staticcheck // spelled as the draft does
				t.Fatalf("got %+v", refusal)
			}
		}
		l.Refund(tickets[1]) // abandoned, with others behind it
		if ticket, err := l.Reserve(request("a", "network"), 2*time.Second); err != nil || ticket.Wait != 2*time.Second {
			t.Errorf("after a refund: %s, %v", ticket.Wait, err)
		}
		wantAdmitted(t, l, request("b", "network"), 1)
	})
}

func TestARequestThatOneRuleRefusesIsChargedToNone(t *testing.T) {
	rule := config.Rule{Name: "r", Per: config.PerProjectService, Rate: perSecond(20), Burst: 3}
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 5, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, request("a", "network"), 3)
		wantAdmitted(t, l, request("b", "network"), 0)
		wantAdmitted(t, l, request("a", "compute"), 2)
		wantAdmitted(t, l, request("b", "compute"), 1)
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
				if exempt := admitted(l, request("a", "network")) == 50; exempt != want {
					t.Errorf("%+v: exempt is %t", match, exempt)
				}
			})
		}
	}
}

func TestARuleCanReplaceTheDefault(t *testing.T) {
	rule := config.Rule{Name: "nova", Match: config.Match{User: []string{"a"}}, Rate: perSecond(9), Burst: 9, ReplacesDefault: true}
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1, Rules: []config.Rule{rule}}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, request("a", "network"), 9)
		wantAdmitted(t, l, request("b", "network"), 1)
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
		wantAdmitted(t, l, request("a", "network"), 10)
	})
}

func TestVersionDocumentsAreNotHeldUpByTheUsersOtherRequests(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1}, func(t *testing.T, l *Limiter) {
		req := request("a", "network")
		wantAdmitted(t, l, req, 1)
		req.Discovery = true
		wantAdmitted(t, l, req, 50)
	})
}

func TestAFloodOfAddressesIsBoundedAndRefillsNobody(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 1}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, request("a", "network"), 1)
		lookups := 0
		for i := range 2 * maxStrangerBuckets {
			_, _ = l.Reserve(login("", strconv.Itoa(i), ""), 0)
			if _, allowed := l.ReserveLookup(strconv.Itoa(i)); allowed {
				lookups++
			}
		}
		l.Sweep()
		if len(l.local.strangers) > maxStrangerBuckets+2 || lookups != 200 {
			t.Errorf("%d buckets and %d lookups", len(l.local.strangers), lookups)
		}
		wantAdmitted(t, l, request("a", "network"), 0)
		wantAdmitted(t, l, request("b", "network"), 1)
		time.Sleep(time.Minute)
		if l.Sweep(); len(l.local.strangers)+len(l.local.verified) != 0 {
			t.Error("idle buckets are kept")
		}
	})
}

func TestAReloadKeepsBuckets(t *testing.T) {
	withLimiter(t, config.Limits{Rate: perSecond(1), Burst: 5}, func(t *testing.T, l *Limiter) {
		wantAdmitted(t, l, request("a", "network"), 5)
		l.Configure(config.Limits{Rate: perSecond(3), Burst: 9})
		wantAdmitted(t, l, request("a", "network"), 0)
		time.Sleep(time.Second)
		wantAdmitted(t, l, request("a", "network"), 3)
	})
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
		wantAdmitted(t, l, request("a", "network"), 0)
		l.shared = &sharedStore{err: errors.New("down")}
		wantAdmitted(t, l, request("a", "network"), 5)
	})
}

func TestHeldRequestsAreCapped(t *testing.T) {
	var held Held
	entered := func(owners int, verified bool) (n int) {
		for i := range 2 * maxHeld {
			if held.Enter(strconv.FormatBool(verified)+strconv.Itoa(i%owners), verified) == nil {
				n++
			}
		}
		return n
	}
	if one, strangers, users := entered(1, false), entered(99, false), entered(99, true); one != maxHeldPerOwner || one+strangers != maxHeld/2 || users != maxHeld/2 {
		t.Errorf("entered %d, %d and %d", one, strangers, users)
	}
	if held.Leave("true0"); held.Enter("new", true) != nil {
		t.Error("leaving made no room")
	}
}
