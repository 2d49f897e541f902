package auth_test

import (
	"testing"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestOnlyA401ForTheSecretIsARefusal(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.AddUser(fakecloud.User{Name: "eve", Password: "right", Expired: true})
		r.cloud.AddUser(fakecloud.User{Name: "mia", Password: "right", TOTPSecret: "secret"})
		for _, c := range []struct {
			user, password, project string
			refused                 bool
		}{
			{"eve", "right", "demo", false}, {"mia", "right", "demo", false}, {"bob", "right", "dmeo", false}, {"bob", "right", "demo", false},
			{"bob", "a", "demo", true}, {"bob", "a", "demo", true}, {"bob", "b", "demo", true}, {"bob", "c", "demo", true}, {"bob", "held", "demo", false},
		} {
			login := r.read(tokensPath, v3(`"name":"`+c.user+`","domain":{"id":"default"}`, c.password, c.project))
			if auth.Refused(r.guard.Login(r.Context(), login, r.keystone)) != c.refused {
				t.Errorf("wrong about %+v", c)
			}
		}
	})
}

func TestAForgottenRefusalIsRetriedWithinItsShare(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for _, script := range []string{"stale=401", "stale=401", "stale=429"} {
			if err := r.guard.ForgetRefusal(r.Context(), r.read(tokensPath, v3(byName, "stale", "demo"))); err != nil {
				t.Fatal(err)
			}
			r.expect(script)
		}
		r.wantFailures(2)
	})
}
