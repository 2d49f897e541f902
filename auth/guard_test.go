package auth_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth"
	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/transport"
)

var plain = fakecloud.Options{}

func TestAStalePasswordCostsItsShareAndNoMore(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		together(50, func(int) { r.expect("stale=401") })
		r.restart()
		r.expect("stale=401")
		r.wantFailures(1)
		for range 5 {
			time.Sleep(31 * time.Minute)
			r.expect("stale=401 stale=401")
		}
		r.wantFailures(2)
		r.expect("right=201 stale=401 stale=401 right=201")
	})
}

func TestARefusedPasswordThatBecomesRightIsTriedAgain(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("early=401")
		r.cloud.SetPassword(r.bob, "early")
		r.expect("early=401")
		time.Sleep(30 * time.Minute)
		r.expect("early=201 early=201")
	})
}

func TestLoginsThatOverlapShareAProofButNoToken(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		var tokens sync.Map
		together(50, func(i int) {
			token := r.wantStatus(r.login("right"), 201).Header.Get("X-Subject-Token")
			if _, twice := tokens.LoadOrStore(token, i); twice {
				t.Error("two logins got one token")
			}
		})
		r.expect("right=201")
		if checks := r.cloud.PasswordChecks(); checks != 2 {
			t.Errorf("%d password checks, want one for the 50 and one for the next", checks)
		}
	})
}

func TestReuseKeepsAProofForItsPasswordOnly(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.config.Login.Reuse = 5 * time.Minute
		r.restart()
		r.expect("right=201 right=201 wrong=401 right=201")
		if checks := r.cloud.PasswordChecks(); checks != 2 {
			t.Errorf("%d password checks, want 2", checks)
		}
		time.Sleep(6 * time.Minute)
		r.expect("right=201")
		r.wantFailures(0)
		r.cloud.SetPassword(r.bob, "new")
		r.expect("right=401 right=401")
		r.wantFailures(1)
	})
}

func TestTheLastAttemptIsKeptForTheProvenPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201 a=401 b=401 c=401 d=429")
		r.wantFailures(3)
		r.expect("right=201 d=401")
	})
}

func TestReleaseCannotLockAndResetFrees(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401 b=401 c=401 d=401")
		r.release("bob", false)
		r.expect("a=429 right=429")
		r.wantFailures(4)
		r.cloud.SetPassword(r.bob, "right")
		r.release("BOB@default", true)
		r.expect("right=201 early=401")
		r.cloud.SetPassword(r.bob, "early")
		r.release(r.bob, false)
		r.expect("early=201")
	})
}

func TestResetNeedsToKnowWhichDomain(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("a=401")
		r.post(tokensPath, v3(`"name":"bob","domain":{"name":"Other"}`, "a", "demo"))
		if _, err := r.accounts().Release(t.Context(), "bob", true); err == nil {
			t.Error("a bare name reset two accounts")
		}
		r.release("bob@Other", true)
		if status := r.status(); len(status) != 1 || !strings.HasSuffix(status[0].Name, "@Default") || status[0].Spent != 1 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestGuessersGetOneAnswerAndDisturbNobody(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		stranger := r.from("203.0.113.9")
		stranger.expect("a=401 b=401 c=401 d=429 e=429 right=429 a=429")
		time.Sleep(30 * time.Minute)
		stranger.expect("f=429 g=429 h=429 i=429 j=429 right=429")
		r.expect("right=201")
		stranger.expect("right=201")
	})
}

func TestAGuessThatIsRightDoesNotHoldItsTwins(t *testing.T) {
	withRig(t, fakecloud.Options{}, func(r *rig) {
		r.config.Lockout.ForgetAfter = time.Minute
		r.restart()
		r.expect("a=401 b=401 c=401 d=401")
		time.Sleep(time.Minute)
		together(5, func(int) { r.expect("right=201") })
	})
}

func TestSpellingsShareABudget(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		spellings := []string{
			`"name":"BOB","domain":{"id":"default"}`, `"name":"böb ","domain":{"name":"DEFAULT "}`,
			`"id":"` + r.bob + `"`, `"id":"` + strings.ToUpper(r.bob) + `"`, `"id":"x",` + byName,
		}
		for _, user := range spellings {
			r.post(tokensPath, v3(user, "stale", "demo"))
		}
		r.wantFailures(2)
		for i, user := range spellings {
			r.from(fmt.Sprint(i)).post(tokensPath, v3(user, fmt.Sprint(i), "demo"))
		}
		r.wantFailures(3)
		r.expect("right=201 new=401")
	})
}

func TestALoginByIDLinksToTheName(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		byID := `"id":"` + r.bob + `"`
		r.expect("a=401 b=401 c=401")
		r.wantStatus(r.post(tokensPath, v3(byID, "right", "demo")), 201)
		r.expect("d=401")
		r.wantStatus(r.post(tokensPath, v3(byID, "d", "demo")), 401)
		r.wantFailures(1)
	})
}

func TestNamesakesInOtherDomainsAreApart(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.AddUser(fakecloud.User{Name: "bob", Domain: "Other", Password: "theirs"})
		r.expect("theirs=401 a=401 b=401 c=401")
		other := r.post(tokensPath, v3(`"name":"bob","domain":{"name":"Other"}`, "theirs", "demo"))
		r.wantStatus(other, 201)
		r.expect("d=429")
		r.wantFailures(4)
	})
}

func TestAMistypedProjectNeverBlocksTheCorrectedLogin(t *testing.T) {
	for name, options := range map[string]fakecloud.Options{"keystone": plain, "vendor": {NoUnscoped: true}} {
		t.Run(name, func(t *testing.T) {
			withRig(t, options, func(r *rig) {
				together(10, func(int) { r.wantStatus(r.post(tokensPath, v3(byName, "right", "dmeo")), 401) })
				r.expect("right=201 stale=401 stale=401 stale=401")
				r.wantFailures(1)
			})
		})
	}
}

func TestASharedProofDoesNotSkipTheSecondFactor(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.config.Login.Reuse = time.Hour
		r.restart()
		id := r.cloud.AddUser(fakecloud.User{Name: "mia", Password: "right", TOTPSecret: "secret"})
		both := func(code string) string {
			return fmt.Sprintf(`{"auth":{"identity":{"methods":["password","totp"],"password":{"user":{"id":%q,"password":"right"}},
				"totp":{"user":{"id":%q,"passcode":%q}}}}}`, id, id, code)
		}
		together(12, func(i int) {
			switch i % 3 {
			case 0:
				r.wantStatus(r.post(tokensPath, both(fakecloud.Passcode("secret", time.Now()))), 201)
			case 1:
				r.wantStatus(r.post(tokensPath, both("000000")), 401)
			default:
				if r.wantStatus(r.post(tokensPath, v3(`"id":"`+id+`"`, "right", "demo")), 401).Header.Get("Openstack-Auth-Receipt") == "" {
					t.Error("a password alone got no receipt")
				}
			}
		})
	})
}

func TestPasswordChangesAreGuardedAndRestartTheCount(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		change := func(from, to string) *keystone.Answer {
			return r.post("/v3/users/"+r.bob+"/password", fmt.Sprintf(`{"user":{"original_password":%q,"password":%q}}`, from, to))
		}
		r.expect("right=201 next=401")
		for range 5 {
			r.wantStatus(change("wrong", "x"), 401)
		}
		r.wantFailures(2)
		r.wantStatus(change("right", "next"), 204)
		r.expect("next=201")
	})
}

func TestAnExpiredPasswordPassesAndMovesNothing(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.AddUser(fakecloud.User{Name: "eve", Password: "old", Expired: true})
		for range 8 {
			if answer := r.post(tokensPath, v3(`"name":"eve","domain":{"id":"default"}`, "old", "demo")); !strings.Contains(string(answer.Body), "expired") {
				t.Fatalf("got %+v", answer)
			}
		}
		if status := r.status(); len(status) != 0 {
			t.Errorf("status is %+v", status)
		}
	})
}

func TestAnAdministratorsResetIsNoticed(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.cloud.AddUser(fakecloud.User{Name: "root", Password: "root", Admin: true})
		token := r.post(tokensPath, v3(`"name":"root","domain":{"id":"default"}`, "root", "admin")).Header.Get("X-Subject-Token")
		r.expect("a=401 b=401 c=401 d=401 e=429")
		update := func(token, body string) {
			time.Sleep(time.Second)
			_, _ = r.guard.Update(t.Context(), keystone.Request{
				Method: http.MethodPatch, Path: "/v3/users/" + r.bob, Header: http.Header{"X-Auth-Token": {token}}, Body: []byte(body),
			}, r.keystone)
		}
		update("made-up", `{"user":{"password":"a"}}`)
		r.expect("a=429")
		update(token, `{"user":{"password":"a"}}`)
		r.expect("a=201")
	})
}

func TestV2LoginsShareTheBudget(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		v2 := func(password string) *keystone.Answer {
			return r.post("/v2.0/tokens", `{"auth":{"tenantName":"demo","passwordCredentials":{"username":"bob","password":"`+password+`"}}}`)
		}
		together(10, func(int) { r.wantStatus(v2("stale"), 401) })
		r.wantFailures(1)
		r.expect("a=401 b=401 c=401")
		r.wantStatus(v2("d"), 429)
		r.release("bob", true)
		r.cloud.SetPassword(r.bob, "right")
		r.wantStatus(v2("right"), 200)
	})
}

func TestABadTokenOnALoginIsNotAWrongPassword(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.wantStatus(r.post(tokensPath, v3(byName, "right", "demo"), "X-Auth-Token", "expired"), 201)
	})
}

func TestApplicationCredentialsBackOffAndSpendNothing(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		id := r.cloud.AddApplicationCredential(r.bob, "ci", "secret")
		login := func(id, secret string) *keystone.Answer {
			return r.post(tokensPath, fmt.Sprintf(`{"auth":{"identity":{"methods":["application_credential"],"application_credential":{"id":%q,"secret":%q}}}}`, id, secret))
		}
		for range 10 {
			r.wantStatus(login(id, "wrong"), 401)
			r.wantStatus(login("gone", "secret"), 404)
		}
		r.wantStatus(login(id, "secret"), 201)
		time.Sleep(3 * time.Second)
		login(id, "wrong")
		if logins := r.cloud.Logins(); logins != 4 || len(r.status()) != 0 {
			t.Errorf("%d logins reached Keystone, want 4; status is %+v", logins, r.status())
		}
	})
}

func TestObserveModeForwardsAndReports(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.config.Mode = config.Observe
		r.restart()
		r.expect("stale=401 stale=401 stale=401 stale=401")
		r.wantFailures(4)
		if !strings.Contains(r.log.String(), "would be refused_locally") {
			t.Errorf("the log says %s", r.log)
		}
		r.config.Mode = config.Enforce
		r.guard.Configure(r.config)
		r.expect("other=429")
	})
}

func TestStatusAndTheAuditLogNameTheForgottenClient(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		r.expect("right=201")
		for range 100 {
			r.from("10.9.9.9").expect("hunter2=401")
		}
		status := r.status()
		if len(status) != 1 || status[0].Name != "bob@Default" || status[0].Spent != 1 || status[0].Left != 3 ||
			len(status[0].Senders) != 1 || status[0].Senders[0].Client != auth.NewClient("10.9.9.9", "test-client") ||
			len(status[0].Holds) != 1 || time.Until(status[0].Holds[0].Until).Round(time.Minute) != 30*time.Minute {
			t.Errorf("status is %+v", status)
		}
		r.guard.Close()
		if log := r.log.String(); strings.Count(log, "audit:") != 2 || !strings.Contains(log, "count=98") {
			t.Errorf("the log says %s", log)
		}
		if kept := fmt.Sprintf("%s%s", r.log, r.store.records); strings.Contains(kept, "hunter2") || strings.Contains(kept, "right") {
			t.Errorf("a password was kept: %s", kept)
		}
	})
}

func TestChangingAnExpiredPasswordZeroesBothCounts(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		id := r.cloud.AddUser(fakecloud.User{Name: "eve", Password: "old", Expired: true})
		for _, typo := range []string{"a", "b", "c"} {
			r.post(tokensPath, v3(`"name":"eve","domain":{"id":"default"}`, typo, "demo"))
		}
		r.wantStatus(r.post("/v3/users/"+id+"/password", `{"user":{"original_password":"old","password":"new"}}`), 204)
		if failures, status := r.cloud.Failures(id), r.status(); failures != 0 || len(status) > 0 && status[0].Spent != 0 {
			t.Errorf("Keystone counts %d, and status is %+v", failures, status)
		}
	})
}

func TestMadeUpDomainsNeitherHoldAnAccountNorShareItsReset(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		v2 := `{"auth":{"passwordCredentials":{"username":"bob","password":"right"}}}`
		for _, login := range [][2]string{{"/v2.0/tokens", v2}, {tokensPath, v3(`"name":"bob","domain":{"id":"default"}`, "right", "demo")}} {
			r.post(login[0], login[1])
			for i := range 4 {
				r.from("stranger").post(tokensPath, v3(fmt.Sprintf(`"name":"bob","domain":{"name":"x%d"}`, i), "guess", "demo"))
			}
			if answer := r.post(login[0], login[1]); answer.Status/100 != 2 {
				t.Fatalf("%s: got %+v", login[0], answer)
			}
		}
		before := len(r.status())
		if r.release("bob@Default", true); before == 0 || len(r.status()) != before {
			t.Errorf("of %d other accounts, %+v are left", before, r.status())
		}
	})
}

func TestGuessesCountEvenIfKeystoneNeverChecksThem(t *testing.T) {
	withRig(t, plain, func(r *rig) { // they wait behind one in flight
		r.expect("right=201")
		stranger := r.from("stranger")
		stranger.expect("a=401 b=401")
		together(8, func(i int) {
			if time.Sleep(time.Duration(i) * time.Millisecond); i < 7 {
				stranger.login(fmt.Sprint(i))
			} else {
				stranger.expect("right=429")
			}
		})
	})
	withRig(t, plain, func(r *rig) { // they are never sent
		r.expect("right=201")
		stranger := r.from("stranger")
		stranger.network = func(call) (*keystone.Answer, error) { return nil, transport.ErrUnsent }
		stranger.expect("a=502 b=502 c=502 d=502 e=502 right=429")
	})
}

func TestAProofIsNotSharedAcrossAFrontEndsOwnFactor(t *testing.T) {
	withRig(t, plain, func(r *rig) {
		together(2, func(i int) { r.post(tokensPath, v3(byName, "right", "demo"), "Cookie", fmt.Sprint(i)) })
		if checks := r.cloud.PasswordChecks(); checks != 2 {
			t.Errorf("%d password checks", checks)
		}
	})
}
