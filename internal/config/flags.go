package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/pflag"
)

type flagSpec struct{ name, key, usage string }

// The word in back quotes is what --help shows as the flag's argument.
func flagSpecs() []flagSpec {
	return []flagSpec{
		{"auth-url", "upstream.auth_url", "the cloud's Keystone `URL` (default: from OS_CLOUD, else OS_AUTH_URL)"},
		{"upstream-ca", "upstream.ca_file", "CA `file` to trust beside the system's (default: from OS_CLOUD, else OS_CACERT)"},
		{"listen", "listen", "`address` to serve clients on"},
		{"admin-listen", "admin_listen", "`address` for /metrics, /healthz and /readyz, or off"},
		{"public-url", "public_url", "the `URL` that clients reach the proxy by (default: the name that each used)"},
		{"tls-cert", "tls.cert_file", "certificate `file` to serve (default: from the built-in CA)"},
		{"tls-key", "tls.key_file", "private key `file` for --tls-cert, unless that holds it too"},
		{"tls-name", "tls.names", "a further DNS `name` or address for the certificate; repeatable"},
		{"tls-off", "tls.off", "serve plain HTTP; only on a loopback listener"},
		{"state-dir", "state_dir", "`folder` for the CA and the guard's records (default: $XDG_STATE_HOME/osproxy)"},
		{"store", "store", "redis:// or rediss:// `URL` of a store that replicas share (default: the state folder)"},
		{"store-password-file", "store_password_file", "`file` that holds the store's password"},
		{"rate", "limits.rate", "request `rate` per user: 50/s, 600/m or off"},
		{"burst", "limits.burst", "`number` of requests that a user may send at once"},
		{"max-wait", "limits.max_wait", "longest `time` to hold a request; 0 answers 429 at once"},
		{"lockout-threshold", "lockout.threshold", "`number` of failed logins at which the cloud locks an account"},
		{"fix", "fixes", "turn on a `fix`: delete-in-use, port-order or kubeconfig; repeatable"},
		{"mode", "mode", "`mode`: enforce, or observe to only report what would be held"},
		{"log-level", "log.level", "`level`: debug, info, warn or error"},
		{"log-format", "log.format", "`format`: text or json"},
		{"access-log", "log.access", "write one JSON line for each request"},
	}
}

func flagFor(key string) string {
	for _, spec := range flagSpecs() {
		if spec.key == key {
			return spec.name
		}
	}
	return ""
}

// Bind adds --config and the settings' flags to a command.
func Bind(flags *pflag.FlagSet) *Source {
	source := &Source{flags: map[string]*flagValue{}}
	flags.SortFlags = false
	flags.StringVar(&source.path, "config", "", "YAML `file` of settings; flags and OSPROXY_* variables override it")

	defaults := Default()
	keys := defaults.keys()
	for _, spec := range flagSpecs() {
		k, _ := find(keys, spec.key)
		value := &flagValue{kind: k.field.Kind()}
		if !k.field.IsZero() {
			value.text = fmt.Sprint(k.field.Interface())
		}
		flag := flags.VarPF(value, spec.name, "", spec.usage)
		if value.kind == reflect.Bool {
			flag.NoOptDefVal = "true"
		}
		source.flags[spec.key] = value
	}
	return source
}

// A flagValue only keeps its text. It is parsed with the other sources, since
// pflag's own errors repeat the value, which may hold a password.
type flagValue struct {
	kind  reflect.Kind
	text  string
	given bool
}

func (f *flagValue) Set(text string) error {
	if f.given && f.kind == reflect.Slice {
		text = f.text + "," + text
	}
	f.text, f.given = strings.TrimSpace(text), true
	return nil
}

func (f *flagValue) String() string { return f.text }

func (f *flagValue) Type() string { return f.kind.String() }
