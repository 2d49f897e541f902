package config

import (
	"strings"
	"testing"
)

func TestTheProxyIsNotItsOwnCloud(t *testing.T) {
	for _, test := range []struct {
		authURL, flag string
		itself        bool
	}{
		{"https://127.0.0.1:5443/v3", "--mode=enforce", true},
		{"https://LOCALHOST:5443", "--mode=enforce", true},
		{"https://0.0.0.0:5443", "--mode=enforce", true},
		{"http://127.0.0.1:5444", "--mode=enforce", true},
		{"https://[::1]:5443", "--listen=:5443", true},
		{"https://127.0.0.2", "--listen=0.0.0.0:443", true},
		{"https://192.0.2.1:5443", "--listen=192.0.2.1:5443", true},
		{"https://proxy.test:443/v3", "--public-url=Proxy.test", true},
		{"https://proxy.test:5443/v3", "--tls-name=proxy.test", true},
		{"https://127.0.0.1:5000", "--mode=enforce", false},
		{"https://127.0.0.2:5443", "--mode=enforce", false},
		{"https://127.0.0.1:5443", "--listen=192.0.2.1:5443", false},
		{"https://cloud.test:5443", "--listen=:5443", false},
		{"https://proxy.test:5000", "--public-url=proxy.test", false},
	} {
		_, err := input{env: []string{"OS_AUTH_URL=" + test.authURL}, args: []string{test.flag}}.try(t)
		if test.itself != (err != nil) || err != nil && !strings.Contains(err.Error(), "probably the proxy's own export") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
