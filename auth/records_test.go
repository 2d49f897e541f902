package auth_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
)

func (r *rig) upkeep() { _, _ = r.guard.Upkeep(r.Context()) }

func (s *flakyStore) fail(err error) { s.change(func() { s.err = err }) }

func (s *flakyStore) empty() {
	s.change(func() { s.records, s.founded = map[string][]byte{}, time.Now() })
}

func TestReplicasShareOneBudget(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		together(10, func(int) { r.replica().expect("stale=401") })
		r.wantFailures(1)
		together(10, func(int) { r.replica().expect("right=201") })
	})
}

func TestADeadReplicasAttemptIsSpentAndBlocksNobody(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		doomed := r.replica()
		var atDeath []byte
		doomed.network = func(c call) (*keystone.Answer, error) {
			atDeath = r.store.records["name:bob"]
			return c.deliver(), nil
		}
		doomed.expect("stale=401")
		r.store.records["name:bob"] = atDeath
		r.expect("stale=401 stale=401")
		r.wantFailures(2)
		if status := r.status(); status[0].Spent != 2 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestASlowAnswerIsNotTakenForADeadReplica(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		slow := r.replica()
		slow.network = func(c call) (*keystone.Answer, error) {
			time.Sleep(20 * time.Second)
			return c.deliver(), nil
		}
		together(2, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			[]*rig{slow, r}[i].expect("stale=401")
		})
		r.wantFailures(1)
	})
}

func TestWithoutTheStoreNoPasswordIsSent(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		other := r.replica()
		other.expect("typo=401")
		r.expect("right=201")
		r.store.fail(errors.New("down"))
		r.expect("right=201 new=503 right=201")
		other.expect("right=503")
		r.cloud.SetPassword(r.bob, "new")
		r.expect("right=503 right=503")
		r.wantFailures(0)
		r.store.fail(nil)
		r.upkeep()
		other.expect("right=401")
		r.wantFailures(1)
		other.expect("new=201")
	})
}

func TestAStoreThatComesBackEmptyGivesNoFreshShare(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		outdated := r.replica()
		outdated.expect("a=401")
		r.expect("stale=401")
		r.store.empty()
		together(3, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			[]func(){func() { r.replica().expect("stale=401") }, outdated.upkeep, r.upkeep}[i]()
		})
		r.wantFailures(2)
	})
}

func TestAReplicaThatRestoresLateAddsWhatItKnew(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401 b=401")
		r.store.empty()
		fresh := r.replica()
		fresh.expect("c=401")
		r.upkeep()
		fresh.expect("a=401 d=401 e=429")
		r.wantFailures(4)
	})
}

func TestARunningProxyHonoursARelease(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401")
		r.release("bob", true)
		r.upkeep()
		if status := r.status(); len(status) != 0 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestAFullStoreFreesNobodysBudget(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201 stale=401")
		madeUp := func(n int) *keystone.Answer {
			return r.post(tokensPath, v3(fmt.Sprintf(`"name":"u%d","domain":{"id":"default"}`, n), "x", "demo"))
		}
		r.wantStatus(madeUp(1), 401)
		r.store.full = true
		if answer := r.wantStatus(madeUp(2), 503); !strings.Contains(answer.Header.Get("Local"), "--unconfirmed") {
			t.Errorf("the answer shows no way out: %v", answer.Header)
		}
		if dropped, err := auth.ForgetUnconfirmed(t.Context(), r.store); dropped != 1 || err != nil {
			t.Errorf("dropped %d, %v", dropped, err)
		}
		r.expect("stale=401")
		r.wantFailures(1)
	})
}

func TestADamagedRecordIsNeverTakenForAnEmptyOne(t *testing.T) {
	for _, damaged := range []string{`{}`, `{"version":1,"key":"name:bob","attempts":7}`, `{"version":2,"key":"name:bob"}`} {
		withRig(t, plain, func(r *rig) {
			r.store.records["name:bob"] = []byte(damaged)
			r.expect("stale=503")
			if _, err := auth.Status(t.Context(), r.store, auth.PolicyOf(r.config)); err == nil || string(r.store.records["name:bob"]) != damaged {
				t.Errorf("%s: status said %v", damaged, err)
			}
		})
	}
}

// The fixture holds the format, the folding of keys and the hash's settings to what has been released.
func TestAFormat1RecordOpensWhole(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		record, err := os.ReadFile("testdata/record-v1.json")
		if err != nil {
			t.Fatal(err)
		}
		r.store.records["name:bob"] = record
		r.expect("stale=401 c=429")
		r.wantFailures(0)
		r.expect("right=201")
	})
}

// The first release kept a name with an iota under another key than today's.
func TestAFormat1RecordOfAGreekNameIsFound(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		record, err := os.ReadFile("testdata/record-v1-iota.json")
		if err != nil {
			t.Fatal(err)
		}
		r.store.records["name:νικοσ"] = record
		login := func(name, password string) *keystone.Answer {
			return r.post(tokensPath, v3(fmt.Sprintf(`"name":%q,"domain":{"name":"Default"}`, name), password, "demo"))
		}
		r.cloud.AddUser(fakeUser("Νίκος", ""))
		r.wantSaid(login("Νίκος", "stale"), 401, "already refused")
		r.wantStatus(login("Ν\u0345κος", "c"), 429)
		r.wantStatus(login("Νίκος", "right"), 201)
	})
}

func TestARunningProxyDoesNotUndoAPurge(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		other := r.replica()
		r.expect("a=401 b=401 c=401 d=401")
		other.expect("e=429")
		if dropped, err := auth.ForgetUnconfirmed(t.Context(), r.store); dropped != 1 || err != nil {
			t.Errorf("dropped %d, %v", dropped, err)
		}
		r.cloud.SetPassword(r.bob, "right")
		time.Sleep(time.Second)
		r.expect("a=401")
		other.expect("b=401")
		if status := r.status(); len(status) != 1 || status[0].Spent != 2 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestStatusOfAStoreThatNoProxyUsedIsNoAllClear(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		if _, err := auth.Status(t.Context(), r.store, auth.PolicyOf(r.config)); !errors.Is(err, auth.ErrUnusedStore) {
			t.Errorf("got %v", err)
		}
		r.upkeep()
		if _, err := auth.Status(t.Context(), r.store, auth.PolicyOf(r.config)); err != nil {
			t.Error(err)
		}
	})
}
