package exports

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// shell gives the test a home of its own, and no OS_* variables but these.
func shell(t *testing.T, variables ...string) (home string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	for _, variable := range append(variables, "HOME="+home, "XDG_CONFIG_HOME="+home) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return home
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRender(t *testing.T) {
	target := Target{AuthURL: "https://proxy.test:5443/v3", CAFile: `C:\it's "${x}" ’.pem`}
	shell(t, "NO_PROXY=a.test, b.test", "no_proxy=b.test,c.test", "OS_USERNAME=0123", "OS_PASSWORD=hunter2")
	for format, want := range map[string][]string{
		"sh":          {"export OS_AUTH_URL='https://proxy.test:5443/v3'\n", `export OS_CACERT='C:\it'\''s "${x}" ’.pem'`, "export no_proxy='a.test,b.test,c.test,proxy.test'\n"},
		"fish":        {`set -gx SSL_CERT_FILE 'C:\\it\'s "${x}" ’.pem';`},
		"PowerShell":  {`$env:REQUESTS_CA_BUNDLE = 'C:\it''s "${x}" ’’.pem'`},
		"cloud.conf":  {"[Global]\nauth-url = \"https://proxy.test:5443/v3\"\n", `ca-file = "C:\\it's \"${x}\" ’.pem"`},
		"terraform":   {`  cacert_file = "C:\\it's \"$${x}\" ’.pem"`},
		"clouds.yaml": {"clouds:\n  osproxy:\n    auth:\n      auth_url: https://proxy.test:5443/v3\n      username: \"0123\"\n"},
	} {
		got, err := target.Render(format)
		for _, text := range want {
			if err != nil || !strings.Contains(got, text) || strings.Contains(got, "hunter2") {
				t.Errorf("%s: got %v and\n%s\nwant %s", format, err, got, text)
			}
		}
	}
}

func TestNothingNeedlessIsSet(t *testing.T) {
	shell(t, "NO_PROXY=*")
	got, err := Target{AuthURL: "http://127.0.0.1:5443/v3"}.Render("sh")
	if err != nil || got != "export OS_AUTH_URL='http://127.0.0.1:5443/v3'\n" {
		t.Errorf("with no CA and NO_PROXY=*, got %q, %v", got, err)
	}
}
