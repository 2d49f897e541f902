package auth_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const internalURL = "https://internal.test:5000"

// given is another process, which was given a threshold.
func (r *rig) given(threshold int) *rig {
	other := r.with(func(c *config.Config) { c.Lockout.Threshold, c.Lockout.ThresholdGiven = threshold, true })
	other.upkeep()
	return other
}

func (r *rig) wantThreshold(want string) {
	r.Helper()
	if got := r.accounts().Threshold().String(); got != want {
		r.Fatalf("got %s, want %s", got, want)
	}
}

// withTwoURLs has seen a catalog that lists both. Bob has not logged in.
func withTwoURLs(t *testing.T, test func(public, internal *rig)) {
	t.Helper()
	withRig(t, plain, func(r *rig) {
		r.cloud.Register(fakecloud.Service{Type: "identity", Interface: "internal", URL: internalURL + "/v3/"})
		r.cloud.AddUser(fakeUser("ann", ""))
		r.wantStatus(r.loginAs("ann"), 201)
		test(r, r.at(internalURL))
	})
}

func TestTheStoreKeepsTheLowestThresholdUntilItIsForgotten(t *testing.T) {
	withRig(t, fakecloud.Options{Threshold: 10}, func(r *rig) {
		r.wantThreshold("an assumed lockout threshold of 5")
		r.given(10)
		r.expect("a=401 b=401 c=401 d=401 e=401 f=401")

		strict := r.given(3)
		r.given(10).wantSaid(r.login("g"), 429, "6 of 2")
		if status := r.status(); status[0].Spent != 6 || status[0].Left != 0 {
			t.Errorf("status is %+v", status)
		}

		if forgotten, err := r.accounts().ForgetThreshold(r.Context()); forgotten != 3 || err != nil {
			t.Fatal(forgotten, err)
		}
		strict.upkeep()
		r.upkeep()
		r.wantThreshold("an assumed lockout threshold of 5")
		strict.expect("g=429")
		r.given(10).expect("g=401 h=401 i=401 j=429")
		r.wantFailures(9)
	})
}

func TestAStoreThatComesBackEmptyRegainsItsThresholdAndURLs(t *testing.T) {
	withTwoURLs(t, func(public, internal *rig) {
		public.given(3)
		public.expect("a=401")
		public.store.empty()
		public.replica().upkeep() // which knows nothing, and is first
		public.upkeep()
		internal.wantSaid(internal.login("b"), 401)
		internal.wantSaid(internal.login("c"), 429, "2 of 2")
	})
}

func TestAThresholdGivenWhileTheStoreIsDownIsStoredLater(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.store.fail(errors.New("down"))
		strict := r.given(3)
		r.store.fail(nil)
		strict.upkeep()
		r.wantThreshold("a lockout threshold of 3")
	})
}

func TestAThresholdIsForgottenAtEveryURL(t *testing.T) {
	withTwoURLs(t, func(public, internal *rig) {
		internal.given(3)
		public.wantThreshold("a lockout threshold of 3")
		if forgotten, err := public.accounts().ForgetThreshold(public.Context()); forgotten != 3 || err != nil {
			t.Fatal(forgotten, err)
		}
		internal.wantThreshold("an assumed lockout threshold of 5")
	})
}

func TestNoPasswordIsSentPastARecordThatCannotBeRead(t *testing.T) {
	for _, at := range []place{{authURL, "guard", "cloud"}, {internalURL, "guard", "cloud"}, {internalURL, "accounts", "name:bob"}} {
		for _, content := range []string{`{"version":`, `{"version":2}`} {
			withTwoURLs(t, func(public, _ *rig) {
				public.store.rest[at] = []byte(content)
				public.expect("right=503")
				public.wantChecks(1)
				delete(public.store.rest, at)
				public.expect("right=201")
			})
		}
	}
}

func TestACatalogThatDoesNotListThisURLLinksNothing(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.Register(fakecloud.Service{Type: "identity", Interface: "internal", URL: internalURL})
		clone := r.at("https://clone.test")
		clone.expect("right=201 a=401")
		if r.upkeep(); len(r.status()) != 0 {
			t.Errorf("status is %+v", r.status())
		}
	})
}

func TestAnAttemptThatIsOneTooManyIsTakenBack(t *testing.T) {
	withTwoURLs(t, func(public, internal *rig) {
		internal.expect("a=401 b=401 c=401")
		theirs := place{internalURL, "accounts", "name:bob"}
		before := public.store.rest[theirs]
		internal.expect("d=401")
		// The fourth appears only once the public URL has stored its own.
		after := public.store.rest[theirs]
		public.store.rest[theirs] = before
		public.store.afterWrite = func() {
			if strings.Contains(string(public.store.records["name:bob"]), `"attempts"`) {
				public.store.rest[theirs] = after
			}
		}
		public.wantSaid(public.login("e"), 429, "4 of 4")
		public.wantFailures(4)
	})
}

func TestAnIDAndANameThatOneURLHasLinkedShareTheBudgetAtAll(t *testing.T) {
	withTwoURLs(t, func(public, internal *rig) {
		byID := func(r *rig, password string) *keystone.Answer {
			return r.post(tokensPath, v3(`"id":"`+r.bob+`"`, password, "demo"))
		}
		public.expect("right=201")
		internal.wantStatus(byID(internal, "a"), 401)
		internal.expect("b=401")
		public.expect("c=401 d=429")
		internal.expect("d=429")
		internal.wantStatus(byID(internal, "d"), 429)
		public.wantFailures(3)
	})
}

func TestStatusAndResetCoverTheAttemptsAtAnotherURL(t *testing.T) {
	withTwoURLs(t, func(public, internal *rig) {
		internal.expect("a=401 b=401 c=401 d=401")
		if status := public.status(); len(status) != 1 || status[0].Left != 0 || status[0].Name == keystone.Mask("bob")+"@Default" {
			t.Errorf("status is %+v", status)
		}
		public.expect("right=429")
		time.Sleep(time.Second)
		public.release("bob", true)
		public.expect("right=201")
		if status := internal.status(); len(status) != 1 || status[0].Spent != 4 {
			t.Errorf("another's record was cleared: %+v", status)
		}
	})
}
