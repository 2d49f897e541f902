package launch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/clouds"
)

func TestOnlyAFileThatEveryFolderWouldReadIsCopied(t *testing.T) {
	ca := newCA(t)
	files := map[string]string{
		"ca.pem": ca, "clouds.yaml": "clouds: {a: {auth: {auth_url: a.test}, cacert: ca.pem}}",
		"secure.yaml": "clouds: {a: {auth: {username: admin}}}", "staging/secure.yaml": "clouds: {a: {auth: {password: bobs}}}",
	}
	for _, s := range []scene{
		{}, {options: Options{CloudName: "a"}}, {goos: "darwin"},
		{variables: "OS_CLIENT_CONFIG_FILE=clouds.yaml"}, {variables: "OS_CLIENT_CONFIG_FILE=/missing.yaml"},
	} {
		s.files = files
		got, want := s.arrange(t), strings.TrimPrefix(s.variables, "OS_CLIENT_CONFIG_FILE=")
		if got.err != nil || got.variable("OS_CLIENT_CONFIG_FILE") != want || got.variable("OS_CLIENT_SECURE_FILE") != "" {
			t.Errorf("%+v: %v, and the command gets %q", s, got.err, got.environ)
		}
	}

	got := scene{files: files, fixedFile: true}.arrange(t)
	if !has(got.entry(t, "a").CACert, ca, got.proxy.ca) {
		t.Error("the copy lacks a CA")
	}
	if beside, _ := os.ReadFile(filepath.Join(filepath.Dir(got.variable("OS_CLIENT_CONFIG_FILE")), "secure.yaml")); string(beside) != files["secure.yaml"] {
		t.Errorf("beside the copy, gophercloud finds %q", beside)
	}
	staging, err := clouds.Load(got.variable, absolute("staging"))
	if err != nil {
		t.Fatal(err)
	}
	if login, err := staging.Cloud("a").Credentials(); err != nil || login.Password != "bobs" || login.Username != "" {
		t.Errorf("in a folder with its own secure.yaml, the login is %+v (%v)", login, err)
	}
}

func TestACloudThatNeedsACopyGetsTheRemedy(t *testing.T) {
	const entries = "clouds: {local: {auth: {auth_url: 'https://localhost/v3'}}, far: {auth: {auth_url: far.test}}, bare: {auth: {username: u}}}"
	const copying, moving = "start osproxy exec with OS_CLIENT_CONFIG_FILE=", "move its auth_url"
	for name, test := range map[string]struct {
		scene
		secure, refusal, warning string
	}{
		"chosen, on loopback":      {scene: scene{variables: "OS_CLOUD=local"}, refusal: copying},
		"another, on loopback":     {scene: scene{variables: "OS_CLOUD=far"}, warning: copying},
		"rewritten":                {scene: scene{variables: "OS_CLOUD=far", options: Options{RewriteURLs: true}}, refusal: copying},
		"rewritten for --auth-url": {scene: scene{options: Options{RewriteURLs: true, AuthURLs: []string{"far.test"}}}, refusal: copying},
		"with the remedy":          {scene: scene{variables: "OS_CLOUD=local", fixedFile: true}},
		"its URL in a variable":    {scene: scene{variables: "OS_CLOUD=bare OS_AUTH_URL=https://localhost:5000/v3"}, warning: copying},
		"its URL in secure.yaml": {scene: scene{variables: "OS_CLOUD=far", fixedFile: true},
			secure: "clouds: {far: {auth: {auth_url: 'https://localhost:5000'}}}", refusal: moving},
	} {
		test.files = map[string]string{"clouds.yaml": entries, "secure.yaml": test.secure}
		got := test.arrange(t)
		if test.refusal != "" {
			if !errors.Is(got.err, errUnguarded) || !strings.Contains(got.err.Error(), test.refusal) {
				t.Errorf("%s: got %v", name, got.err)
			}
			continue
		}
		warnings := strings.Join(got.warnings, "\n")
		if got.err != nil || len(got.warnings) > 1 || (warnings == "") != (test.warning == "") ||
			warnings != "" && !strings.Contains(warnings, test.warning+absolute("clouds.yaml")) {
			t.Errorf("%s: got %v, and the warnings %q", name, got.err, warnings)
		}
	}
}

func TestACAThatExistsOnlyWhereTheCommandGoes(t *testing.T) {
	ca := newCA(t)
	outer := scene{files: map[string]string{"clouds.yaml": "clouds: {a: {auth: {auth_url: a.test}, cacert: ca.pem}}", "sub/ca.pem": ca}, fixedFile: true}.arrange(t)
	if outer.err != nil || len(outer.warnings) != 1 {
		t.Fatalf("got %v, and the warnings %q", outer.err, outer.warnings)
	}
	if got := outer.launch(t, "sub", "", "tofu"); !has(got.variable("OS_CACERT"), ca) || !has(got.proxy.trusted("https://a.test"), ca) {
		t.Error("the client or the proxy lacks the CA")
	}
}
