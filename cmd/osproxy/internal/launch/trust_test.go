package launch

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAVariableKeepsTheUsersCA(t *testing.T) {
	for _, name := range caVariables {
		ca := newCA(t)
		got := scene{files: map[string]string{"ca.pem": ca}, variables: name + "=ca.pem"}.arrange(t)
		if !has(got.variable(name), ca, got.proxy.ca) || !has(got.proxy.trusted(""), ca) {
			t.Errorf("%s: the client or the proxy lacks a CA", name)
		}
	}
	got := scene{}.arrange(t)
	if added := got.variable("AWS_CA_BUNDLE") + got.variable("GIT_SSL_CAINFO"); added != "" || !has(got.variable(nodeVariable), got.proxy.ca) {
		t.Errorf("with no variable set, the command gets %q", got.environ)
	}
}

func TestWhoGetsOSCACert(t *testing.T) {
	ca := newCA(t)
	for _, test := range []struct{ entry, args, goos, want string }{
		{"cacert: ca.pem", "tofu plan", "linux", "variable"},
		{"regions: [{name: north, values: {cacert: ca.pem}}]", "/opt/terragrunt plan", "linux", "variable"},
		{"cacert: ca.pem", "openstack token issue", "linux", "option"},
		{"cacert: ca.pem", "ansible-playbook", "linux", ""},
		{"cacert: ca.pem", "make", "darwin", ""},
		{"verify: true", "packer build", "linux", ""},
		{"verify: true", "packer.exe build", "windows", "variable"},
		{"verify: true", "openstack token issue", "darwin", ""},
	} {
		files := map[string]string{"ca.pem": ca, "clouds.yaml": "clouds: {a: {auth: {auth_url: a.test}, " + test.entry + "}, b: {}}"}
		got := scene{files: files, args: test.args, goos: test.goos}.arrange(t)
		for way, path := range map[string]string{"variable": got.variable("OS_CACERT"), "option": got.option("--os-cacert")} {
			if has(path, got.proxy.ca) != (way == test.want) || path != "" && strings.Contains(test.entry, "cacert") && !has(path, ca) {
				t.Errorf("%+v: the %s is %q", test, way, path)
			}
		}
	}
}

func TestALauncherStartsFromTheUsersOwnSettings(t *testing.T) {
	company, first, second := newCA(t), newCA(t), newCA(t)
	outer := scene{args: "terragrunt", files: map[string]string{
		"company.pem": company, "ca.pem": first, "clouds.yaml": "clouds: {a: {auth: {auth_url: a.test}, cacert: ca.pem}}",
		"sub/company.pem": company, "sub/ca.pem": second, "sub/clouds.yaml": "clouds: {a: {auth: {auth_url: b.test}, cacert: ca.pem}}",
		"sub/plain/clouds.yaml": "clouds: {a: {auth: {auth_url: c.test}}}",
	}, variables: "SSL_CERT_FILE=company.pem"}.arrange(t)

	got := outer.launch(t, "sub", "HTTPS_PROXY=http://theirs", "tofu plan")
	trusted := got.proxy.trusted("https://b.test")
	if !has(got.variable("OS_CACERT"), second, got.proxy.ca) || !has(trusted, second, company) || has(trusted, first) || has(trusted, got.proxy.ca) {
		t.Error("the client or the proxy has the wrong CAs")
	}
	if got.variable("HTTPS_PROXY") != "http://theirs" {
		t.Errorf("the script's own proxy became %q", got.variable("HTTPS_PROXY"))
	}

	before, _ := os.ReadDir(string(outer.folder))
	again := got.launch(t, ".", "", "tofu plan")
	after, _ := os.ReadDir(string(outer.folder))
	if len(after) != len(before) || !slices.Equal(slices.Sorted(slices.Values(again.environ)), slices.Sorted(slices.Values(got.environ))) {
		t.Errorf("a second launch made %d more files, and changed\n%q to\n%q", len(after)-len(before), got.environ, again.environ)
	}

	if sourced := got.launch(t, ".", "OS_CACERT=../ca.pem OS_AUTH_URL=d.test", "openstack"); !has(sourced.variable("OS_CACERT"), first, got.proxy.ca) ||
		!has(got.proxy.trusted("https://d.test"), first) {
		t.Error("the CA of an openrc that the command sourced is lost")
	}
	if plain := got.launch(t, "plain", "", "openstack"); plain.hasVariableCloud() {
		t.Errorf("an OS_CACERT that was meant for another program displaces a lone entry: %q", plain.environ)
	}
}
