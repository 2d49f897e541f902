// Package fakecloud is a small OpenStack in memory, for the demo and for quick
// tests: a Keystone under /identity and a Neutron under /network. It shares no
// code with the proxy, whose oracle it is. e2e/contract compares it with the real one.
package fakecloud

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Options describes a cloud. The zero value locks after 5 failures, for 30 minutes.
type Options struct {
	Threshold       int
	LockoutDuration time.Duration
	// PasswordDelay is the time that one password check takes.
	PasswordDelay time.Duration
	// NoUnscoped answers 400 to a v3 login that asks for "unscoped", as some vendors do.
	NoUnscoped bool
	// NoReceipts answers a right password that lacks its passcode with a plain 401, as Rackspace does.
	NoReceipts bool
}

// Cloud is an http.Handler. All of its methods are safe for concurrent use.
type Cloud struct {
	url     string
	options Options

	logins, passwordChecks, validations atomic.Int64

	mu          sync.Mutex
	mounts      map[string]http.Handler // by first path segment
	services    []Service
	domains     []domain
	accounts    []*account
	credentials []credential
	tokens      map[string]grant
	receipts    map[string]grant
	networks    []network
}

// New returns a cloud whose catalog and links start with baseURL, such as "https://cloud.test".
func New(baseURL string, options Options) *Cloud {
	options.Threshold = cmp.Or(options.Threshold, 5)
	options.LockoutDuration = cmp.Or(options.LockoutDuration, 30*time.Minute)
	c := &Cloud{
		url:      strings.TrimRight(baseURL, "/"),
		options:  options,
		mounts:   map[string]http.Handler{},
		domains:  []domain{defaultDomain()},
		tokens:   map[string]grant{},
		receipts: map[string]grant{},
	}
	c.Mount("identity", "/identity", c.keystone())
	c.Mount("network", "/network", c.neutron())
	return c
}

// URL is the cloud's origin.
func (c *Cloud) URL() string { return c.url }

// AuthURL is what a client sets as OS_AUTH_URL.
func (c *Cloud) AuthURL() string { return c.url + "/identity/v3" }

// Logins counts the v3 and v2.0 logins received, whatever became of them.
func (c *Cloud) Logins() int { return int(c.logins.Load()) }

// PasswordChecks counts the passwords compared, right or wrong. A locked or unknown user has none compared.
func (c *Cloud) PasswordChecks() int { return int(c.passwordChecks.Load()) }

// Validations counts the requests to validate a token.
func (c *Cloud) Validations() int { return int(c.validations.Load()) }

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	service, ok := c.mounts[firstSegment(r.URL.Path)]
	c.mu.Unlock()
	if !ok {
		notFound().ServeHTTP(w, r)
		return
	}
	service.ServeHTTP(w, r)
}

func firstSegment(path string) string {
	segment, _, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	return segment
}
