// Package config reads osproxy's settings from flags, variables and YAML.
package config

import (
	"net/netip"
	"time"
)

// Config is every setting. A loaded Config is valid, and is never changed.
type Config struct {
	Listen      string `yaml:"listen"`
	AdminListen string `yaml:"admin_listen"`
	// PublicURL is scheme://host[:port]. Empty means the name that each client used.
	PublicURL string `yaml:"public_url"`
	StateDir  string `yaml:"state_dir"`
	// Store is a redis:// or rediss:// URL. Empty means the state folder.
	Store             string         `yaml:"store"`
	StorePasswordFile string         `yaml:"store_password_file"`
	StoreCAFile       string         `yaml:"store_ca_file"`
	Mode              Mode           `yaml:"mode"`
	TrustedProxies    []netip.Prefix `yaml:"trusted_proxies"`
	Fixes             []Fix          `yaml:"fixes"`

	Upstream Upstream `yaml:"upstream"`
	TLS      TLS      `yaml:"tls"`
	Limits   Limits   `yaml:"limits"`
	Lockout  Lockout  `yaml:"lockout"`
	Login    Login    `yaml:"login"`
	Log      Log      `yaml:"log"`

	// Private marks the proxy that doctor or release starts for its own login.
	Private bool `yaml:"-"`
}

// Mode says whether the guard and the limits act, or only report.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
)

// Fix names an optional repair of the cloud's behaviour.
type Fix string

// The fixes.
const (
	DeleteInUse Fix = "delete-in-use"
	PortOrder   Fix = "port-order"
	Kubeconfig  Fix = "kubeconfig"
)

// Upstream describes the cloud.
type Upstream struct {
	// AuthURL is Keystone's root once loaded: a lower-case scheme and host, no
	// default port, no version and no trailing slash. It also names the cloud in the store.
	AuthURL  string `yaml:"auth_url"`
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// AllowHosts are HTTPS hosts to route beside the catalog's: host, host:port
	// or *.domain, in lower case. Without a port, 443.
	AllowHosts []string `yaml:"allow_hosts"`
	// Interfaces to route. Once loaded it is never empty: all three on a
	// loopback listener, else public.
	Interfaces []string `yaml:"interfaces"`
	// Bypass lists the services, by type or name, whose URLs stay as they are.
	Bypass []string `yaml:"bypass"`
	// IdleTimeout is how long the cloud or a client may stay silent in the middle of a request.
	IdleTimeout time.Duration `yaml:"idle_timeout"`

	// version is the API version that AuthURL was written with, if any.
	version string
}

// TLS describes how clients are served.
type TLS struct {
	// Off serves plain HTTP, which only a loopback listener may do.
	Off          bool   `yaml:"off"`
	CertFile     string `yaml:"cert_file"`
	KeyFile      string `yaml:"key_file"`
	ClientCAFile string `yaml:"client_ca_file"`
	// Names are DNS names and addresses to serve beside loopback, the listener's and public_url's.
	Names []string `yaml:"names"`
	ACME  ACME     `yaml:"acme"`
	// BundleFile is where to write a copy of the bundle, for a client that must not see the state folder.
	BundleFile string `yaml:"bundle_file"`
}

// ACME is in use when Directory is set.
type ACME struct {
	Directory string `yaml:"directory"`
	Email     string `yaml:"email"`
	CAFile    string `yaml:"ca_file"`
}

// Limits paces requests.
type Limits struct {
	Rate    Rate          `yaml:"rate"`
	Burst   int           `yaml:"burst"`
	MaxWait time.Duration `yaml:"max_wait"`
	// InFlight caps the requests that await an answer from one upstream. Zero is no cap.
	InFlight int `yaml:"in_flight"`
	// Merge lets reads that wait together reach the cloud as one.
	Merge bool   `yaml:"merge"`
	Rules []Rule `yaml:"rules"`

	rateGiven bool
}

// RateConfigured says whether the user chose Rate, even if at its default value.
func (l Limits) RateConfigured() bool { return l.rateGiven || l.Rate != Default().Limits.Rate }

// Rate is Count requests in each Window. The zero value is "off".
type Rate struct {
	Count  int
	Window time.Duration
}

// Rule is a limit beside the per-user default.
type Rule struct {
	// Name is unique, and made of letters, digits, '-', '_' and '.'. The default is rule-N.
	Name  string `yaml:"name"`
	Match Match  `yaml:"match"`
	Per   Per    `yaml:"per"` // PerUser by default
	Rate  Rate   `yaml:"rate"`
	// Burst is 1 by default, so that the rate applies over any stretch of time.
	Burst int `yaml:"burst"`
	// Exempt frees matching requests from every rate limit.
	Exempt bool `yaml:"exempt"`
	// ReplacesDefault frees matching requests from the per-user default only.
	ReplacesDefault bool `yaml:"replaces_default"`
}

// Match selects requests. Every field that is set must match one of its values.
type Match struct {
	Service []string `yaml:"service"` // catalog type or name
	Method  []string `yaml:"method"`
	Path    []string `yaml:"path"`    // * matches any text
	User    []string `yaml:"user"`    // id, or name@domain
	Project []string `yaml:"project"` // id, or name@domain
	Login   bool     `yaml:"login"`   // logins only
}

// Per says whose requests share a bucket.
type Per string

// The ways to count. A rule with several services keeps one bucket for them
// all, unless it counts per service too.
const (
	PerUser           Per = "user"
	PerProject        Per = "project"
	PerAddress        Per = "address"
	PerAll            Per = "all"
	PerUserService    Per = "user+service"
	PerProjectService Per = "project+service"
)

// Lockout mirrors the cloud's own lockout settings.
type Lockout struct {
	Threshold int           `yaml:"threshold"` // 3 to 100
	Duration  time.Duration `yaml:"duration"`
	// ForgetAfter is for directories whose count decays. Zero is never.
	ForgetAfter time.Duration `yaml:"forget_after"`

	// ThresholdGiven says that the user chose Threshold, even if at its default value.
	ThresholdGiven bool `yaml:"-"`
}

// Login tunes how passwords are proven.
type Login struct {
	// Reuse keeps a proof for later logins. Zero shares it only among logins that overlap.
	Reuse time.Duration `yaml:"reuse"`
	// Unscoped is false for a cloud that answers 401 to every unscoped login.
	Unscoped bool `yaml:"unscoped"`
	// Follow lists the files and folders that clients read their secrets from.
	Follow []string `yaml:"follow"`
}

// Log describes what goes to standard error.
type Log struct {
	Level  string `yaml:"level"`  // debug, info, warn or error
	Format string `yaml:"format"` // text or json
	// Access adds one JSON line for each request, on standard output.
	Access bool `yaml:"access"`
}

// Default returns the settings that depend on nothing else.
func Default() Config {
	return Config{
		Listen:      "127.0.0.1:5443",
		AdminListen: "127.0.0.1:5444",
		Mode:        Enforce,
		Upstream:    Upstream{IdleTimeout: 5 * time.Minute},
		Limits:      Limits{Rate: Rate{50, time.Second}, Burst: 100, MaxWait: 25 * time.Second, InFlight: 128, Merge: true},
		Lockout:     Lockout{Threshold: 5, Duration: 30 * time.Minute},
		Login:       Login{Unscoped: true},
		Log:         Log{Level: "info", Format: "text"},
	}
}
