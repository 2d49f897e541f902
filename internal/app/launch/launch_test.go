package launch

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/internal/core/clouds"
	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/pki"
	"github.com/osproxy/osproxy/proxy"
)

func TestAdopt(t *testing.T) {
	for _, test := range []struct {
		authURL        string
		named, refused bool
		caFile         string
	}{
		{authURL: "", caFile: "theirs.pem"},
		{authURL: "Cloud.test:443/identity/v3/", caFile: "theirs.pem"},
		{authURL: "https://other.test/v3", refused: true},
		{authURL: "https://127.0.0.1/identity", refused: true},
		{authURL: "https://other.test/v3", named: true},
		{authURL: "https://127.0.0.1:5443/v3"},
	} {
		cfg := config.Config{Upstream: config.Upstream{AuthURL: "https://cloud.test/identity"}}
		err := Adopt(&cfg, clouds.Cloud{AuthURL: test.authURL, CACert: "theirs.pem"}, test.named)
		if (err != nil) != test.refused || cfg.Upstream.CAFile != test.caFile {
			t.Errorf("%+v: got %v and the CA %q", test, err, cfg.Upstream.CAFile)
		}
	}
}

func TestGetenv(t *testing.T) {
	for args, want := range map[string]string{"openstack": "old", "openstack --os-cloud new x": "new", "x --os-cloud=new": "new", "x --os-cloud": "old"} {
		if got := Getenv(func(string) string { return "old" }, strings.Fields(args))("OS_CLOUD"); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestEnviron(t *testing.T) {
	t.Chdir(t.TempDir())
	files := map[string][]byte{"clouds.yaml": []byte("clouds: {a: {auth: {auth_url: a.test}}, b: {auth: {auth_url: b.test}, cacert: b.pem}}")}
	for _, name := range []string{"proxy.pem", "b.pem", "company.pem"} {
		_, files[name], _ = pki.Ephemeral(new(config.Default()))
	}
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for variables, want := range map[string]struct {
		authURL  string
		warnings int
	}{
		"OS_AUTH_URL=a.test":            {"https://proxy/v3", 0},
		"OS_CLOUD=a":                    {"", 0},
		"OS_CLOUD=a OS_AUTH_URL=a.test": {"https://proxy/v3", 0},
		"OS_CLOUD=a OS_AUTH_URL=b.test": {"b.test", 1},
	} {
		env, written := map[string]string{"REQUESTS_CA_BUNDLE": "company.pem", "HOME": t.TempDir()}, map[string][]byte{}
		set := func(pairs []string) {
			for _, pair := range pairs {
				name, value, _ := strings.Cut(pair, "=")
				env[name] = value
			}
		}
		set(strings.Fields(variables))
		getenv := func(name string) string { return env[name] }
		cloud, _ := clouds.Current(getenv)
		environ, warnings, err := redirection{
			getenv: getenv, cloud: cloud, upstream: "https://a.test", authURL: "https://proxy/v3", ca: files["proxy.pem"],
			file: func(name string, content []byte) (string, error) {
				written[filepath.Join("private", name)] = content
				return filepath.Join("private", name), nil
			},
		}.environ()
		if set(environ); err != nil || env["OS_AUTH_URL"] != want.authURL || len(warnings) != want.warnings {
			t.Errorf("%s: got %v, OS_AUTH_URL=%s and %q", variables, err, env["OS_AUTH_URL"], warnings)
		}
		if text := string(written[env["OS_CLIENT_SECURE_FILE"]]); !strings.Contains(text, "https://proxy/v3") || !strings.Contains(text, "b.test") {
			t.Errorf("%s: clouds.yaml is:\n%s", variables, text)
		}
		trusts := func(variable, ca string) bool { return bytes.Contains(written[env[variable]], files[ca]) }
		if !trusts("SSL_CERT_FILE", "proxy.pem") || !trusts("REQUESTS_CA_BUNDLE", "company.pem") || !trusts("OS_CACERT", "b.pem") || trusts("SSL_CERT_FILE", "b.pem") {
			t.Errorf("%s: the bundles lose a CA, or spread another cloud's", variables)
		}
	}
}

func TestDescribe(t *testing.T) {
	got := describe(proxy.Summary{Requests: 9, Paced: 2, Waited: 1234 * time.Millisecond, Absorbed: 3, Refused: 4, LoginsKept: 1})
	if want := "9 requests: 2 paced (1.2s), 3 absorbed, 4 refused, 1 login kept from Keystone"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
