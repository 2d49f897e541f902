package auth_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/auth/lockout"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func TestTyposThatAreEachCorrectedNeverAddUp(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for i := range 7 {
			r.expect(fmt.Sprintf("typo%d=401 right=201", i))
		}
	})
}

func TestThreeTyposAndAHelpdeskReset(t *testing.T) {
	for _, way := range []string{"waiting", "release"} {
		withRig(t, plain, func(r *rig) {
			r.expect("right=201 a=401 b=401 c=401")
			r.cloud.SetPassword(r.bob, "new")
			r.wantSaid(r.login("new"), 429, `"bob@Default"`, "Waiting helps: this ends at 00:30:", "`osproxy release`")
			if way == "release" {
				r.by(lockout.ReleaseAsked).expect("new=201")
			} else {
				time.Sleep(duration)
				r.wantSaid(r.from("stranger").login("new"), 429, "Waiting does not help")
			}
			r.expect("new=201")
		})
	}
}

func TestANewUsersFourTypos(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401 b=401 c=401 d=401")
		r.wantSaid(r.login("right"), 429, "Waiting does not help", "`osproxy release`")
		r.by(lockout.ReleaseAsked).expect("right=428")
		r.wantFailures(4)
		r.by(lockout.ReleaseConfirmed).expect("right=201")
		r.expect("right=201")
	})
}

func TestAGatewayLetsOnlyAKnownAddressReleaseTheLastAttempts(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.config.Listen = "0.0.0.0:8443"
		r.restart()
		r.expect("right=201 a=401 b=401")
		stranger := r.from("stranger").by(lockout.ReleaseConfirmed)
		stranger.expect("c=401 d=403 e=403 f=403 g=403")
		r.wantSaid(stranger.login("right"), 429, "`osproxy release bob@Default`")
		r.wantFailures(3)
		r.cloud.SetPassword(r.bob, "new")
		r.by(lockout.ReleaseAsked).expect("new=201")
	})
}

func TestNamesakesInMadeUpDomainsHoldAnAccountForOneDurationAtMost(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for i := range 70 {
			r.from("stranger").post(tokensPath, v3(fmt.Sprintf(`"name":"bob","domain":{"name":"x%d"}`, i), "guess", "demo"))
		}
		r.wantSaid(r.login("right"), 429, "Waiting helps", "`osproxy release`")
		time.Sleep(duration)
		r.expect("right=201")
		if size := len(r.store.records["name:bob"]); size > 12_000 {
			t.Errorf("the record has %d bytes", size)
		}
	})
}

func TestReleaseOfAnAccountSaysWhatIsStillHeld(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401 b=401 c=401 d=401")
		found, err := r.accounts().Release(t.Context(), "bob", false)
		if err != nil || len(found.AtRisk) != 1 || found.AtRisk[0].Name != "bob@Default" || len(found.AtRisk[0].Holds) != 1 {
			t.Errorf("got %+v, %v", found, err)
		}
	})
}

func TestARightPasswordWithAWrongProjectSaysSo(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for _, project := range []string{"dmeo", "admin"} {
			r.wantSaid(r.post(tokensPath, v3(byName, "right", project)), 401, `the password of "bob@Default" is right`, "OS_PROJECT_NAME")
		}
		r.expect("right=201")
	})
}

func TestANameThatNeverLoggedInIsNotKeptInClear(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		for range 2 {
			r.post(tokensPath, v3(`"name":"hunter2","domain":{"name":"Default"}`, "bob", "demo"))
			r.post(tokensPath, v3(`"id":"hunter3"`, "bob", "demo"))
		}
		r.guard.Close()
		kept := fmt.Sprint(r.log, r.status())
		for _, record := range r.store.records {
			kept += string(record)
		}
		if strings.Contains(kept, "hunter") || len(r.status()) != 2 || r.cloud.Logins() != 2 {
			t.Errorf("after %d logins: %s", r.cloud.Logins(), kept)
		}
		for _, account := range []string{"hunter2", "hunter3"} {
			found, err := r.accounts().Find(t.Context(), account)
			if err != nil || len(found.AtRisk) != 1 || !strings.HasPrefix(found.AtRisk[0].Name, account) {
				t.Errorf("got %+v, %v", found, err)
			}
		}
	})
}

func withPasscode(name, password, passcode string) string {
	return fmt.Sprintf(`{"auth":{"identity":{"methods":["password","totp"],"password":{"user":{%[1]s,"password":%[2]q}},
		"totp":{"user":{%[1]s,"passcode":%[3]q}}}}}`, fmt.Sprintf(`"name":%q,"domain":{"id":"default"}`, name), password, passcode)
}

// withMia adds a user who needs a passcode.
func withMia(t *testing.T, options fakecloud.Options, test func(r *rig, id string, login func(password string, rightCode bool) *keystone.Answer)) {
	t.Helper()
	withRig(t, options, func(r *rig) {
		id := r.cloud.AddUser(fakecloud.User{Name: "mia", Password: "right", TOTPSecret: "secret"})
		test(r, id, func(password string, rightCode bool) *keystone.Answer {
			code := "000000"
			if rightCode {
				code = fakecloud.Passcode("secret", time.Now())
			}
			return r.post(tokensPath, withPasscode("mia", password, code))
		})
	})
}

func TestAHundredLoginsWithASecondFactorAllGetIn(t *testing.T) {
	withMia(t, plain, func(r *rig, _ string, login func(string, bool) *keystone.Answer) {
		start := time.Now()
		together(100, func(int) { r.wantStatus(login("right", true), 201) })
		if oneAtATime := 100 * 250 * time.Millisecond; time.Since(start) > oneAtATime*3/4 {
			t.Errorf("they took %s", time.Since(start))
		}
	})
}

func TestWrongPasscodesNeverHoldAndAStalePasswordNeverLocks(t *testing.T) {
	withMia(t, plain, func(r *rig, id string, login func(string, bool) *keystone.Answer) {
		for range 8 {
			r.wantStatus(login("right", false), 401)
		}
		r.wantStatus(login("right", true), 201)
		r.cloud.SetPassword(id, "new")
		together(20, func(int) { r.wantStatus(login("right", true), 401) })
		if failures := r.cloud.Failures(id); failures != 3 {
			t.Errorf("Keystone counts %d failures", failures)
		}
		r.wantStatus(login("new", true), 201)
	})
}

func TestACloudThatRefusesAPasswordWithoutItsPasscode(t *testing.T) {
	withMia(t, fakecloud.Options{NoReceipts: true}, func(r *rig, _ string, login func(string, bool) *keystone.Answer) {
		r.wantStatus(login("right", true), 201)
		r.wantChecks(1)
		r.wantStatus(login("right", false), 401)
		r.wantStatus(login("right", true), 201)
		r.wantStatus(r.post(tokensPath, v3(`"name":"mia","domain":{"id":"default"}`, "right", "demo")), 401)
		r.wantStatus(login("right", true), 201)
	})
}

func TestV2TellsATenantFromAPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		login := func(tenant string) *keystone.Answer {
			return r.post("/v2.0/tokens", `{"auth":{"tenantName":"`+tenant+`","passwordCredentials":{"username":"bob","password":"right"}}}`)
		}
		r.wantStatus(login("dmeo"), 401)
		r.wantStatus(login("demo"), 200)
	})
}

func TestTheAttemptsOfAnIDAreCarriedToItsName(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		byID := `"id":"` + r.bob + `"`
		for _, typo := range []string{"a", "b", "c", "d"} {
			r.post(tokensPath, v3(byID, typo, "demo"))
		}
		r.expect("right=201 e=401 right=201") // the success cleared them
	})
	withRig(t, plain, func(r *rig) {
		slow := r.replica()
		slow.network = func(c call) (*keystone.Answer, error) {
			time.Sleep(time.Second)
			return c.deliver(), nil
		}
		together(2, func(i int) {
			if i == 0 {
				slow.post(tokensPath, v3(`"id":"`+r.bob+`"`, "a", "demo"))
			} else {
				r.expect("right=201")
			}
		})
		r.expect("b=401 c=401 d=429") // this one was checked after it
		r.wantFailures(3)
	})
}
