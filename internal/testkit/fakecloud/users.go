package fakecloud

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// User describes a new user.
type User struct {
	Name, Password string
	Domain         string // a name; Default if empty. A new name makes a new domain.
	// Admin may update users, and has a role on AdminProject.
	Admin    bool
	Disabled bool
	// Expired refuses the right password until it has been changed.
	Expired bool
	// TOTPSecret, if set, makes the user need both a password and a Passcode.
	TOTPSecret string
}

// The projects, both in the domain Default.
const (
	Project      = "demo"  // every user has a role on it
	AdminProject = "admin" // only an Admin has
)

// ProjectID returns the id of Project or AdminProject.
func ProjectID(name string) string { return idOf("project", name) }

type domain struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func defaultDomain() domain { return domain{"default", "Default"} }

type account struct {
	User
	id       string
	domain   domain
	failures int
	failedAt time.Time
	// epoch rises to revoke every token issued so far.
	epoch int
}

// AddUser creates a user and returns its id. Methods that take an id panic on one that they do not know.
func (c *Cloud) AddUser(user User) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cmp.Or(user.Domain, defaultDomain().Name)
	home, ok := c.findDomain(reference{Name: name})
	if !ok {
		home = domain{idOf("domain", name), name}
		c.domains = append(c.domains, home)
	}
	id := idOf("user", home.ID, fold(user.Name))
	if c.accountByID(id) != nil {
		panic("fakecloud: user " + user.Name + " exists")
	}
	c.accounts = append(c.accounts, &account{User: user, id: id, domain: home})
	return id
}

// SetPassword is an administrator's reset: it also unlocks the user and revokes their tokens.
func (c *Cloud) SetPassword(userID, password string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	user := c.mustAccount(userID)
	user.setPassword(password)
	user.failures = 0
}

// SetDirectoryPassword is a change in LDAP: it revokes nothing, and resets nothing.
func (c *Cloud) SetDirectoryPassword(userID, password string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mustAccount(userID).Password = password
}

// Failures is the user's count of wrong passwords.
func (c *Cloud) Failures(userID string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mustAccount(userID).failures
}

// Locked reports whether the user is locked out now.
func (c *Cloud) Locked(userID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isLocked(c.mustAccount(userID))
}

func (a *account) setPassword(password string) {
	a.Password, a.Expired = password, false
	a.epoch++
}

func (c *Cloud) isLocked(a *account) bool {
	return a.failures >= c.options.Threshold && time.Since(a.failedAt) < c.options.LockoutDuration
}

// checkPassword lets go of the lock while it "hashes", so that attempts made
// together overshoot the threshold, as they do in Keystone.
func (c *Cloud) checkPassword(a *account, password string) bool {
	if a == nil || a.Disabled || c.isLocked(a) {
		return false
	}
	if a.failures >= c.options.Threshold {
		a.failures = 0
	}
	c.passwordChecks.Add(1)
	right := bcryptInput(password) == bcryptInput(a.Password)
	c.mu.Unlock()
	time.Sleep(c.options.PasswordDelay)
	c.mu.Lock()
	switch {
	case !right:
		a.failures++
		a.failedAt = time.Now()
	case !a.Expired:
		a.failures = 0
	}
	return right
}

func bcryptInput(password string) string { return password[:min(len(password), 72)] }

// reference names a user, a project or a domain. A name beats an id.
type reference struct {
	ID     string     `json:"id"`
	Name   string     `json:"name"`
	Domain *reference `json:"domain"`
}

// complete reports whether r is enough to find a user or a project.
func (r reference) complete() bool {
	if r.Name == "" {
		return r.ID != ""
	}
	return r.Domain != nil && r.Domain.ID+r.Domain.Name != ""
}

func (c *Cloud) findDomain(r reference) (domain, bool) {
	return find(c.domains, func(d domain) bool {
		if r.Name != "" {
			return same(d.Name, r.Name)
		}
		return same(d.ID, r.ID)
	})
}

// findAccount takes a complete reference, and returns nil for an unknown user.
func (c *Cloud) findAccount(r reference) *account {
	if r.Name == "" {
		return c.accountByID(r.ID)
	}
	home, _ := c.findDomain(*r.Domain)
	found, _ := find(c.accounts, func(a *account) bool { return a.domain == home && same(a.Name, r.Name) })
	return found
}

func (c *Cloud) accountByID(id string) *account {
	id = fold(id)
	found, _ := find(c.accounts, func(a *account) bool { return a.id == id })
	return found
}

func (c *Cloud) mustAccount(id string) *account {
	a := c.accountByID(id)
	if a == nil {
		panic("fakecloud: no user has the id " + id)
	}
	return a
}

func find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

func same(a, b string) bool { return fold(a) == fold(b) }

// fold ignores what MySQL's usual collation does: case, accents and trailing spaces.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFD.String(strings.TrimRight(name, " ")))
}
