//go:build e2e

package intercept_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// bucket is as much of S3 as OpenTofu's backend needs. The lab's Swift has no S3 API.
func bucket() http.Handler {
	var objects sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Openstack-Request-Id", "tx1")
		object, found := objects.Load(r.URL.Path)
		switch {
		case r.Method == http.MethodPut:
			body, _ := io.ReadAll(r.Body)
			objects.Store(r.URL.Path, body)
		case r.URL.Query().Has("list-type"):
			_, _ = io.WriteString(w, "<ListBucketResult/>")
		case found:
			_, _ = w.Write(object.([]byte))
		default:
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		}
	})
}

// keystoneListing is the lab's Keystone, with another URL for the object store in its catalog.
func keystoneListing(t *testing.T, objectStore string) (authURL string) {
	lab := harness.FindLab(t)
	keystone, swift := lab.Forward(t, harness.Keystone), harness.WithHost("https://"+lab.Address(harness.Swift), harness.CloudHost)
	keystone.ModifyResponse = func(answer *http.Response) error {
		body, err := io.ReadAll(answer.Body)
		answer.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), swift, objectStore)))
		answer.Header.Del("Content-Length")
		return err
	}
	return front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		keystone.ServeHTTP(w, r)
	})) + "/identity/v3"
}

func TestStateOnTheCloudsObjectStoreIsKept(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	objectStore := front(t, bucket())
	client := harness.Target{AuthURL: keystoneListing(t, objectStore), CAFile: lab.CAFile}.As(lab.NewUser(t))
	folder := client.Tofu(t, harness.Provider3, fmt.Sprintf(`terraform {
  backend "s3" {
    endpoints  = { s3 = %q }
    bucket     = "states"
    key        = "test"
    region     = "us-east-1"
    access_key = "a"
    secret_key = "b"

    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
  }
}
resource "openstack_networking_network_v2" "kept" { name = %q }
`, objectStore, harness.UniqueName("kept")))
	t.Cleanup(func() { folder.Destroy(t) })
	s := shell(client.Env(t)).with(folder.Environ...).with("AWS_CA_BUNDLE=" + lab.CAFile)
	for _, command := range [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}} {
		result := s.exec(t, append([]string{"--rate=50/s", "--access-log", "tofu", "-chdir=" + folder.Dir}, command...)...)
		result.OK(t)
		wantWarnings(t, result, 0)
		wantText(t, result.Stderr, `"service":"network"`, strings.TrimPrefix(objectStore, "https://")) // the closing line names it
		if strings.Contains(result.Stderr, "/states/") {
			t.Fatalf("the state was intercepted:\n%s", result.Stderr)
		}
	}
}

func TestAnotherProvidersSwiftIsTunnelledAndItsTokenStaysThere(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	token := lab.Named(harness.OtherHost).As(user).RawLogin(t).Expect(t, http.StatusCreated).Token()
	keystone := lab.Forward(t, harness.Keystone)
	authURL := front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Auth-Token") == token {
			t.Error("Keystone got the other cloud's token")
		}
		keystone.ServeHTTP(w, r)
	})) + "/identity/v3"
	account := harness.WithHost("https://"+lab.Address(harness.Swift), harness.OtherHost) + "/v1/AUTH_" + user.ProjectID
	s := newShell(t).with("OS_AUTH_URL="+authURL, "TOKEN="+token, "ACCOUNT="+account, "CA="+lab.CAFile)
	result := s.exec(t, append([]string{"sh", "-c", `"$@" && curl -sSfI --cacert "$CA" -H "X-Auth-Token: $TOKEN" "$ACCOUNT"`, "sh"}, curlLogin(authURL, user)...)...)
	wantText(t, strings.ToLower(result.OK(t)), "x-account-object-count")
	wantWarnings(t, result, 0)
}

func TestOtherTrafficGivesWhatItGivesDirectly(t *testing.T) {
	t.Parallel()
	s, nobody := newShell(t), harness.WithHost(harness.FreeAddress(t), harness.SiteHost)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) }))
	t.Cleanup(site.Close)
	for _, command := range [][]string{
		{"curl", "-s", "http://" + nobody},
		{"curl", "-s", "https://" + nobody},
		{"wget", "-qO-", "--tries=1", "http://" + nobody},
		{"/usr/bin/python3", "-c", "import requests, sys; print(requests.get(sys.argv[1]).text)", "http://" + nobody},
		{"curl", "-s", "-H", "Host: Bucket.Site:80", harness.WithHost(site.URL, harness.SiteHost)},
	} {
		if direct, got := s.run(t, command...), s.exec(t, command...); (direct.Code == 0) != (got.Code == 0) || direct.Stdout != got.Stdout {
			t.Errorf("directly: %+v\nunder exec: %+v", direct, got)
		}
	}
}

func TestACompanysProxyGetsAStalePasswordNoMoreOften(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	address := harness.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	conf := harness.WriteFile(t, "tinyproxy.conf", "Listen 127.0.0.1\nPort "+port+"\nBasicAuth staff secret\nLogLevel Connect\n")
	company := harness.Start(t, harness.BareEnv(t), "stdbuf", "-oL", "tinyproxy", "-d", "-c", conf)
	company.AwaitListener(t, address)
	authURL := lab.Named(harness.CloudHost).AuthURL
	s := newShell(t).with("OS_AUTH_URL="+authURL, "https_proxy=http://staff:stale@"+address)
	for i, command := range [][]string{{"curl", "-sS", lab.Named(harness.SiteHost).AuthURL}, curlLogin(authURL, lab.NewUser(t))} {
		s.exec(t, command...).Fails(t, "40") // 401 or 407, by its version
		if seen := company.Stdout(t) + company.Stderr(t); strings.Count(seen, "CONNECT "+harness.SiteHost)+strings.Count(seen, "CONNECT "+harness.CloudHost) != i+1 {
			t.Fatalf("after %d commands, the proxy has seen:\n%s", i+1, seen)
		}
	}
}
