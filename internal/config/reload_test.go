package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestReloadedDefersWhatNeedsARestart(t *testing.T) {
	for _, test := range []struct{ old, next, pending, same string }{
		{"limits.burst: 1", "mode: observe", "", "mode: observe"},
		{"mode: enforce", "{upstream.ca_file: /a, log.level: debug, fixes: kubeconfig}", "", "{upstream.ca_file: /a, log.level: debug, fixes: kubeconfig}"},
		{"store: redis://a", "{state_dir: /b, log.format: json, tls.names: c, login.reuse: 1m}", "state_dir store tls.names log.format", "{store: 'redis://a', login.reuse: 1m}"},
		{"listen: ':1'", "listen: 127.0.0.1:1", "listen upstream.interfaces", "listen: ':1'"},
		{"mode: enforce", "login.follow: /a", "", "login.follow: /a"},
		{"listen: ':1'", "{listen: '127.0.0.1:1', login.follow: /a}", "listen upstream.interfaces login.follow", "listen: ':1'"},
		{"upstream.ca_file: /a", "{upstream.ca_file: /b, upstream.auth_url: b.test}", "upstream.auth_url upstream.ca_file", "upstream.ca_file: /a"},
		{"public_url: a.test", "public_url: a.test:8443", "", "public_url: a.test:8443"},
		{"tls.names: b.test", "{tls.names: b.test, public_url: b.test}", "", "{tls.names: b.test, public_url: b.test}"},
		{"public_url: a.test", "public_url: b.test", "public_url", "public_url: a.test"},
		{"mode: enforce", "{tls.off: true, public_url: 'http://localhost:1'}", "public_url tls.off", "mode: enforce"},
	} {
		next := file(test.next).load(t)
		merged, pending := file(test.old).load(t).Reloaded(next)
		if got := strings.Join(pending, " "); got != test.pending || !reflect.DeepEqual(merged, file(test.same).load(t)) {
			t.Errorf("%+v: %q wait, leaving %+v", test, got, merged)
		}
		if !reflect.DeepEqual(next, file(test.next).load(t)) {
			t.Errorf("%+v: the loaded config was changed", test)
		}
	}
}
