package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaultsAreNamed(t *testing.T) {
	rule := func(text string) input { return file("limits:\n  rules:\n    - " + text) }
	for _, test := range []struct {
		in   input
		want string
	}{
		{env("OS_AUTH_URL="), "no cloud to proxy: pass --auth-url"},
		{env("HOME="), "pass --state-dir"},
		{args("--config=/no/such.yaml"), "cannot read the config: open /no/such.yaml"},

		{file("\nlimits:\n  brust: 5"), `c.yaml:3: unknown key "limits.brust": did you mean limits.burst?`},
		{file("limit: {burst: 5}"), "did you mean limits?"},
		{file("rate: 5/s"), "did you mean limits.rate?"},
		{file("auth_url: x"), "did you mean upstream.auth_url?"},
		{file("lockout_threshold: 3"), "did you mean lockout.threshold?"},
		{file("limits: {maxWait: 3s}"), "did you mean limits.max_wait?"},
		{file("tls: {key_fiel: x}"), "did you mean tls.key_file?"},
		{file("upstream: {insecure: true}"), `unknown key "upstream.insecure": config.example.yaml lists them all`},
		{rule("{rate: 1/s, user: a}"), "did you mean limits.rules[1].match.user?"},
		{file("limits: {burst: 1}\nlimits: {burst: 2}"), "c.yaml:2: limits.burst is set twice"},
		{file("mode: observe\n---\nmode: enforce"), "line 2: a second document"},
		{file("mode: observe\nlog:\n\tlevel: info"), "c.yaml: line 3: found character that cannot start any token (indent with spaces, not tabs)"},
		{file("limits: 5/s"), `c.yaml:1: expected keys and values here, as in "rate: ..."`},
		{file("listen: [a, b]"), "c.yaml:1: listen: expected a single value"},
		{file("fixes:\n  - kubeconfig\n  -\n"), "c.yaml:3: fixes: expected a single value"},

		{file("limits:\n  max_wait: 30"), `c.yaml:2: limits.max_wait: "30" is not a time with a unit`},
		{file("limits:\n  burst: 0"), "c.yaml:2: limits.burst: 0 is out of range"},
		{env("OSPROXY_BURST=1.5"), `OSPROXY_BURST: "1.5" is not a whole number`},
		{args("--rate=50"), `--rate: "50" is not a rate`},
		{args("--rate=0/s"), `--rate: "0/s" is out of range`},
		{args("--rate=1/0s"), "out of range"},
		{args("--rate=1/ms"), "not a rate"},
		{args("--rate=1/24h", "--burst=1000"), "over a year"},
		{args("--max-wait=-1s"), "--max-wait: -1s is out of range"},
		{args("--lockout-threshold=2"), "--lockout-threshold: 2 is out of range: it must be from 3 to 100"},
		{args("--fix=all"), `--fix: "all" is not one of delete-in-use, port-order, kubeconfig`},
		{args("--listen=5443"), `--listen: "5443" is not HOST:PORT`},
		{args("--listen=:99999"), "is not HOST:PORT"},
		{args("--listen=:5443", "--tls-off"), "--tls-off: plain HTTP is only allowed on loopback"},
		{args("--follow=/a", "--listen=:5443"), "--follow: it keeps an old secret working for all who reach the proxy, so it needs a loopback listener, and :5443 is not one"},
		{file("{login.follow: /a, trusted_proxies: 127.0.0.1}"), "cannot be used with trusted_proxies"},
		{args("--follow=/a", "--mode=observe"), "--follow: cannot be used in observe mode"},
		{env("OSPROXY_FOLLOW=/a,,/b"), "OSPROXY_FOLLOW: a file's name is empty"},
		{args("--listen=localhost.example.com:5443", "--tls-off"), "only allowed on loopback"},
		{args("--tls-off", "--tls-cert=a"), "cannot be used with tls.cert_file"},
		{args("--tls-key=a"), "--tls-key: needs its certificate"},
		{args("--public-url=http://proxy.test"), "must be https://"},
		{args("--public-url=https://proxy.test/openstack"), "has a path"},
		{args("--store=postgres://db"), "--store: expected redis://"},
		{file("trusted_proxies: lb.test"), `"lb.test" is not an address or a network`},
		{file("upstream: {allow_hosts: 'http://a.test'}"), "is not host, host:port or *.domain"},
		{file("upstream: {allow_hosts: '*'}"), "is not host, host:port or *.domain"},
		{file("upstream:\n  bypass: s3, ec2"), "write a list as [a, b]"},

		{rule("{match: {login: true}}"), "c.yaml:3: limits.rules[1]: a rule needs a rate"},
		{rule("{rate: 1/s, exempt: true}"), "cannot both exempt"},
		{rule("{rate: 1/s, name: default}"), "the name default is taken"},
		{rule("{rate: 1/s, name: a}\n    - {rate: 1/s, name: a}"), "c.yaml:4: limits.rules[2]: the name a is taken"},
		{rule(`{rate: 1/s, name: "a\"b"}`), "limits.rules[1].name"},
		{rule("{rate: 1/s, per: tenant}"), `limits.rules[1].per: "tenant" is not one of`},
		{rule("{rate: 1/s, match: {method: PSOT}}"), `"PSOT" is not one of GET`},
		{rule("{rate: 1/s, match: {path: v2.0/ports}}"), "must start with / or *"},
		{rule("{exempt: true, match: {user: ''}}"), "is not an id or name@domain"},
		// A template that came out empty must not exempt everybody.
		{rule("{exempt: true, match: {user: []}}"), "c.yaml:3: limits.rules[1].match.user: is empty"},
		{rule("{exempt: true, match: {user: }}"), "is empty"},
	} {
		if _, err := test.in.try(t); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q:\n got %v\nwant %s", test.in, err, test.want)
		}
	}
}

func TestNoErrorRepeatsAPassword(t *testing.T) {
	for _, url := range []string{"redis://:hunter2@db", "redis://u:hunter2/%zz#@db:x", "redis://u:a@hunter2@db", "redis://db?password=hunter2", "u:hunter2@db:6379"} {
		inputs := []input{file("store:" + url), file("{store:" + url + "}"), file("store: [" + url), file("stor: " + url)}
		for _, k := range new(Config).keys() {
			// The mode is at fault in any case, so that every input ends in an error.
			inputs = append(inputs, file(fmt.Sprintf("%s: %q\nlog.format: none", k.name, url)), env(variable(k.name)+"="+url, "OSPROXY_MODE=none"))
		}
		for _, in := range inputs {
			if _, err := in.try(t); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v", in, err)
			}
		}
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for text, want := range map[string]string{
		laughs:                   "aliases",
		"limits: &a {rules: *a}": "aliases",
		"tls: {names: [&a " + strings.Repeat("x", 1<<19) + strings.Repeat(", *a", 100) + "]}": "aliases",
		strings.Repeat("# a comment\n", 1<<17):                                                "1 MiB at most",
		strings.Repeat("[", 1<<19):                                                            "depth",
		"limits: {rules: [" + strings.Repeat("{rate: 1/s},", maxRules+1) + "]}":               "1000 rules at most",
	} {
		if _, err := file(text).try(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func TestAMisspeltServiceIsOnlyAWarning(t *testing.T) {
	for name, meant := range map[string]string{
		"nettwork": "network", "Networks": "network", "nuetron": "neutron", "volumes": "volume",
		"network": "", "volumev2": "", "vpc": "", "evs": "", "ccev2.0": "", "s3": "", "dns": "", "rax:cdn": "",
	} {
		warnings := file(fmt.Sprintf("{upstream.bypass: %q, limits.rules: {rate: 1/s, match.service: %[1]q}}", name)).load(t).Warnings()
		if meant == "" && warnings != nil || meant != "" && strings.Count(fmt.Sprint(warnings), "did you mean "+meant+"?") != 2 {
			t.Errorf("%s: got %q", name, warnings)
		}
	}
}
