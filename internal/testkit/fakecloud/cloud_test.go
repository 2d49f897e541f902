package fakecloud_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// These are the cases that the lab cannot show. The rest are in e2e/contract.

func post(cloud http.Handler, path, body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	cloud.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/identity"+path, strings.NewReader(body)))
	return answer
}

func login(cloud http.Handler, id, password string) *httptest.ResponseRecorder {
	return post(cloud, "/v3/auth/tokens", fmt.Sprintf(
		`{"auth":{"identity":{"methods":["password"],"password":{"user":{"id":%q,"password":%q}}},"scope":"unscoped"}}`, id, password))
}

func TestTheCountNeverDecaysButTheLockEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.New("https://cloud.test", fakecloud.Options{Threshold: 3})
		bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
		for range 3 {
			time.Sleep(30 * 24 * time.Hour)
			login(cloud, bob, "wrong")
		}
		time.Sleep(29 * time.Minute)
		if got := login(cloud, bob, "right").Code; got != 401 || !cloud.Locked(bob) || cloud.PasswordChecks() != 3 {
			t.Fatalf("status %d, locked %t, %d checks", got, cloud.Locked(bob), cloud.PasswordChecks())
		}
		time.Sleep(time.Minute)
		login(cloud, bob, "wrong")
		if cloud.Locked(bob) || cloud.Failures(bob) != 1 {
			t.Errorf("after the lock: locked %t, %d failures", cloud.Locked(bob), cloud.Failures(bob))
		}
	})
}

func TestLoginsMadeTogetherOvershoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.New("https://cloud.test", fakecloud.Options{PasswordDelay: time.Second})
		bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
		start := time.Now()
		var logins sync.WaitGroup
		for range 8 {
			logins.Go(func() { login(cloud, bob, "wrong") })
		}
		logins.Wait()
		if cloud.Failures(bob) != 8 || time.Since(start) != time.Second {
			t.Errorf("%d failures in %s", cloud.Failures(bob), time.Since(start))
		}
	})
}

func TestAnExpiredPasswordMovesNothingAndCanBeChanged(t *testing.T) {
	cloud := fakecloud.New("https://cloud.test", fakecloud.Options{})
	bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "old", Expired: true})
	login(cloud, bob, "wrong")
	if got := login(cloud, bob, "old"); got.Code != 401 || !strings.Contains(got.Body.String(), "expired and needs to be changed for user: "+bob) || cloud.Failures(bob) != 1 {
		t.Fatalf("%d %s, %d failures", got.Code, got.Body, cloud.Failures(bob))
	}
	post(cloud, "/v3/users/"+bob+"/password", `{"user":{"original_password":"old","password":"new"}}`)
	if cloud.Failures(bob) != 1 {
		t.Errorf("the change left %d failures", cloud.Failures(bob))
	}
	if got := login(cloud, bob, "new"); got.Code != 201 {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}

func TestAVendorWithNoUnscopedLoginChecksNoPassword(t *testing.T) {
	cloud := fakecloud.New("https://cloud.test", fakecloud.Options{NoUnscoped: true})
	bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
	if got := login(cloud, bob, "right").Code; got != 400 || cloud.PasswordChecks() != 0 {
		t.Errorf("status %d, %d checks", got, cloud.PasswordChecks())
	}
}

func TestAnInvalidTokenSpoilsALoginSinceKeystone24(t *testing.T) {
	cloud := fakecloud.New("https://cloud.test", fakecloud.Options{})
	bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
	withToken := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("X-Auth-Token", "stale")
		cloud.ServeHTTP(w, r)
	})
	if got := login(withToken, bob, "right").Code; got != 401 || cloud.PasswordChecks() != 0 {
		t.Errorf("status %d, %d checks", got, cloud.PasswordChecks())
	}
}

func TestPasscodeMatchesRFC6238(t *testing.T) {
	if got := fakecloud.Passcode("12345678901234567890", time.Unix(1111111109, 0)); got != "081804" {
		t.Error(got)
	}
}

func TestGophercloudUsesBothVersionsAndEveryService(t *testing.T) {
	cloud, err := fakecloud.Start(fakecloud.Options{})
	must(t, err)
	defer cloud.Close()
	bob := cloud.AddUser(fakecloud.User{Name: "bob", Password: "right"})
	for i := range 5 {
		cloud.AddNetwork(fmt.Sprint("net", i))
	}
	echo := cloud.RequireToken(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	cloud.Mount("object-store", "/swift/v1/AUTH_demo", echo)
	apart, err := cloud.MountApart("image", "/image", echo)
	must(t, err)

	for version, domain := range map[string]string{"v3": "Default", "v2.0": ""} {
		options := gophercloud.AuthOptions{IdentityEndpoint: cloud.URL() + "/identity/" + version, Username: "BÖB ", Password: "wrong", DomainName: domain, TenantName: fakecloud.Project}
		client, err := openstack.NewClient(options.IdentityEndpoint)
		must(t, err)
		client.HTTPClient.Transport = &http.Transport{TLSClientConfig: cloud.TLSConfig()}
		if err := openstack.Authenticate(t.Context(), client, options); !gophercloud.ResponseCodeIs(err, 401) || cloud.Failures(bob) != 1 {
			t.Fatalf("%s: %v, %d failures", version, err, cloud.Failures(bob))
		}
		options.Password = "right"
		must(t, openstack.Authenticate(t.Context(), client, options))

		neutron, err := openstack.NewNetworkV2(client, gophercloud.EndpointOpts{})
		must(t, err)
		pages, err := networks.List(neutron, networks.ListOpts{Limit: 2}).AllPages(t.Context())
		must(t, err)
		if all, err := networks.ExtractNetworks(pages); len(all) != 5 {
			t.Errorf("%s: %v, %v", version, all, err)
		}

		for _, url := range []string{cloud.URL() + "/swift/v1/AUTH_demo/a//b%2Fc", apart + "/v2"} {
			answer, err := client.Request(t.Context(), http.MethodGet, url, &gophercloud.RequestOpts{KeepResponseBody: true})
			must(t, err)
			path, _ := io.ReadAll(answer.Body)
			_ = answer.Body.Close()
			if len(path) == 0 || !strings.HasSuffix(url, string(path)) {
				t.Errorf("%s arrived as %s", url, path)
			}
		}
		client.SetToken("revoked")
		if _, err := networks.List(neutron, nil).AllPages(t.Context()); !gophercloud.ResponseCodeIs(err, 401) {
			t.Errorf("%s: a bad token gave %v", version, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
