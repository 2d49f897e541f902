package auth_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
)

func TestReplicasWithoutTheirStoreSendNoPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		var replicas []*rig
		for range 6 {
			replica := r.replica()
			replica.expect("right=201")
			replicas = append(replicas, replica)
		}
		r.store.fail(errors.New("down"))
		for _, replica := range replicas {
			replica.expect("right=201")
		}
		r.cloud.SetPassword(r.bob, "new")
		for _, replica := range replicas {
			replica.expect("right=503 new=503")
		}
		r.wantChecks(6)
	})
}

func TestAWitnessIsNoOracleAndExpires(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		r.store.fail(errors.New("down"))
		stranger := r.from("stranger")
		stranger.expect("a=503 b=503 c=503 d=503")
		r.expect("right=201") // a trade clears no guess
		stranger.expect("e=503 right=429")
		r.store.fail(nil)
		stranger.expect("right=429")
		r.store.fail(errors.New("down"))
		time.Sleep(56 * time.Minute)
		r.expect("right=503")
	})
}

func TestAWitnessServesOnlyWhatTheRecordShowsProven(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		r.cloud.SetDirectoryPassword(r.bob, "new")
		r.replica().expect("right=401")
		r.expect("right=401")
		r.store.fail(errors.New("down"))
		r.expect("right=503")
	})
}

func TestAWitnessNeverServesASecondFactorOrAChange(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		r.store.fail(errors.New("down"))
		r.wantStatus(r.post(tokensPath, withPasscode("bob", "right", "000000")), 503)
		r.wantStatus(r.post("/v3/users/"+r.bob+"/password", `{"user":{"original_password":"right","password":"next"}}`), 503)
	})
}

func TestAWitnessRidesOutLostAnswersAndThrottling(t *testing.T) {
	for _, status := range []int{502, 429} {
		withRig(t, plain, func(r *rig) {
			r.expect("right=201")
			r.network = instead(status, "Retry-After", "3600")
			for range 40 {
				r.expect("right=201")
				time.Sleep(30 * time.Second)
			}
			if status := r.status(); len(status) > 0 && status[0].Left == 0 {
				t.Errorf("status is %+v", status)
			}
			// The old password does not outlive the fault for long.
			r.network = reliable
			r.cloud.SetDirectoryPassword(r.bob, "new")
			time.Sleep(duration)
			r.expect("right=401")
		})
	}
}

func TestAPasswordThatArrivesEarlyGetsInWhenKeystoneHasIt(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		for range 60 {
			r.expect("new=401")
			time.Sleep(time.Second)
		}
		r.wantFailures(1)
		r.cloud.SetPassword(r.bob, "new")
		time.Sleep(2 * time.Second)
		r.expect("new=201")
	})
}

func TestARevokedWitnessAddsNoRetry(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201 typo=401")
		r.cloud.SetPassword(r.bob, "new")
		for range 5 {
			time.Sleep(20 * time.Minute)
			r.expect("typo=401 typo=401")
		}
		r.wantChecks(3)
	})
	withRig(t, plain, func(r *rig) { // revoked before the refusal
		r.expect("right=201")
		r.cloud.SetPassword(r.bob, "new")
		r.expect("typo=401")
		time.Sleep(time.Minute)
		r.expect("typo=401")
		r.wantFailures(1)
	})
}

func TestAFailedTradeSendsNoPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.network = func(c call) (*keystone.Answer, error) {
			if !c.hasPassword() {
				return answer(502)
			}
			return c.deliver(), nil
		}
		r.expect("right=502")
		r.wantChecks(1)
	})
}

func TestAnAddressBecomesKnownByTheWitnessOrAProofByID(t *testing.T) {
	for name, logIn := range map[string]func(*rig){
		"witness": func(r *rig) {
			r.expect("right=201")
			r.store.fail(errors.New("down"))
			r.from("late").expect("right=201")
			r.store.fail(nil)
			r.upkeep()
		},
		"id": func(r *rig) {
			var first sync.WaitGroup
			body := v3(fmt.Sprintf(`"id":%q`, r.bob), "right", "demo")
			first.Go(func() { r.post(tokensPath, body) })
			time.Sleep(checkTime / 2)
			r.wantStatus(r.from("late").post(tokensPath, body), 201)
			first.Wait()
			r.wantChecks(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, plain, func(r *rig) {
				logIn(r)
				r.from("stranger").expect("a=401 b=401 c=401 d=429 e=429 right=429")
				r.from("late").expect("right=201")
			})
		})
	}
}

func TestAnExpiredPasswordLosesItsWitness(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		r.network = func(c call) (*keystone.Answer, error) {
			if c.hasPassword() {
				return &keystone.Answer{Status: 401, Body: []byte(`{"error":{"message":"The password is expired"}}`)}, nil
			}
			return c.deliver(), nil
		}
		r.expect("right=401")
		r.store.fail(errors.New("down"))
		r.expect("right=503")
	})
}
