package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/clouds"
)

func TestEachCloudGetsItsOwnFiles(t *testing.T) {
	cloud := clouds.Cloud{AuthURL: "https://B.test:443/v3", CACert: "/b-ca", Cert: "/b-cert", Key: "/b-key"}
	for text, want := range map[string]string{
		"mode: enforce": "https://b.test /b-ca /b-cert /b-key",
		"upstream: {ca_file: /ca, cert_file: /cert}":                   "https://b.test /ca /cert ",
		"upstream: {auth_url: b.test, ca_file: /ca, cert_file: /cert}": "https://b.test /ca /cert ",
		"upstream: {auth_url: a.test, ca_file: /ca, cert_file: /cert}": "https://b.test /b-ca /b-cert /b-key",
	} {
		source, getenv := input{file: text, env: []string{"OS_CLOUD=gone"}}.source(t)
		base, err := source.LoadWithoutCloud(getenv)
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := base.ForCloud(cloud)
		if err != nil {
			t.Fatal(err)
		}
		up := cfg.Upstream
		if got := strings.Join([]string{up.AuthURL, up.CAFile, up.CertFile, up.KeyFile}, " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestALenientLoadStopsOnlyForWhatFindsTheRecords(t *testing.T) {
	for text, stops := range map[string]bool{
		"limits: {brust: 5}": false, "limits: 5": false, "mode: none": false, "colour: red": false, "limits.rules: [{}]": false,
		"tls: {key_file: a}": false, "upstream: {idle_timeout: 3}": false,
		"stat_dir: /a": true, "upstrem: {auth_url: a.test}": true, "log: {state_dir: /a}": true, "upstream: a.test": true,
		"lockout: {treshold: 3}": true, "lockout: {threshold: x}": true, "[": true,
	} {
		source, getenv := file("store: redis://db\n" + text).source(t)
		cfg, warning, err := source.LoadLenient(getenv)
		if stops != (err != nil) || !stops && (warning == nil || cfg.Store != "redis://db") {
			t.Errorf("%s: got %v and the warning %v", text, err, warning)
		}
	}
	source, getenv := env("OS_AUTH_URL=https://127.0.0.1:5443/v3").source(t)
	if _, _, err := source.LoadLenient(getenv); err == nil || !strings.Contains(err.Error(), "is this proxy itself") {
		t.Errorf("the proxy's own URL: got %v", err)
	}
}

func TestAChosenRateIsToldFromTheDefault(t *testing.T) {
	for _, test := range []struct {
		in   input
		want bool
	}{
		{input{}, false}, {file("limits: {rate: }"), false}, {input{file: "limits.rate: 5/s", args: []string{"--rate="}}, false},
		{file("limits.rate: 50/s"), true}, {env("OSPROXY_RATE=50/s"), true}, {args("--rate=off"), true},
	} {
		if got := test.in.load(t).Limits.RateConfigured(); got != test.want {
			t.Errorf("%q: got %t", test.in, got)
		}
	}
}

func TestTheCloudsClientCertificateServesThisMachineAlone(t *testing.T) {
	clouds := "OS_CLIENT_CONFIG_FILE=" + writeFile(t, "clouds.yaml", "clouds: {prod: {auth: {auth_url: 'https://prod.test/v3'}, cert: /cert, key: /key}}")
	for _, test := range []struct {
		in   input
		want string
	}{
		{env(clouds, "OS_CLOUD=prod"), "/cert/key"},
		{env("OS_CERT=/cert", "OS_KEY=/key"), "/cert/key"},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_AUTH_URL=prod.test"), "/cert/key"},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_UPSTREAM_CERT_FILE=/own"), "/own"},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_AUTH_URL=other.test"), ""},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_LISTEN=:5443"), ""},
	} {
		if up := test.in.load(t).Upstream; up.CertFile+up.KeyFile != test.want {
			t.Errorf("%q: got %q and %q", test.in, up.CertFile, up.KeyFile)
		}
	}
}

func TestAProxysExportsAreNotAnotherCloud(t *testing.T) {
	cfg := args("--public-url=proxy.test").load(t)
	for authURL, refused := range map[string]bool{
		"": false, cloudURL + "/v3": false, "https://proxy.test/v3": false,
		"https://127.0.0.1:5443/v3": false, "https://[::1]:5443/v3": false, "https://localhost:5443/v3": false,
		"https://other.test/v3": true, "https://localhost/identity/v3": true, "https://localhost.test/v3": true, "ftp://localhost": true,
	} {
		if err := cfg.CheckCredentials(clouds.Cloud{AuthURL: authURL}, false); (err != nil) != refused {
			t.Errorf("%q: got %v", authURL, err)
		}
	}
}

func TestTheFlagConfirmsOnlyCredentialsThatTheUserChose(t *testing.T) {
	cfg := input{}.load(t)
	if err := cfg.CheckCredentials(clouds.Cloud{AuthURL: "other.test"}, true); err != nil {
		t.Error(err)
	}
	for _, authURL := range []string{"other.test", "https://localhost:5000/v3"} {
		if err := cfg.CheckCredentials(clouds.Cloud{AuthURL: authURL, Implied: true}, true); err == nil {
			t.Errorf("the password of a lone entry for %s may go to another cloud", authURL)
		}
	}
	if err := cfg.CheckCredentials(clouds.Cloud{AuthURL: cloudURL + "/v3", Implied: true}, true); err != nil {
		t.Error(err)
	}
}

func TestServeFindsTheCloudAsAClientDoes(t *testing.T) {
	ca := writeFile(t, "ca.pem", "")
	lone := "OS_CLIENT_CONFIG_FILE=" + writeFile(t, "clouds.yaml", "clouds: {prod: {auth: {auth_url: 'https://prod.test/v2.0/'}, cacert: /prod.pem}}")
	for _, test := range []struct {
		in   input
		want string
	}{
		{env(lone, "OS_AUTH_URL="), "https://prod.test /prod.pem"},
		{env(lone), cloudURL + " "},
		{env(lone, "OS_AUTH_URL=", "OSPROXY_AUTH_URL=own.test"), "https://own.test "},
		{env(lone, "OS_AUTH_URL=", "OSPROXY_AUTH_URL=prod.test"), "https://prod.test /prod.pem"},
		{env("REQUESTS_CA_BUNDLE=" + ca), cloudURL + " " + ca},
		{env("CURL_CA_BUNDLE=" + ca), cloudURL + " " + ca},
		{env("CURL_CA_BUNDLE=/missing.pem"), cloudURL + " "},
	} {
		if up := test.in.load(t).Upstream; up.AuthURL+" "+up.CAFile != test.want {
			t.Errorf("%q: got %q and %q, want %q", test.in, up.AuthURL, up.CAFile, test.want)
		}
	}
	if _, err := env(lone, "OS_AUTH_URL=", "OS_USERNAME=alice").try(t); !errors.Is(err, ErrNoCloud) {
		t.Errorf("variables that name a user displace a lone entry: got %v", err)
	}
}

func TestExportsKeepTheAPIVersion(t *testing.T) {
	for _, test := range []struct {
		in   input
		want string
	}{
		{input{}, "/v3"},
		{env("OS_AUTH_URL=https://old.test/V2.0/"), "/v2.0"},
		{args("--auth-url=old.test/v2.0"), "/v2.0"},
		{env("OSPROXY_AUTH_URL=old.test", "OS_AUTH_URL=https://old.test/v2.0"), "/v2.0"},
		{env("OSPROXY_AUTH_URL=old.test", "OS_AUTH_URL=https://127.0.0.1:5443/v2.0"), "/v2.0"},
		{env("OSPROXY_AUTH_URL=old.test/v3", "OS_AUTH_URL=https://old.test/v2.0"), "/v3"},
		{env("OSPROXY_AUTH_URL=new.test", "OS_AUTH_URL=https://old.test/v2.0"), "/v3"},
	} {
		source, getenv := test.in.source(t)
		cfg, err := source.LoadWithoutCloud(getenv)
		if err != nil {
			t.Fatal(err)
		}
		if got := cfg.ExportedURL("https://proxy/v3", getenv); got != "https://proxy"+test.want {
			t.Errorf("%q: got %s", test.in, got)
		}
	}
}
