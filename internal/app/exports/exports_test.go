package exports

import (
	"strings"
	"testing"
)

func TestRender(t *testing.T) {
	target := Target{AuthURL: "https://proxy.test:5443/v3", CAFile: `C:\it's "${x}" ’.pem`}
	env := map[string]string{"NO_PROXY": "a.test, b.test", "no_proxy": "b.test,c.test", "OS_USERNAME": "0123", "OS_PASSWORD": "hunter2"}
	for format, want := range map[string][]string{
		"sh":          {"export OS_AUTH_URL='https://proxy.test:5443/v3'\n", `export OS_CACERT='C:\it'\''s "${x}" ’.pem'`, "export no_proxy='a.test,b.test,c.test,proxy.test'\n"},
		"fish":        {`set -gx SSL_CERT_FILE 'C:\\it\'s "${x}" ’.pem';`},
		"PowerShell":  {`$env:REQUESTS_CA_BUNDLE = 'C:\it''s "${x}" ’’.pem'`},
		"cloud.conf":  {"[Global]\nauth-url = \"https://proxy.test:5443/v3\"\n", `ca-file = "C:\\it's \"${x}\" ’.pem"`},
		"terraform":   {`  cacert_file = "C:\\it's \"$${x}\" ’.pem"`},
		"clouds.yaml": {"clouds:\n  osproxy:\n    auth:\n      auth_url: https://proxy.test:5443/v3\n      username: \"0123\"\n"},
	} {
		got, err := target.Render(format, func(name string) string { return env[name] })
		for _, text := range want {
			if err != nil || !strings.Contains(got, text) || strings.Contains(got, "hunter2") {
				t.Errorf("%s: got %v and\n%s\nwant %s", format, err, got, text)
			}
		}
	}
}

func TestNothingNeedlessIsSet(t *testing.T) {
	got := Target{AuthURL: "http://127.0.0.1:5443/v3"}.Variables(func(string) string { return "*" })
	if len(got) != 1 || got[0].Name != "OS_AUTH_URL" {
		t.Errorf("with no CA and NO_PROXY=*, got %v", got)
	}
}
