package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/cmd/osproxy/internal/child"
	"github.com/osproxy/osproxy/cmd/osproxy/internal/intercept"
	"github.com/osproxy/osproxy/internal/clouds"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/urls"
)

// recorder is a proxy that only notes its clouds. A redirect's URL names its Keystone.
type recorder struct {
	ca    string
	added []intercept.Cloud
}

func (r *recorder) URL() string         { return "http://proxy" }
func (r *recorder) Warn(string)         {}
func (r *recorder) CA() ([]byte, error) { return []byte(r.ca), nil }

func (r *recorder) Add(cloud intercept.Cloud) (string, error) {
	r.added = append(r.added, cloud)
	if !cloud.Redirect {
		return "", nil
	}
	u, err := urls.Parse(cloud.AuthURL)
	return "https://to-" + u.Hostname(), err
}

// trusted returns the CAs that the proxy was given for a Keystone.
func (r *recorder) trusted(root string) (cas string) {
	for _, cloud := range r.added {
		if cloud.AuthURL == root {
			cas += string(pki.Certificates(cloud.Trust.CAs...))
		}
	}
	return cas
}

func newCA(t *testing.T) string {
	t.Helper()
	authority, err := pki.NewMemoryAuthority()
	if err != nil {
		t.Fatal(err)
	}
	return string(authority.PEM())
}

// scene is one run: its files, variables, flags and command.
type scene struct {
	files           map[string]string
	variables, args string
	options         Options
	configured      string // the config file's cloud
	goos            string
	// fixedFile names the clouds.yaml in OS_CLIENT_CONFIG_FILE, by its absolute path.
	fixedFile bool
}

type outcome struct {
	invocation
	proxy    *recorder
	folder   child.Folder
	warnings []string
	err      error
}

func (s scene) arrange(t *testing.T) outcome {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range s.files {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	o := s.options
	o.Config = new(config.Default())
	o.Config.Upstream.AuthURL = s.configured
	for _, authURL := range o.AuthURLs {
		o.Config.Upstream.AuthURL, _ = urls.KeystoneRoot(authURL)
	}
	o.Args, o.Environ = strings.Fields(cmp.Or(s.args, "client")), append(o.Environ, strings.Fields(s.variables+" HOME=/nowhere")...)
	if s.fixedFile {
		o.Environ = append(o.Environ, "OS_CLIENT_CONFIG_FILE="+absolute("clouds.yaml"))
	}
	selected, err := selectClouds(o)
	if err == nil {
		err = selected.checkCAs()
	}
	if err != nil {
		return outcome{err: err}
	}
	proxy, folder := &recorder{ca: newCA(t)}, child.Folder(t.TempDir())
	copies := child.Folder(t.TempDir())
	writeCopy := func(_, name string, content []byte) (string, error) { return copies.Write(name, content) }
	a := &arrangement{selection: selected, server: proxy, folder: folder, writeCopy: writeCopy, goos: s.goos}
	command, err := a.forCommand()
	return outcome{command, proxy, folder, a.warnings, err}
}

// launch starts a launcher inside the run, in a folder and with more variables.
func (o outcome) launch(t *testing.T, folder, variables, args string) outcome {
	t.Helper()
	t.Chdir(folder)
	selected, err := selectClouds(Options{Config: new(config.Default()), Args: strings.Fields(args), Environ: slices.Concat(o.environ, strings.Fields(variables))})
	if err != nil {
		t.Fatal(err)
	}
	a := &arrangement{selection: selected, server: o.proxy, folder: o.folder}
	command, err := a.forLauncher()
	return outcome{command, o.proxy, o.folder, a.warnings, err}
}

// entry is a cloud of the clouds.yaml that the command will read.
func (o outcome) entry(t *testing.T, name string) clouds.Cloud {
	t.Helper()
	files, err := clouds.Load(o.setting, o.workingFolder())
	if err != nil {
		t.Fatal(err)
	}
	return files.Cloud(name)
}

func has(source string, cas ...string) bool {
	all := string(pki.Certificates(source))
	return !slices.ContainsFunc(cas, func(ca string) bool { return !strings.Contains(all, ca) })
}

const twoClouds = "clouds: {a: {auth: {auth_url: 'https://a.test/v2.0/'}}, b: {auth: {auth_url: 'https://b.test'}}, c: {}}"

func TestAuthURLs(t *testing.T) {
	rewrite := Options{RewriteURLs: true}
	named := func(o Options, authURLs ...string) Options {
		o.AuthURLs = authURLs
		return o
	}
	// want is OS_AUTH_URL, then the entries a and b, then the number of warnings.
	for want, s := range map[string]scene{
		"https://x.test https://a.test/v2.0/ https://b.test 0":          {variables: "OS_AUTH_URL=https://x.test"},
		"https://to-localhost/v3 https://a.test/v2.0/ https://b.test 0": {variables: "OS_AUTH_URL=https://localhost/identity/v3"},
		"https://y.test https://a.test/v2.0/ https://b.test 0":          {variables: "OS_AUTH_URL=https://y.test", options: named(Options{}, "x.test")},
		"https://x.test/v3 https://a.test/v2.0/ https://b.test 0":       {variables: "OS_USERNAME=u", options: named(Options{}, "x.test")},
		" https://a.test/v2.0/ https://b.test 0":                        {options: named(Options{}, "x.test")},
		" https://to-a.test/v2.0/ https://b.test 0":                     {variables: "OS_CLOUD=a", options: rewrite},
		" https://a.test/v2.0/ https://to-b.test 0":                     {variables: "OS_CLOUD=a", args: "openstack --os-cloud b", options: rewrite},
		" https://to-a.test/v2.0/ https://to-b.test 0":                  {options: named(rewrite, "a.test", "b.test")},
		"https://to-a.test https://to-a.test/v2.0/ https://b.test 0":    {variables: "OS_CLOUD=a OS_AUTH_URL=a.test", options: rewrite},
		"b.test https://to-a.test/v2.0/ https://b.test 1":               {variables: "OS_CLOUD=a OS_AUTH_URL=b.test", options: rewrite},
		"https://to-x.test/v3 https://a.test/v2.0/ https://b.test 0":    {variables: "OS_AUTH_URL=alias.test/v3", options: named(rewrite, "x.test")},
	} {
		s.files, s.fixedFile = map[string]string{"clouds.yaml": twoClouds}, true
		got := s.arrange(t)
		if got.err != nil {
			t.Fatal(got.err)
		}
		if got := fmt.Sprint(got.variable("OS_AUTH_URL"), " ", got.entry(t, "a").AuthURL, " ", got.entry(t, "b").AuthURL, " ", len(got.warnings)); got != want {
			t.Errorf("%+v:\n got %q\nwant %q", s, got, want)
		}
		if intercepts := got.variable("https_proxy") == "http://proxy"; intercepts == s.options.RewriteURLs {
			t.Errorf("%+v: https_proxy is %q", s, got.variable("https_proxy"))
		}
	}
}

func TestRefusedSettings(t *testing.T) {
	for want, s := range map[string]scene{
		"needs a cloud":         {options: Options{RewriteURLs: true}},
		"confirm it":            {options: Options{RewriteURLs: true}, variables: "OS_AUTH_URL=a.test", configured: "https://b.test"},
		`OS_CLOUD is "missing"`: {options: Options{CloudName: "missing"}},
		"--auth-url":            {options: Options{AuthURLs: []string{"ftp://a.test", "a.test"}}},
		"missing.pem":           {variables: "OS_CACERT=missing.pem"},
	} {
		if err := s.arrange(t).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEachCloudKeepsItsCA(t *testing.T) {
	own, company, hashed := newCA(t), newCA(t), newCA(t)
	files := map[string]string{
		"stack/own.pem": own, "stack/company.pem": company, "stack/certs/1a2b3c4d.0": hashed,
		"stack/clouds.yaml": fmt.Sprintf(`clouds:
  file: {auth: {auth_url: file.test}, cacert: own.pem}
  text: {auth: {auth_url: text.test}, cacert: %q}
  folder: {auth: {auth_url: folder.test}, cacert: certs}
  plain: {auth: {auth_url: plain.test}}`, own),
	}
	got := scene{files: files, variables: "CURL_CA_BUNDLE=company.pem", args: "tofu -chdir=stack plan"}.arrange(t)
	for name, ca := range map[string]string{"file": own, "text": own, "folder": hashed} {
		if !has(got.variable("OS_CACERT"), ca, got.proxy.ca) || !has(got.proxy.trusted("https://"+name+".test"), ca, company) {
			t.Errorf("%s: the client or the proxy lacks a CA", name)
		}
	}
	for _, name := range bundleVariables {
		if !has(got.variable(name), company, got.proxy.ca) || has(got.variable(name), own) {
			t.Errorf("%s lacks a CA, or has one cloud's", name)
		}
	}
	if has(got.proxy.trusted("https://plain.test"), own) || has(got.proxy.trusted(""), own) {
		t.Error("one cloud's CA vouches for another")
	}

	got = scene{files: files, variables: "OS_PASSWORD=p", args: "client -chdir=stack"}.arrange(t)
	if !has(got.variable("OS_CACERT"), own, hashed, got.proxy.ca) {
		t.Error("OS_CACERT overrides each entry's CA, and lacks one")
	}
}

func TestARegionThatNoSettingNamesGetsItsEntrysCA(t *testing.T) {
	ca := newCA(t)
	files := map[string]string{"ca.pem": ca, "clouds.yaml": "clouds: {a: {auth: {auth_url: 'https://{region_name}.test'}, cacert: ca.pem}}"}
	if got := (scene{files: files}).arrange(t); !has(got.proxy.trusted(""), ca) {
		t.Error("discovered clouds lack the CA")
	}
}

func TestNoVariableChangesWhichCloudIsPicked(t *testing.T) {
	lone := map[string]string{"clouds.yaml": "clouds: {a: {auth: {auth_url: 'https://{region_name}.test/v3'}}}"}
	for name, s := range map[string]scene{
		"intercepted": {},
		"on macOS":    {goos: "darwin"},
		"redirected":  {options: Options{RewriteURLs: true}, fixedFile: true},
	} {
		s.files, s.args = lone, "openstack --os-region-name north"
		got := s.arrange(t)
		if got.hasVariableCloud() {
			t.Errorf("%s: openstacksdk would make a cloud of %q", name, got.environ)
		}
		if i := slices.IndexFunc(got.proxy.added, func(c intercept.Cloud) bool { return c.Chosen }); i < 0 || got.proxy.added[i].AuthURL != "https://north.test" {
			t.Errorf("%s: the proxy got %+v", name, got.proxy.added)
		}
		if copied := got.variable("OS_CLIENT_CONFIG_FILE") != ""; copied != s.fixedFile {
			t.Errorf("%s: a copy of clouds.yaml: %v", name, copied)
		}
	}
	if got := (scene{files: lone, args: "terraform plan", goos: "darwin"}).arrange(t); !has(got.variable("OS_CACERT"), got.proxy.ca) {
		t.Error("on macOS, a provider block with an auth_url has no way to trust the proxy")
	}
}

func TestOptionsOfTheCommand(t *testing.T) {
	ca := newCA(t)
	got := scene{files: map[string]string{"ca.pem": ca}, args: "openstack --os-cacert ca.pem --os-auth-url=https://localhost/v3"}.arrange(t)
	if !has(got.option("--os-cacert"), ca, got.proxy.ca) || got.option("--os-auth-url") != "https://to-localhost/v3" || !has(got.proxy.trusted("https://localhost"), ca) {
		t.Errorf("the command is %q", got.args)
	}
	if got := (scene{files: map[string]string{"clouds.yaml": twoClouds}, options: Options{CloudName: "b"}}).arrange(t); got.variable("OS_CLOUD") != "b" {
		t.Errorf("--cloud gives %q", got.environ)
	}
}

func TestTheFirstFailureEndsTheArrangement(t *testing.T) {
	t.Chdir(t.TempDir())
	selected, err := selectClouds(Options{Config: new(config.Default()), Args: []string{"client"}, Environ: []string{"OS_AUTH_URL=a.test"}})
	if err != nil {
		t.Fatal(err)
	}
	proxy := &recorder{ca: newCA(t)}
	a := &arrangement{selection: selected, server: proxy, folder: "missing"}
	if _, err := a.forCommand(); !errors.Is(err, os.ErrNotExist) || proxy.added != nil {
		t.Errorf("got %v, and the proxy got %+v", err, proxy.added)
	}
}
