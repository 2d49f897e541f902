package config

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

var flagSpecs = []struct{ name, key, argument, usage string }{
	{"auth-url", "upstream.auth_url", "URL", "the cloud's Keystone URL (default: from OS_CLOUD, else OS_AUTH_URL)"},
	{"upstream-ca", "upstream.ca_file", "file", "CA file to trust beside the system's (default: from OS_CLOUD, else OS_CACERT)"},
	{"listen", "listen", "address", "address to serve clients on"},
	{"admin-listen", "admin_listen", "address", "address for /metrics, /healthz and /readyz, or off"},
	{"public-url", "public_url", "URL", "the URL that clients reach the proxy by (default: the name that each used)"},
	{"tls-cert", "tls.cert_file", "file", "certificate file to serve (default: from the built-in CA)"},
	{"tls-key", "tls.key_file", "file", "private key file for --tls-cert, unless that contains it too"},
	{"tls-name", "tls.names", "name", "a further DNS name or address for the certificate; repeatable"},
	{"tls-off", "tls.off", "bool", "serve plain HTTP; only on a loopback listener"},
	{"state-dir", "state_dir", "folder", "folder for the CA and the guard's records (default: $XDG_STATE_HOME/osproxy)"},
	{"store", "store", "URL", "redis:// or rediss:// URL of a store that replicas share (default: the state folder)"},
	{"store-password-file", "store_password_file", "file", "file that contains the store's password"},
	{"rate", "limits.rate", "rate", "request rate per user: 50/s, 600/m or off"},
	{"burst", "limits.burst", "number", "number of requests that a user may send at once"},
	{"max-wait", "limits.max_wait", "time", "longest time that a request may wait; 0 answers 429 at once"},
	{"merge", "limits.merge", "bool", "send reads that wait together as one; --merge=false turns it off"},
	{"lockout-threshold", "lockout.threshold", "number", "number of failed logins at which the cloud locks an account"},
	{"follow", followKey, "file", "keep a client working when the secret in this clouds.yaml, cloud.conf or folder of OS_* files changes; repeatable"},
	{"fix", "fixes", "fix", "turn on a fix: delete-in-use, port-order or kubeconfig; repeatable"},
	{"mode", "mode", "mode", "enforce, or observe to only report what would wait or be held"},
	{"log-level", "log.level", "level", "debug, info, warn or error"},
	{"log-format", "log.format", "format", "text or json"},
	{"access-log", "log.access", "bool", "write one JSON line for each request"},
}

func flagFor(key string) string {
	for _, spec := range flagSpecs {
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

	defaults := new(Default()).keys()
	for _, spec := range flagSpecs {
		k, _ := find(defaults, spec.key)
		source.flags[spec.key] = &flagValue{source: source, argument: spec.argument, list: k.isList()}
		flag := flags.VarPF(source.flags[spec.key], spec.name, "", spec.usage)
		if !k.field.IsZero() {
			flag.DefValue = fmt.Sprint(k.field.Interface())
		}
		if spec.argument == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	return source
}

// Choices returns the values of a flag that has fixed ones.
func Choices(flag string) []string {
	return map[string][]string{
		"mode":       {string(Enforce), string(Observe)},
		"fix":        {string(DeleteInUse), string(PortOrder), string(Kubeconfig)},
		"log-level":  {"debug", "info", "warn", "error"},
		"log-format": {"text", "json"},
	}[flag]
}

// A flagValue only keeps its text. It is parsed with the other sources, since
// pflag's own errors repeat the value, which may contain a password.
type flagValue struct {
	source   *Source
	argument string
	list     bool
	given    []string
}

func (f *flagValue) Set(text string) error {
	f.given = append(f.given, strings.TrimSpace(text))
	return nil
}

func (f *flagValue) String() string {
	if f.list || len(f.given) == 0 {
		return strings.Join(f.given, ",")
	}
	return f.given[len(f.given)-1]
}

func (f *flagValue) Type() string { return f.argument }
