//go:build e2e

package lockout_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/credentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	grants "github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/e2e/harness"
)

const reuseProofs = "login:\n  reuse: 5m\n"

func TestLoginsThatShareAProofGetTokensOfTheirOwn(t *testing.T) {
	s := start(t, harness.YAML(t, reuseProofs))
	tokens := map[string]bool{}
	for _, answer := range atOnce(10, func(int) harness.Response { return s.login(s.user.Password) }) {
		tokens[answer.Expect(t, http.StatusCreated).Token()] = true
	}
	if len(tokens) != 10 {
		t.Fatalf("10 logins got %d different tokens", len(tokens))
	}
	// Revoking one leaves the others, and the proof, as they were.
	for token := range tokens {
		s.proxy.Do(t, http.MethodDelete, s.proxy.AuthURL+"/auth/tokens", "", "X-Auth-Token", token, "X-Subject-Token", token).Expect(t, http.StatusNoContent)
	}
	s.expectAccepted(s.user.Password)
	s.expectRefused("another password")
}

// passcode is the current TOTP code (RFC 6238). Keystone also takes the one before.
func passcode(secret []byte) string {
	mac := hmac.New(sha1.New, secret)
	mac.Write(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Unix()/30)))
	sum := mac.Sum(nil)
	return fmt.Sprintf("%06d", (binary.BigEndian.Uint32(sum[sum[19]&0xf:])&0x7fffffff)%1_000_000)
}

// requireSecondFactor returns a source of the user's passcodes. Keystone 30 takes each only once, so each has a secret of its own.
func (s *scene) requireSecondFactor(passcodes int) (next func() string) {
	secrets, keystone := make(chan []byte, passcodes), s.lab.Keystone(s)
	for i := range passcodes {
		secret := fmt.Appendf(nil, "twenty bytes, no. %02d", i)
		harness.Check(s, credentials.Create(s.Context(), keystone, credentials.CreateOpts{
			Type: "totp", UserID: s.user.ID, Blob: base32.StdEncoding.EncodeToString(secret),
		}).Err)
		secrets <- secret
	}
	close(secrets)
	harness.Check(s, users.Update(s.Context(), keystone, s.user.ID, users.UpdateOpts{Options: map[users.Option]any{
		users.MultiFactorAuthEnabled: true, users.MultiFactorAuthRules: [][]string{{"password", "totp"}},
	}}).Err)
	return func() string { return passcode(<-secrets) }
}

func (s *scene) loginBody(methods, password, code string) string {
	return fmt.Sprintf(`{"auth": {"identity": {"methods": [%s],
		"password": {"user": {"id": %[2]q, "password": %[3]q}}, "totp": {"user": {"id": %[2]q, "passcode": %[4]q}}},
		"scope": {"project": {"id": %[5]q}}}}`, methods, s.user.ID, password, code, s.user.ProjectID)
}

func TestNoTokenWithoutTheSecondFactor(t *testing.T) {
	s := start(t, harness.YAML(t, reuseProofs))
	nextPasscode := s.requireSecondFactor(9)
	login := func(methods, password, code string, header ...string) harness.Response {
		return s.proxy.PostLogin(t, s.loginBody(methods, password, code), header...)
	}
	const first, second, both, receipt = `"password"`, `"totp"`, `"password", "totp"`, "Openstack-Auth-Receipt"

	for i, answer := range atOnce(6, func(i int) harness.Response {
		return login([]string{both, first}[i%2], s.user.Password, nextPasscode())
	}) {
		answer.Expect(t, []int{http.StatusCreated, http.StatusUnauthorized}[i%2])
	}
	login(both, s.user.Password, "000000x").Expect(t, http.StatusUnauthorized)

	half := login(first, s.user.Password, "").Expect(t, http.StatusUnauthorized)
	if half.Token() != "" || half.Header.Get(receipt) == "" {
		t.Fatalf("the password alone must get a receipt and no token: %v", half.Header)
	}
	login(second, "", nextPasscode(), receipt, half.Header.Get(receipt)).Expect(t, http.StatusCreated)
	login(first, s.user.Password, "").Expect(t, http.StatusUnauthorized)

	unused := nextPasscode()
	for range threshold {
		login(both, "stale", unused).Expect(t, http.StatusUnauthorized)
	}
	s.expectFailures(1)
	login(both, s.user.Password, nextPasscode()).Expect(t, http.StatusCreated)
}

func TestPasswordChangeThroughTheProxy(t *testing.T) {
	s := start(t, harness.YAML(t, reuseProofs))
	change := func(from, to string) harness.Response {
		body := fmt.Sprintf(`{"user": {"original_password": %q, "password": %q}}`, from, to)
		return s.proxy.Do(t, http.MethodPost, s.proxy.AuthURL+"/users/"+s.user.ID+"/password", body)
	}
	s.expectAccepted(s.user.Password)
	for range 2 * threshold {
		change("stale", "next").Expect(t, http.StatusUnauthorized)
	}
	s.expectFailures(1)

	s.expectRefused("next") // a client that has the new password too early
	change(s.user.Password, "next").Expect(t, http.StatusNoContent)
	harness.AwaitRevocation()
	s.expectAccepted("next")
	s.expectRefused(s.user.Password)
	s.expectFailures(1)
}

func TestApplicationCredentialsSpendNothing(t *testing.T) {
	s := start(t)
	keystone := s.proxy.As(s.user).Service(t, openstack.NewIdentityV3)
	credential, err := applicationcredentials.Create(t.Context(), keystone, s.user.ID, applicationcredentials.CreateOpts{Name: "ci"}).Extract()
	harness.Check(t, err)
	login := func(id, secret string, header ...string) harness.Response {
		return s.proxy.PostLogin(t, fmt.Sprintf(`{"auth": {"identity": {"methods": ["application_credential"],
			"application_credential": {"id": %q, "secret": %q}}}}`, id, secret), header...)
	}

	const repeats = 20
	for id, status := range map[string]int{credential.ID: http.StatusUnauthorized, strings.Repeat("0", 32): http.StatusNotFound} {
		agent := harness.UniqueName("agent")
		for range repeats {
			login(id, "stale", "User-Agent", agent).Expect(t, status)
		}
		if sent := len(s.lab.AccessLog(t, agent)); sent == 0 || sent == repeats {
			t.Errorf("Keystone saw %d of %d logins that get %d, want some but not all", sent, repeats, status)
		}
	}
	s.expectFailures(0)

	// Nor does a hold on the password stop them.
	for range 2 * threshold {
		s.expectTurnedAway(s.login(harness.UniqueName("typo")))
	}
	login(credential.ID, credential.Secret).Expect(t, http.StatusCreated)
	s.expectUnlocked()
}

func TestAccessRulesAreSeenInEveryGrant(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	credential, err := applicationcredentials.Create(t.Context(), lab.As(user).Service(t, openstack.NewIdentityV3), user.ID, applicationcredentials.CreateOpts{
		Name: "ci", AccessRules: []applicationcredentials.AccessRule{{Service: "network", Method: http.MethodGet, Path: "/v2.0/ports/*"}},
	}).Extract()
	harness.Check(t, err)
	login := lab.PostLogin(t, fmt.Sprintf(`{"auth": {"identity": {"methods": ["application_credential"],
		"application_credential": {"id": %q, "secret": %q}}}}`, credential.ID, credential.Secret)).Expect(t, http.StatusCreated)
	lookUp := func(header ...string) harness.Response {
		return lab.Do(t, http.MethodGet, lab.AuthURL+"/auth/tokens", "", append(header, "X-Auth-Token", login.Token(), "X-Subject-Token", login.Token())...)
	}
	lookUp().Expect(t, http.StatusNotFound)
	for _, answer := range []harness.Response{login, lookUp("OpenStack-Identity-Access-Rules", "1.0").Expect(t, http.StatusOK)} {
		if grant, _ := grants.ReadGrant([]byte(answer.Body)); !grant.HasAccessRules {
			t.Errorf("no access rules in %.500s", answer.Body)
		}
	}
}
