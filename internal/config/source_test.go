package config

import (
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/textfile"
)

const cloudURL = "https://cloud.test:5000"

// input is what a user gives. Unless env says otherwise, it has a home and a cloud.
type input struct {
	file string
	env  []string
	args []string
}

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (in input) source(t testing.TB) (*Source, func(string) string) {
	t.Helper()
	if in.file != "" {
		in.args = append(in.args, "--config", writeFile(t, "c.yaml", in.file))
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	source := Bind(flags)
	if err := flags.Parse(in.args); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"HOME": "/home/me", "OS_AUTH_URL": cloudURL}
	for _, pair := range in.env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return source, func(name string) string { return env[name] }
}

func (in input) try(t testing.TB) (*Config, error) {
	t.Helper()
	source, getenv := in.source(t)
	return source.Load(getenv)
}

func (in input) load(t testing.TB) *Config {
	t.Helper()
	cfg, err := in.try(t)
	if err != nil {
		t.Fatalf("%+v: %v", in, err)
	}
	return cfg
}

func file(text string) input    { return input{file: text} }
func env(pairs ...string) input { return input{env: pairs} }
func args(list ...string) input { return input{args: list} }

func valueOf(cfg *Config, name string) any {
	k, _ := find(cfg.keys(), name)
	return k.field.Interface()
}

func TestValues(t *testing.T) {
	networks := []netip.Prefix{netip.MustParsePrefix("10.0.0.7/32"), netip.MustParsePrefix("::1/128"), netip.MustParsePrefix("10.1.0.0/16")}
	for _, test := range []struct {
		in   input
		key  string
		want any
	}{
		{input{}, "limits.rate", Rate{50, time.Second}},
		{input{}, "state_dir", "/home/me/.local/state/osproxy"},
		{env("XDG_STATE_HOME=/state"), "state_dir", "/state/osproxy"},
		{env("XDG_STATE_HOME=relative"), "state_dir", "/home/me/.local/state/osproxy"},
		{env("OS_CACERT=-----BEGIN CERTIFICATE-----\na//b"), "upstream.ca_file", "-----BEGIN CERTIFICATE-----\na//b"},
		{args("--state-dir=~/s"), "state_dir", "/home/me/s"},

		{input{"limits: {burst: 1}", nil, nil}, "limits.burst", 1},
		{input{"limits: {burst: 1}", []string{"OSPROXY_BURST="}, nil}, "limits.burst", 1},
		{input{"limits: {burst: 1}", []string{"OSPROXY_LIMITS_BURST=2"}, nil}, "limits.burst", 2},
		{input{"limits: {burst: 1}", []string{"OSPROXY_LIMITS_BURST=2", "OSPROXY_BURST=3"}, nil}, "limits.burst", 3},
		{input{"limits: {burst: 1}", []string{"OSPROXY_BURST=3"}, []string{"--burst=100"}}, "limits.burst", 100},
		{input{"fixes: [port-order]", nil, []string{"--fix=kubeconfig"}}, "fixes", []Fix{Kubeconfig}},
		{input{"fixes: [port-order]", nil, []string{"--fix="}}, "fixes", []Fix(nil)},
		{input{"log: {access: true}", nil, []string{"--access-log=false"}}, "log.access", false},
		{args("--access-log"), "log.access", true},
		{args("--fix=kubeconfig", "--fix=Port_Order,kubeconfig"), "fixes", []Fix{Kubeconfig, PortOrder}},
		{env("OSPROXY_TRUSTED_PROXIES=10.0.0.7, ::1 10.1.2.3/16"), "trusted_proxies", networks},
		{env("OSPROXY_LOGIN_UNSCOPED=No"), "login.unscoped", false},
		{env("OSPROXY_ADMIN_LISTEN=[10.0.0.7]:5444"), "admin_listen", "10.0.0.7:5444"},

		{file("trusted_proxies: ['::ffff:10.0.0.7', '::1', 10.1.0.0/16]"), "trusted_proxies", networks},
		{file("limits: {max_wait: 0}"), "limits.max_wait", time.Duration(0)},
		{file("limits: {max_wait: 1M 30 s}"), "limits.max_wait", 90 * time.Second},
		{file("limits: {rate: OFF}"), "limits.rate", Rate{}},
		{file("limits: {rate: false}"), "limits.rate", Rate{}},
		{file("limits: {rate: 600/m}"), "limits.rate", Rate{600, time.Minute}},
		{file("limits: {rate: 600 / Minute}"), "limits.rate", Rate{600, time.Minute}},
		{file("limits: {rate: 5r/s}"), "limits.rate", Rate{5, time.Second}},
		{file("limits: {rate: 100/10s}"), "limits.rate", Rate{100, 10 * time.Second}},
		{file("limits: {burst: 010}"), "limits.burst", 10},
		{file("limits:\n  burst:\n"), "limits.burst", 100},
		{file("limits:\n\u00a0\u00a0burst:\u00a07"), "limits.burst", 7},
		{file("limits: {<<: {burst: 7, max_wait: 1s}, max_wait: 2s}"), "limits.burst", 7},
		{file("limits.burst: 7"), "limits.burst", 7},
		{file("Limits: {Max-Wait: 2s}"), "limits.max_wait", 2 * time.Second},
		{file("---\nmode: ' Observe'\n---\n# the end\n"), "mode", Observe},
		{file("\ufeffmode: observe\r\nlog:\r\n  level: DEBUG\r\n"), "log.level", "debug"},
		{file("# nothing yet\n"), "mode", Enforce},
		{file("fixes: kubeconfig"), "fixes", []Fix{Kubeconfig}},
		{file("admin_listen: Off"), "admin_listen", AdminOff},
		{file("tls: {off: yes}"), "tls.off", true},
		{file("tls: {names: [Proxy.Test, '[::2]', '*.Apps.test']}"), "tls.names", []string{"proxy.test", "::2", "*.apps.test"}},
		{file("public_url: Proxy.test:443/v3/"), "public_url", "https://proxy.test"},
		{file("store: REDISS://u:Secret@db:6379/1"), "store", "rediss://u:Secret@db:6379/1"},
		{file("upstream: {allow_hosts: ['https://A.test:443/', 'b.test:8443', '*.c.test']}"), "upstream.allow_hosts", []string{"a.test", "b.test:8443", "*.c.test"}},
		{file("upstream: {interfaces: internalURL}"), "upstream.interfaces", []string{"internal"}},
		{file("listen: localhost:1"), "upstream.interfaces", []string{"public", "internal", "admin"}},
		{file("listen: ':1'"), "upstream.interfaces", []string{"public"}},
		{file("limits: {rules: [{match: &m {method: post, service: Nova}, rate: 1/s}, {name: B, match: *m, per: User + Service, exempt: on}]}"), "limits.rules", []Rule{
			{Name: "rule-1", Match: Match{Method: []string{"POST"}, Service: []string{"nova"}}, Per: PerUser, Rate: Rate{1, time.Second}, Burst: 1},
			{Name: "B", Match: Match{Method: []string{"POST"}, Service: []string{"nova"}}, Per: PerUserService, Exempt: true, Burst: 1},
		}},
	} {
		if got := valueOf(test.in.load(t), test.key); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q: %s is %v, want %v", test.in, test.key, got, test.want)
		}
	}
}

func TestEveryKeyHasVariablesOfItsOwn(t *testing.T) {
	owners := map[string]string{"OSPROXY_CONFIG": "--config"}
	for _, k := range new(Config).keys() {
		for _, name := range slices.Compact([]string{variable(k.name), variable(cmp.Or(flagFor(k.name), k.name))}) {
			if owners[name] != "" {
				t.Errorf("%s sets both %s and %s", name, owners[name], k.name)
			}
			owners[name] = k.name
			// Kubernetes makes these for any Service called osproxy or osproxy-something.
			if strings.HasSuffix(name, "_PORT") || strings.Contains(name, "_PORT_") || strings.Contains(name, "_SERVICE_") {
				t.Errorf("Kubernetes may set %s", name)
			}
		}
	}
	injected := env("OSPROXY_PORT=tcp://10.0.0.1:443", "OSPROXY_SERVICE_HOST=10.0.0.1", "OSPROXY_STORE_PORT=tcp://10.0.0.2:6379")
	if got, want := injected.load(t), (input{}).load(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPathsStartAtTheFileOrTheWorkingFolder(t *testing.T) {
	path := writeFile(t, "c.yaml", "upstream: {ca_file: ca.pem}\nstate_dir: ~/state")
	here := t.TempDir()
	t.Chdir(here)
	cfg := input{env: []string{"OSPROXY_CONFIG=" + path}, args: []string{"--tls-cert=tls.pem"}}.load(t)
	got := []string{cfg.Upstream.CAFile, cfg.StateDir, cfg.TLS.CertFile}
	if want := []string{filepath.Join(filepath.Dir(path), "ca.pem"), "/home/me/state", filepath.Join(here, "tls.pem")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheClientsCloudFillsIn(t *testing.T) {
	clouds := "OS_CLIENT_CONFIG_FILE=" + writeFile(t, "clouds.yaml", "clouds: {prod: {auth: {auth_url: 'https://prod.test/v3'}, cacert: /prod.pem}}")
	for _, test := range []struct {
		in      input
		url, ca string
	}{
		{env("OS_CACERT=/env.pem"), cloudURL, "/env.pem"},
		{env(clouds, "OS_CLOUD=prod", "OS_CACERT=/env.pem"), "https://prod.test", "/prod.pem"},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_UPSTREAM_CA=/own.pem"), "https://prod.test", "/own.pem"},
		{env(clouds, "OS_CLOUD=gone", "OS_CACERT=/env.pem", "OSPROXY_AUTH_URL=own.test"), "https://own.test", "/env.pem"},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_AUTH_URL=own.test"), "https://own.test", ""},
		{env(clouds, "OS_CLOUD=prod", "OSPROXY_AUTH_URL=prod.test"), "https://prod.test", "/prod.pem"},
	} {
		if got := test.in.load(t).Upstream; got.AuthURL != test.url || got.CAFile != test.ca {
			t.Errorf("%q: got %s and %s, want %s and %s", test.in, got.AuthURL, got.CAFile, test.url, test.ca)
		}
	}
}

func TestTheAdminPortIsFoundDespiteOtherFaults(t *testing.T) {
	source, getenv := input{file: "admin_listen: ':9090'\nlisten: x\ntls: {nmaes: a}", env: []string{"OS_AUTH_URL=", "HOME="}}.source(t)
	cfg, err := source.LoadAdminListen(getenv)
	if err != nil || Dialable(cfg.AdminListen) != "127.0.0.1:9090" {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestTheExampleIsTheDefaults(t *testing.T) {
	if got, want := args("--config=../../config.example.yaml").load(t), (input{}).load(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func example(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../../config.example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer("    #-", "    -", "    #  ", "      ", "#threshold:", "threshold:").Replace(string(text))
}

// keysIn lists the keys that a node has, with those of a list's items under the list's own name.
func keysIn(node *yaml.Node, prefix string) (names []string) {
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			names = append(names, keysIn(child, prefix)...)
		} else if i%2 == 0 {
			names = append(append(names, prefix+child.Value), keysIn(node.Content[i+1], prefix+child.Value+".")...)
		}
	}
	return names
}

func TestTheExampleShowsEveryKey(t *testing.T) {
	file(example(t)).load(t)
	root, err := textfile.ParseYAML([]byte(example(t)))
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range append(new(Config).keys(), keysOf(&Rule{}, rulesKey+".")...) {
		if !slices.Contains(keysIn(root, ""), k.name) {
			t.Errorf("%s is missing", k.name)
		}
	}
}

func TestTheManualListsEveryFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range flagSpecs {
		if row := "| `--" + spec.name + "` | `" + spec.key + "` |"; !strings.Contains(string(manual), row) {
			t.Errorf("no row starts with %s", row)
		}
	}
}
