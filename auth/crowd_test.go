package auth_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const (
	hashTime  = 40 * time.Millisecond // on a busy machine
	checkTime = 250 * time.Millisecond
)

func (r *rig) loginAs(name string) *keystone.Answer {
	return r.post(tokensPath, v3(fmt.Sprintf(`"name":%q,"domain":{"name":"Default"}`, name), "right", "demo"))
}

func TestTwoHundredUsersAtOneAddressAreEachHashedOnce(t *testing.T) {
	const users = 200
	withRig(t, fakecloud.Options{}, func(r *rig) {
		hashes := auth.HashTakes(r.T, hashTime)
		for i := range users {
			r.cloud.AddUser(fakeUser(fmt.Sprint("user", i), ""))
		}
		for _, round := range []string{"first", "second"} {
			together(users, func(i int) {
				if got := r.loginAs(fmt.Sprint("user", i)); got.Status != http.StatusCreated {
					r.Errorf("the %s login of user %d got %d %s", round, i, got.Status, got.Header.Get("Local"))
				}
			})
		}
		if hashes.Load() != users {
			r.Errorf("%d hashes for %d users", hashes.Load(), users)
		}
	})
}

func TestMadeUpNamesDelayOnlyTheirOwnAddresses(t *testing.T) {
	const addresses, names = 6, 1500 // 30 s of hashing
	withRig(t, fakecloud.Options{}, func(r *rig) {
		r.cloud.AddUser(fakeUser("alice", ""))
		r.cloud.AddUser(fakeUser("carol", ""))
		flooder := func(i int) *rig { return r.from(fmt.Sprint("10.6.6.", i%addresses)) }
		flooder(0).wantStatus(flooder(0).loginAs("alice"), http.StatusCreated)
		r.restart() // which forgets the hash of her password
		auth.HashTakes(r.T, hashTime)

		began := time.Now()
		answers := make([]*keystone.Answer, names)
		var flood sync.WaitGroup
		for i := range names {
			flood.Go(func() { answers[i] = flooder(i).loginAs(fmt.Sprint("nobody", i)) })
		}
		synctest.Wait()
		for name, from := range map[string]*rig{"bob": r, "alice": flooder(0)} {
			arrived := time.Now()
			got := from.loginAs(name)
			if waited := time.Since(arrived) - checkTime; got.Status != http.StatusCreated || waited > (addresses+2)*hashTime {
				r.Errorf("%s got %d after waiting %s", name, got.Status, waited)
			}
		}

		flood.Wait()
		if took := time.Since(began); took > 26*time.Second {
			r.Errorf("the flood was held for %s", took)
		}
		for _, got := range answers {
			if got.Status != http.StatusUnauthorized {
				r.wantSaid(got, http.StatusTooManyRequests, "Waiting helps")
			}
		}
		arrived := time.Now()
		r.wantStatus(flooder(0).loginAs("carol"), http.StatusCreated)
		if waited := time.Since(arrived) - checkTime; waited > hashTime {
			r.Errorf("after the flood, a first login from its address waited %s", waited)
		}
	})
}

func TestAStormOfOneUserWaitsForOneCheckAlone(t *testing.T) {
	withRig(t, fakecloud.Options{}, func(r *rig) {
		r.expect("right=201")
		time.Sleep(time.Minute)
		hashes, writes, began := auth.HashTakes(r.T, hashTime), r.store.writes, time.Now()
		together(50, func(int) { r.expect("right=201") })
		r.wantChecks(2)
		// One write stores the attempt, and one its answer.
		if took := time.Since(began); took != checkTime || hashes.Load() != 0 || r.store.writes-writes != 2 {
			r.Errorf("it took %s, %d hashes and %d writes", took, hashes.Load(), r.store.writes-writes)
		}
	})
}

func TestTwentyProcessesLogInTwoAtATime(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.network = func(c call) (*keystone.Answer, error) {
			if c.hasPassword() {
				time.Sleep(time.Second - checkTime)
			}
			return c.deliver(), nil
		}
		began := time.Now()
		together(20, func(int) { r.replica().expect("right=201") })
		if took := time.Since(began); took > 14*time.Second {
			t.Errorf("they took %s", took)
		}
		r.cloud.SetPassword(r.bob, "new")
		together(20, func(int) { r.replica().expect("right=401") })
		r.wantFailures(2)
	})
}
