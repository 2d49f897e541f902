package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/osproxy/osproxy/internal/textfile"
)

// Source is where a command's settings come from: the file, then the variables,
// then the flags, each over the one before. It can be loaded again, but not by
// two goroutines at once.
type Source struct {
	path  string
	flags map[string]*flagValue // by key
	file  *textfile.Watched[string]
}

// Load returns the settings. The cloud that OS_CLOUD or OS_AUTH_URL names fills what they leave open.
func (s *Source) Load(getenv func(string) string) (*Config, error) {
	return s.load(getenv, nil, (*draft).resolveWithCloud)
}

// LoadWithoutCloud is Load for a command that finds its clouds itself, and calls
// ForCloud for each. It reads no OS_* variable, and Upstream.AuthURL may be empty.
func (s *Source) LoadWithoutCloud(getenv func(string) string) (*Config, error) {
	return s.load(getenv, nil, func(d *draft) error { return d.resolve(getenv) })
}

// LoadAdminListen reads only the key that finds a running proxy's admin port. A
// health check must not fail for a fault in another, which that proxy has refused to reload.
func (s *Source) LoadAdminListen(getenv func(string) string) (*Config, error) {
	return s.load(getenv, []string{"admin_listen"}, (*draft).resolveListeners)
}

// LoadLenient is Load for a command that works on the guard's records. A fault in
// a setting that has no bearing on them is only a warning, and leaves all such
// settings at their defaults.
func (s *Source) LoadLenient(getenv func(string) string) (cfg *Config, warning, err error) {
	cfg, warning = s.Load(getenv)
	if warning == nil {
		return cfg, nil, nil
	}
	cfg, err = s.load(getenv, []string{
		"upstream.auth_url", "upstream.ca_file", "upstream.cert_file", "upstream.key_file",
		"state_dir", "store", "store_password_file", "store_ca_file", "lockout", "login",
		"listen", "public_url", "tls.off", "tls.names", // to tell the proxy's own URL from the cloud's
	}, (*draft).resolveWithCloud)
	if err != nil {
		return nil, nil, err
	}
	return cfg, warning, nil
}

// AuthURLs returns each --auth-url on the command line.
func (s *Source) AuthURLs() []string { return s.flags["upstream.auth_url"].given }

// LogsJSON reports whether a command's settings ask for JSON logs, whatever faults they have.
func LogsJSON(flags *pflag.FlagSet, getenv func(string) string) bool {
	flag := flags.Lookup("log-format")
	if flag == nil {
		return false
	}
	source := flag.Value.(*flagValue).source
	d := &draft{Config: Default(), getenv: getenv, only: []string{"log.format"}, origins: map[string]string{}}
	_, _ = source.readFile(d), source.readOverrides(d) // the caller is about to tell of the fault
	return strings.EqualFold(strings.TrimSpace(d.Log.Format), "json")
}

// A draft is a Config that remembers where each value came from.
type draft struct {
	Config
	getenv  func(string) string
	path    string            // of the file
	only    []string          // the keys and sections to read; nil for all
	origins map[string]string // by key: "--rate", "OSPROXY_RATE" or "osproxy.yaml:12: limits.rate"
}

func (d *draft) wants(name string) bool {
	return d.only == nil || slices.ContainsFunc(d.only, func(wanted string) bool {
		return wanted == name || strings.HasPrefix(name, wanted+".") || strings.HasPrefix(wanted, name+".")
	})
}

func (s *Source) load(getenv func(string) string, only []string, resolve func(*draft) error) (*Config, error) {
	d := &draft{Config: Default(), getenv: getenv, only: only, origins: map[string]string{}}
	for _, step := range []func(*draft) error{s.readFile, s.readOverrides, resolve} {
		if err := step(d); err != nil {
			return nil, d.locate(err)
		}
	}
	d.Limits.rateGiven = d.origins["limits.rate"] != ""
	d.Lockout.ThresholdGiven = d.origins["lockout.threshold"] != ""
	return &d.Config, nil
}

func (s *Source) readFile(d *draft) (err error) {
	d.path = textfile.ExpandHome(cmp.Or(strings.TrimSpace(s.path), d.getenv("OSPROXY_CONFIG")), d.getenv)
	if s.file == nil {
		s.file, err = textfile.Watch(func(files []textfile.File) (*string, error) { return &files[0].Text, nil }, d.path)
	} else {
		_, err = s.file.Refresh()
	}
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	if err := d.decode([]byte(*s.file.Value())); err != nil {
		return err
	}
	d.anchorPaths(filepath.Dir(d.path), d.getenv)
	return nil
}

func (s *Source) readOverrides(d *draft) error {
	defaults := new(Default()).keys()
	for i, k := range d.keys() {
		origin, text := s.override(k, d.getenv)
		if origin == "" || !d.wants(k.name) {
			continue
		}
		if text == "" {
			k.field.Set(defaults[i].field)
			delete(d.origins, k.name)
			continue
		}
		texts := []string{text}
		if k.name == followKey { // A path may contain spaces.
			texts = strings.Split(text, ",")
		} else if k.isList() {
			texts = strings.Fields(strings.ReplaceAll(text, ",", " "))
		}
		d.origins[k.name] = origin
		if err := k.set(texts...); err != nil {
			return at(k.name, err)
		}
	}
	return nil
}

// override returns the flag or variable that sets a key, if any. Unknown variables are
// no error: Kubernetes adds OSPROXY_PORT and others beside a Service called osproxy.
func (s *Source) override(k key, getenv func(string) string) (origin, text string) {
	flag := flagFor(k.name)
	if value := s.flags[k.name]; value != nil && value.given != nil {
		return "--" + flag, value.String()
	}
	for _, name := range []string{flag, k.name} {
		if name != "" && name != rulesKey && getenv(variable(name)) != "" {
			return variable(name), getenv(variable(name))
		}
	}
	return "", ""
}

func variable(name string) string {
	return "OSPROXY_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}

// locate restates a fault in the terms that the user wrote it in.
func (d *draft) locate(err error) error {
	if fault, ok := errors.AsType[*keyError](err); ok && d.origins[fault.key] != "" {
		return fmt.Errorf("%s: %w", d.origins[fault.key], fault.cause)
	}
	return err
}
