package auth_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
)

func (r *rig) upkeep() { _, _ = r.guard.Upkeep(r.Context()) }

func (s *flakyStore) fail(err error) { s.change(func() { s.err = err }) }

func (s *flakyStore) empty() {
	s.change(func() { s.records, s.rest, s.founded = map[string][]byte{}, map[place][]byte{}, time.Now() })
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
		if dropped, err := r.accounts().ForgetUnconfirmed(t.Context()); dropped != 1 || err != nil {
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
			if _, err := r.accounts().AtRisk(t.Context()); err == nil || string(r.store.records["name:bob"]) != damaged {
				t.Errorf("%s: status said %v", damaged, err)
			}
		})
	}
}

func (r *rig) fixture(name string) []byte {
	record, err := os.ReadFile("testdata/" + name)
	if err != nil {
		r.Fatal(err)
	}
	return record
}

// asFirstRelease has the auth URL that salts the passwords in that release's fixtures.
func (r *rig) asFirstRelease() *rig {
	r.store.own = ""
	return r.at("")
}

// The record has a refused attempt, a lost one, and one in flight.
func TestFormat1RecordsOfTheSecondReleaseOpenWhole(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.store.records["name:bob"] = r.fixture("second-release-bob.json")
		r.store.records["name:hunter2"] = r.fixture("second-release-unconfirmed.json")
		time.Sleep(time.Minute)
		if status := r.status(); len(status) != 2 || status[0].Spent != 3 || len(status[0].Senders) != 1 || status[1].Spent != 1 {
			t.Errorf("status is %+v", status)
		}
		r.wantSaid(r.post(tokensPath, v3(`"name":"hunter2","domain":{"name":"Default"}`, "bob", "demo")), 401, "already refused")
		r.expect("stale=401 c=429")
		r.wantChecks(0)
		r.expect("right=201")
	})
}

func TestFormat1RecordsUnderATrailingDotStillCount(t *testing.T) {
	for _, url := range []string{authURL, dottedURL} {
		withRig(t, plain, func(r *rig) {
			old := place{dottedURL, "accounts", "name:bob"}
			r.store.rest[old] = r.fixture("second-release-bob.json")
			r = r.at(url)
			time.Sleep(time.Minute)
			if status := r.status(); len(status) != 1 || status[0].Name != "bob@Default" || status[0].Spent != 3 {
				t.Errorf("status is %+v", status)
			}
			r.wantSaid(r.login("c"), 429, "3 of 4")
			time.Sleep(lockout.LateTime)
			r.by(lockout.ReleaseAsked).expect("right=201")
			r.expect("right=201")
			if !bytes.Equal(r.store.rest[old], r.fixture("second-release-bob.json")) {
				t.Error("the old record was changed")
			}
		})
	}
}

// The fixture holds the format, the folding of keys and the hash's settings to what has been released.
func TestAFormat1RecordOpensWhole(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r = r.asFirstRelease()
		r.store.records["name:bob"] = r.fixture("record-v1.json")
		r.expect("stale=401 c=429")
		r.wantFailures(0)
		r.expect("right=201")
	})
}

// The first release kept a name with an iota under another key than today's.
func TestAFormat1RecordOfAGreekNameIsFound(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r = r.asFirstRelease()
		r.store.records["name:νικοσ"] = r.fixture("record-v1-iota.json")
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
		if dropped, err := r.accounts().ForgetUnconfirmed(t.Context()); dropped != 1 || err != nil {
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
		if _, err := r.accounts().AtRisk(t.Context()); !errors.Is(err, auth.ErrUnusedStore) {
			t.Errorf("got %v", err)
		}
		r.upkeep()
		if _, err := r.accounts().AtRisk(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
