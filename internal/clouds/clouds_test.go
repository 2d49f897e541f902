package clouds

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"gopkg.in/yaml.v3"
)

const cloudsYAML = `
shared: &shared
  auth: &auth
    auth_url: https://a.test/v3
    username: alice
  cacert: ~/a.pem
clouds:
  a: *shared
  sibling:
    <<: *shared
    auth: {<<: *auth, auth_url: "https://b.test/v3", password: 0123}
  hyphens: {auth-url: https://a.test/v3, auth: {password: yes}}
  profiled: {profile: vendor, region_name: north}
  regional:
    auth: {auth_url: https://b.test/v3}
    regions:
      - south
      - {name: east, values: {auth: {auth_url: https://a.test/v3}, cacert: east.pem}}
`

// inFolder writes files to a new working folder, and returns a getenv with variables.
func inFolder(t *testing.T, files map[string]string, variables ...string) func(string) string {
	t.Chdir(t.TempDir())
	all := map[string]string{"clouds.yaml": cloudsYAML, "secure.yaml": "clouds: {a: {auth: {password: hunter2}}}",
		"clouds-public.yaml": "public-clouds: {vendor: {auth: {auth_url: 'https://{region_name}.test/v3'}}}"}
	for _, layer := range []map[string]string{all, files} {
		for name, content := range layer {
			if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	env := map[string]string{"HOME": "/home/alice"}
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return func(name string) string { return env[name] }
}

func TestCurrent(t *testing.T) {
	for variables, want := range map[string]string{
		"": "  ",
		"OS_AUTH_URL=https://env.test OS_CACERT=e": "https://env.test e ",
		"OS_CLOUD=a OS_AUTH_URL=x OS_CACERT=e":     "https://a.test/v3 /home/alice/a.pem hunter2",
		"OS_CLOUD=sibling":                         "https://b.test/v3 /home/alice/a.pem 0123",
		"OS_CLOUD=hyphens OS_CACERT=e":             "https://a.test/v3 e yes",
		"OS_CLOUD=profiled OS_PASSWORD=typed":      "https://north.test/v3  typed",
		"OS_CLOUD=regional":                        "https://b.test/v3  ",
		"OS_CLOUD=regional OS_REGION_NAME=east":    "https://a.test/v3 east.pem ",
	} {
		cloud, err := Current(inFolder(t, nil, strings.Fields(variables)...))
		if err != nil {
			t.Fatal(err)
		}
		if got := cloud.AuthURL + " " + cloud.CACert + " " + cloud.setting("password"); got != want {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
		if printed := fmt.Sprintf("%#v", cloud); strings.Contains(printed, "hunter2") {
			t.Errorf("printing a Cloud shows its password: %s", printed)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(cloudsYAML, "\n", "\r\n"),
		`{"clouds": {"a": {"auth": {"auth_url": " https://a.test/v3 "}}}}`,
		"clouds:\n  a: {auth: {auth_url: old}}\n  a: {auth: {auth_url: https://a.test/v3}}\n  empty:\n",
	} {
		cloud, err := Current(inFolder(t, map[string]string{"mine": text, "clouds.yaml": ""}, "OS_CLOUD=a", "OS_CLIENT_CONFIG_FILE=mine"))
		if err != nil || cloud.AuthURL != "https://a.test/v3" {
			t.Errorf("%q: got %q, %v", text, cloud.AuthURL, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"clouds: {b: {}}":  `the clouds in clouds.yaml are ["b"]`,
		"clouds:\n\ta: {}": "clouds.yaml: line 2",
		"- a":              "not a YAML mapping",
		"clouds: {a: {auth: {password: *hunter2}}}": "put it in quotes",
		"clouds: &loop {a: *loop}":                  "too large",
	} {
		_, err := Current(inFolder(t, map[string]string{"clouds.yaml": text, "secure.yaml": "# none"}, "OS_CLOUD=a"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func redirectA(cloud Cloud) Edit {
	if cloud.AuthURL != "https://a.test/v3" {
		return Edit{}
	}
	return Edit{"https://proxy/v3", "/bundle"}
}

func TestEdited(t *testing.T) {
	files, err := Load(inFolder(t, nil), "")
	if err != nil {
		t.Fatal(err)
	}
	text, err := files.Edited(redirectA)
	if err != nil {
		t.Fatal(err)
	}
	var got, want struct{ Clouds map[string]any }
	if err := yaml.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(`clouds:
  a: {auth: {auth_url: https://proxy/v3, username: alice}, cacert: /bundle}
  sibling: {auth: {auth_url: https://b.test/v3, username: alice, password: 0123}, cacert: ~/a.pem}
  hyphens: {auth: {auth_url: https://proxy/v3, password: yes}, cacert: /bundle}
  profiled: {profile: vendor, region_name: north}
  regional:
    auth: {auth_url: https://b.test/v3}
    regions: [{name: south}, {name: east, values: {auth: {auth_url: https://proxy/v3}, cacert: /bundle}}]
`), &want); err != nil {
		t.Fatal(err)
	}
	// Clients read these scalars in different ways, so they must be spelled as before.
	if !reflect.DeepEqual(got, want) || !strings.Contains(string(text), "password: 0123\n") || !strings.Contains(string(text), "password: yes\n") {
		t.Errorf("got:\n%s", text)
	}
	if text, _ := files.Edited(func(Cloud) Edit { return Edit{} }); text != nil {
		t.Errorf("with no match, got:\n%s", text)
	}
}

// A password for one region's Keystone must not follow another's redirect.
func TestARegionDoesNotInheritAnotherKeystone(t *testing.T) {
	const text = "clouds: {x: {auth: {auth_url: 'https://{region_name}.test/v3'}, regions: [a, b]}}"
	files, err := Load(inFolder(t, map[string]string{"clouds.yaml": text, "secure.yaml": ""}), "")
	if err != nil {
		t.Fatal(err)
	}
	edited, err := files.Edited(redirectA)
	if err != nil {
		t.Fatal(err)
	}
	for region, want := range map[string]string{"a": "https://proxy/v3", "b": "https://b.test/v3"} {
		cloud, err := Current(inFolder(t, map[string]string{"clouds.yaml": string(edited)}, "OS_CLOUD=x", "OS_REGION_NAME="+region))
		if err != nil || cloud.AuthURL != want {
			t.Errorf("region %s: got %q, %v", region, cloud.AuthURL, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	getenv := inFolder(t, map[string]string{"secure.yaml": "clouds: {a: {auth: {auth_url: https://a.test/v3}, network_endpoint_override: x}}"}, "OS_CLOUD=a")
	files, _ := Load(getenv, "")
	cloud, _ := Current(getenv)
	if !files.SecureSets("a", "auth_url") || files.SecureSets("sibling", "auth_url") {
		t.Error("secure.yaml sets the auth_url of a alone")
	}
	got := cloud.Warnings([]string{"OS_STORAGE_URL=x", "OS_AUTH_URL=x", "OS_URL=", "URL=x"})
	want := []string{`"network_endpoint_override" names`, `"OS_STORAGE_URL" names`}
	for i := range want {
		if len(got) != len(want) || !strings.HasPrefix(got[i], want[i]) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestCredentials(t *testing.T) {
	type login = gophercloud.AuthOptions
	type scope = gophercloud.AuthScope
	for variables, want := range map[string]*login{
		"OS_USERNAME=u": nil,
		"OS_USERNAME=u OS_PASSWORD=p OS_AUTH_TYPE=v3oidcpassword":     nil,
		"OS_USERNAME=u OS_PASSWORD=p OS_TENANT_NAME=t":                {Username: "u", Password: "p", DomainID: "default", Scope: &scope{ProjectName: "t", DomainID: "default"}},
		"OS_USERNAME=u OS_PASSWORD=p OS_DOMAIN_NAME=d":                {Username: "u", Password: "p", DomainName: "d", Scope: &scope{DomainName: "d"}},
		"OS_USER_ID=i OS_USERNAME=u OS_PASSWORD=p OS_PROJECT_ID=j":    {UserID: "i", Password: "p", Scope: &scope{ProjectID: "j"}},
		"OS_TOKEN=t OS_PASSWORD=p OS_AUTH_TYPE=token OS_PROJECT_ID=j": {TokenID: "t", Scope: &scope{ProjectID: "j"}},
		"OS_USER_ID=i OS_PROJECT_ID=j OS_APPLICATION_CREDENTIAL_NAME=n OS_APPLICATION_CREDENTIAL_SECRET=s": {
			UserID: "i", ApplicationCredentialName: "n", ApplicationCredentialSecret: "s"},
	} {
		cloud, _ := Current(inFolder(t, nil, strings.Fields(variables)...))
		if got, err := cloud.Credentials(); (err != nil) != (want == nil) || want != nil && !reflect.DeepEqual(got, *want) {
			t.Errorf("%s: got %+v, %v", variables, got, err)
		}
	}
}
