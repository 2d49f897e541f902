package follow_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

var stale = password("bob", first)

func TestAClientOutlivesRotationsAndARollbackInAnyOrder(t *testing.T) {
	for _, threshold := range []int{3, 5} {
		t.Run(fmt.Sprint(threshold), func(t *testing.T) {
			t.Parallel()
			withRig(t, threshold, func(r *rig) {
				r.begin()
				// Each bit of order says whether the file changes first.
				for order := range 8 {
					r.start()
					r.admits(stale)
					for i, next := range []string{second, third, first} {
						if order>>i&1 == 1 {
							r.file(next)
							r.admits(stale)
						} else {
							r.cloud.SetPassword(r.bob, next)
							r.refuses(stale)
							r.refuses(stale)
						}
						r.rotate(next)
						r.admits(stale)
						if count := r.cloud.Failures(r.bob); count != 0 {
							r.Fatalf("order %03b: Keystone's count is %d", order, count)
						}
					}
				}
			})
		})
	}
}

func TestAnEarlierSecretIsSentUntilItIsRefusedAndThenNeverAgain(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.begin()
		r.file(second)
		r.admits(stale)
		r.neverSent(second)

		r.cloud.SetPassword(r.bob, second)
		r.admits(stale)
		r.sent = nil
		time.Sleep(48 * time.Hour)
		r.admits(stale)
		r.admits(password("bob", second))
		r.neverSent(first)
		if r.followed() != 2 {
			r.Errorf("%d logins are counted", r.followed())
		}
		r.logs(2, "audit: login followed")
		r.logs(2, `Restart the client" account=bob@Default address=127.0.0.1 user_agent=controller/1.0 file=`)
	})
}

func TestAReleaseTriesItsOwnPasswordAlone(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.begin()
		r.rotate(second)
		r.admits(stale)
		r.refuses(stale.released())

		r.cloud.SetPassword(r.bob, first)
		if text := r.answers(stale, http.StatusUnauthorized); !strings.Contains(text, "osproxy release") {
			r.Errorf("no way out in %q", text)
		}
		r.admits(stale.released())
		r.admits(stale)
	})
}

func TestAClientThatIsAheadOfKeystoneWorksToo(t *testing.T) {
	withRig(t, 3, func(r *rig) {
		r.begin()
		r.file(second)
		r.admits(password("bob", second))
		r.cloud.SetPassword(r.bob, second)
		r.admits(password("bob", second))
		r.admits(stale)
	})
}

func TestLoginsThatMeetARollbackTogetherAllSucceed(t *testing.T) {
	withRig(t, 3, func(r *rig) {
		r.begin()
		for _, next := range []string{second, first, third} {
			r.rotate(next)
			var clients sync.WaitGroup
			for range 20 {
				clients.Go(func() {
					if status, text := r.post(stale); status != http.StatusCreated {
						r.Errorf("%d: %s", status, text)
					}
				})
			}
			clients.Wait()
		}
	})
}

func TestV2LoginsAndCloudsWithNoUnscopedLoginAreFollowed(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.config.Login.Unscoped = false
		r.guard.Configure(r.config)
		r.begin()
		r.rotate(second)
		r.answers(request{path: "/v2.0/tokens", body: `{"auth":{"passwordCredentials":{"username":"bob","password":"sesame-1"},"tenantName":"demo"}}`}, http.StatusOK)
		if text := r.admits(stale); !strings.Contains(text, fakecloud.ProjectID(fakecloud.Project)) {
			r.Errorf("the scope is lost: %s", text)
		}
	})
}

func TestWhatIsNeverFollowed(t *testing.T) {
	for name, q := range map[string]func(*rig) request{
		"a secret that the file never had": func(*rig) request { return password("bob", third) },
		"another user":                     func(*rig) request { return password("carol", first) },
		"a namesake in another domain":     func(*rig) request { return stale.with("Default", "other") },
		"a second factor": func(*rig) request {
			return stale.with(`["password"],`, `["password","totp"],"totp":{"user":{"name":"bob","domain":{"id":"default"},"passcode":"1"}},`)
		},
		"a password change": func(r *rig) request {
			r.write("cloud.conf", fmt.Sprintf("[Global]\nauth-url=%s\nuser-id=%s\npassword=%s\n", authURL, r.bob, first))
			r.start()
			r.write("cloud.conf", fmt.Sprintf("[Global]\nauth-url=%s\nuser-id=%s\npassword=%s\n", authURL, r.bob, second))
			return request{path: "/v3/users/" + r.bob + "/password", body: `{"user":{"original_password":"sesame-1","password":"mine"}}`}
		},
		"a login after the proxy's restart": func(r *rig) request {
			r.start()
			return stale
		},
		"another cloud's entry": func(r *rig) request {
			elsewhere := strings.NewReplacer(authURL, "https://127.0.0.1:6443/v3")
			r.write("cloud.conf", elsewhere.Replace(cloudConf("bob", first)))
			r.start()
			r.logs(1, "no followed file names this cloud")
			r.write("cloud.conf", elsewhere.Replace(cloudConf("bob", second)))
			return stale
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 5, func(r *rig) {
				r.cloud.AddUser(fakecloud.User{Name: "carol", Password: second})
				r.cloud.AddUser(fakecloud.User{Name: "bob", Domain: "other", Password: second})
				r.begin()
				r.rotate(second)
				r.refuses(q(r))
				r.neverSent(second)
			})
		})
	}
}

func TestANameThatHasPassedToAnotherUserGetsNoToken(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.begin()
		r.rotate(second)
		r.namesake = "another-id"
		r.refuses(stale)
		r.logs(1, "login not followed")
	})
}

func TestAWrongProjectRefusesNoSecret(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		r.begin()
		r.file(second)
		r.refuses(stale.with("demo", "admin"))
		r.admits(stale)
		r.neverSent(second)
	})
}

func byID(id, secret string) request {
	return request{path: "/v3/auth/tokens", body: fmt.Sprintf(
		`{"auth":{"identity":{"methods":["application_credential"],"application_credential":{"id":%q,"secret":%q}}}}`, id, secret)}
}

// application makes a credential, and puts it into the file.
func (r *rig) application(user, name, secret string) (id string) {
	id = r.cloud.AddApplicationCredential(user, name, secret)
	r.write("cloud.conf", fmt.Sprintf("[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%s\n", authURL, id, secret))
	return id
}

func TestApplicationCredentialsAreSwappedOnlyForTheSameUser(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		one := r.application(r.bob, "one", first)
		client := byID(one, first)
		r.start()
		r.admits(client)
		r.cloud.DeleteApplicationCredential(one)
		r.answers(client, http.StatusNotFound)
		two := r.application(r.bob, "two", second)
		r.admits(client)
		r.answers(byID(one, second), http.StatusNotFound)

		r.application(r.cloud.AddUser(fakecloud.User{Name: "carol"}), "other", "sesame-carol")
		r.admits(client)
		r.cloud.DeleteApplicationCredential(two)
		r.refuses(client)
		r.refuses(client)
		r.logs(1, "login not followed")

		r.application(r.bob, "three", third)
		r.admits(client)
	})
}

func TestAnApplicationCredentialThatWonNoTokenHereIsNotFollowed(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		one := r.application(r.bob, "one", first)
		r.start()
		r.cloud.DeleteApplicationCredential(one)
		r.application(r.bob, "two", second)
		r.answers(byID(one, first), http.StatusNotFound)
	})
}

func TestAnApplicationCredentialByNameIsFollowed(t *testing.T) {
	withRig(t, 5, func(r *rig) {
		issue := func(secret string) string {
			r.write("cloud.conf", cloudConf("bob", "")+"application-credential-name=app\napplication-credential-secret="+secret+"\n")
			return r.cloud.AddApplicationCredential(r.bob, "app", secret)
		}
		id, client := issue(first), byID("?", first).with(`"id":"?"`, `"name":"app","user":{"name":"bob","domain":{"name":"Default"}}`)
		r.start()
		r.admits(client)
		r.cloud.DeleteApplicationCredential(id)
		issue(second)
		r.admits(client)
	})
}
