package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/core/textfile"
)

// Source is where a command's settings come from. It can be loaded again, but
// not by two goroutines at once.
type Source struct {
	path  flagValue
	flags map[string]*flagValue // by key
	// piped is the text of a file that can be read only once.
	piped []byte
}

// Load reads the file, then the variables, then the flags, each over the one
// before. The cloud that OS_CLOUD or OS_AUTH_URL names fills what they leave open.
func (s *Source) Load(getenv func(string) string) (*Config, error) {
	return s.load(getenv, false)
}

// LoadLenient is Load for a command that works on the guard's records. A fault in
// a setting that has no bearing on them is only a warning, and leaves all such
// settings at their defaults.
func (s *Source) LoadLenient(getenv func(string) string) (cfg *Config, warning, err error) {
	cfg, warning = s.load(getenv, false)
	if warning == nil {
		return cfg, nil, nil
	}
	cfg, err = s.load(getenv, true)
	if err != nil {
		return nil, nil, err
	}
	return cfg, warning, nil
}

// LoadWithoutCloud is Load for a command that finds its clouds itself, and calls
// ForCloud for each. It reads no OS_* variable, and Upstream.AuthURL may be empty.
func (s *Source) LoadWithoutCloud(getenv func(string) string) (*Config, error) {
	draft, err := s.read(getenv, false)
	if err != nil {
		return nil, err
	}
	if err := draft.resolve(getenv); err != nil {
		return nil, draft.locate(err)
	}
	return &draft.Config, nil
}

// AuthURLs returns each --auth-url on the command line, as it was typed.
func (s *Source) AuthURLs() []string { return s.flags["upstream.auth_url"].all }

func (s *Source) load(getenv func(string) string, lenient bool) (*Config, error) {
	draft, err := s.read(getenv, lenient)
	if err != nil {
		return nil, err
	}
	if err := draft.adoptCloud(getenv); err != nil {
		return nil, err
	}
	if err := draft.resolve(getenv); err != nil {
		return nil, draft.locate(err)
	}
	return &draft.Config, nil
}

// LoadListeners is Load for a command that only needs to find a running proxy.
// Only Listen, AdminListen, PublicURL and TLS are checked, and no cloud is needed.
func (s *Source) LoadListeners(getenv func(string) string) (*Config, error) {
	draft, err := s.read(getenv, false)
	if err != nil {
		return nil, err
	}
	if err := draft.resolveListeners(); err != nil {
		return nil, draft.locate(err)
	}
	return &draft.Config, nil
}

// A draft is a Config that remembers where each value came from.
type draft struct {
	Config
	origins map[string]string // by key: "--rate", "OSPROXY_RATE" or "osproxy.yaml:12: limits.rate"
	lenient bool
}

// skips is true of the keys and sections that a lenient load leaves out. It needs
// the listener's names to tell the cloud's URL from the proxy's own.
func (d *draft) skips(name string) bool {
	needed := []string{"upstream.auth_url", "upstream.ca_file", "upstream.cert_file", "upstream.key_file",
		"state_dir", "store", "store_password_file", "store_ca_file", "listen", "public_url", "tls.off", "tls.names",
		"lockout.threshold", "lockout.duration", "lockout.forget_after", "login.unscoped"}
	section := strings.TrimSuffix(name, ".") + "."
	return d.lenient && !slices.ContainsFunc(needed, func(key string) bool { return strings.HasPrefix(key+".", section) })
}

func (s *Source) read(getenv func(string) string, lenient bool) (*draft, error) {
	d := &draft{Config: Default(), origins: map[string]string{}, lenient: lenient}
	if path := cmp.Or(s.path.text, getenv("OSPROXY_CONFIG")); path != "" {
		path = expandHome(path, getenv)
		text, err := s.readFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		if err := d.decode(path, text); err != nil {
			return nil, err
		}
		d.anchorPaths(filepath.Dir(path), getenv)
	}
	// Only known names are looked up. Kubernetes adds OSPROXY_PORT and others
	// to every pod beside a Service called osproxy, so an unknown one is no error.
	for _, k := range d.keys() {
		var origin, text string
		for _, name := range k.variables() {
			if value := getenv(name); value != "" {
				origin, text = name, value
			}
		}
		if flag := s.flags[k.name]; flag != nil && flag.given {
			origin, text = "--"+flagFor(k.name), flag.text
		}
		if origin == "" || d.skips(k.name) {
			continue
		}
		if k.name == "limits.rate" {
			d.Limits.rateGiven = text != ""
		}
		d.origins[k.name] = origin
		if err := k.setText(text); err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
	}
	return d, nil
}

func (s *Source) readFile(path string) ([]byte, error) {
	if s.piped != nil {
		return s.piped, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		s.piped = text
	}
	return text, nil
}

// locate restates a fault in the terms that the user wrote it in.
func (d *draft) locate(err error) error {
	if fault, ok := errors.AsType[*keyError](err); ok && d.origins[fault.key] != "" {
		return fmt.Errorf("%s: %w", d.origins[fault.key], fault.cause)
	}
	return err
}
