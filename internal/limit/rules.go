// Package limit decides when a request may go: by the rate rules, by what the
// cloud's own throttling has shown, and by the requests already in flight.
package limit

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

// The least rates, in requests a second, of what is kept apart from the default rule.
const (
	// Version documents are cheap, and a client that misses one guesses at URLs.
	discoveryRate = 100
	// A copy of a folder makes a request or more for each file.
	objectsRate = 2000
)

// rule is a rate, and the requests that it applies to.
type rule struct {
	config.Rule
	paths *regexp.Regexp
}

type rules struct {
	// One of these three applies to each request. They are nil if the default rate is off.
	byDefault, discovery, objects *rule
	configured                    []*rule
}

func compile(limits config.Limits) *rules {
	compiled := &rules{}
	if limits.Rate.Count > 0 {
		compiled.byDefault = &rule{Rule: config.Rule{Name: config.DefaultRule, Rate: limits.Rate, Burst: limits.Burst}}
		compiled.discovery = builtInRule("(discovery)", max(discoveryRate, int(limits.Rate.PerSecond())))
		compiled.objects = compiled.byDefault
		if !limits.RateConfigured() {
			compiled.objects = builtInRule("(objects)", objectsRate)
		}
	}
	for _, configured := range limits.Rules {
		compiled.configured = append(compiled.configured, &rule{configured, globs(configured.Match.Path)})
	}
	return compiled
}

// builtInRule takes a name in brackets, which no configured rule can have.
func builtInRule(name string, perSecond int) *rule {
	return &rule{Rule: config.Rule{Name: name, Rate: config.Rate{Count: perSecond, Window: time.Second}, Burst: 2 * perSecond}}
}

func (r *rule) interval() time.Duration { return r.Rate.Window / time.Duration(r.Rate.Count) }

func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	var each []string
	for _, pattern := range patterns {
		each = append(each, strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(pattern, "/")), `\*`, ".*"))
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(each, "|") + `)/?$`)
}

// charge is one token from one bucket.
type charge struct {
	rule *rule
	key  bucketKey
}

type bucketKey struct {
	rule, owner, service string
	// verified is false for an owner that anyone can make up.
	verified bool
}

// String is the bucket's name in a shared store.
func (k bucketKey) String() string { return k.rule + " " + k.service + " " + k.owner }

// charges lists the buckets that a request must draw on.
func (rs *rules) charges(d *request.Description) []charge {
	var charges []charge
	byDefault := rs.defaultFor(d)
	for _, r := range rs.configured {
		if !r.matches(d) {
			continue
		}
		if r.Exempt {
			return nil
		}
		if d.Discovery {
			continue
		}
		if r.ReplacesDefault {
			byDefault = nil
		}
		if r.Rate.Count > 0 {
			charges = r.appendCharges(charges, d)
		}
	}
	if byDefault == nil {
		return charges
	}
	owner, verified := payer(d)
	return append(charges, charge{byDefault, bucketKey{rule: byDefault.Name, owner: owner, verified: verified}})
}

func (rs *rules) defaultFor(d *request.Description) *rule {
	switch {
	case d.Discovery:
		return rs.discovery
	case d.Route.Endpoint.HoldsObjects():
		return rs.objects
	}
	return rs.byDefault
}

// payer is the request's owner, except that a token which could not be looked
// up stands for its user. Many users may share its address.
func payer(d *request.Description) (owner string, verified bool) {
	if d.Identity == request.Unchecked {
		return tokenName(d.Token), false
	}
	return d.Owner()
}

// tokenName is short, and safe to store.
func tokenName(token string) string {
	digest := sha256.Sum256([]byte(token))
	return "token " + hex.EncodeToString(digest[:12])
}

func (r *rule) appendCharges(charges []charge, d *request.Description) []charge {
	key := bucketKey{rule: r.Name}
	if r.Per == config.PerUserService || r.Per == config.PerProjectService {
		key.service = d.Service()
	}
	key.owner, key.verified = payer(d)
	switch r.Per {
	case config.PerAll:
		key.owner, key.verified = "", true
	case config.PerAddress:
		key.owner, key.verified = d.Address, false
	case config.PerProject, config.PerProjectService:
		if project := d.Identity.Project.ID; project != "" && d.Login == nil {
			key.owner = "project " + project
		}
	default:
		if d.Login == nil {
			break
		}
		// A stranger who names a user pays from a bucket of their own. Only an
		// address that the user has logged in from reaches the user's.
		key.owner += " " + d.Login.Claim()
		if user := d.Identity.User.ID; user != "" {
			charges = append(charges, charge{r, bucketKey{r.Name, "login " + user, key.service, true}})
		}
	}
	return append(charges, charge{r, key})
}

func (r *rule) matches(d *request.Description) bool {
	match := &r.Match
	return (!match.Login || d.Login != nil) &&
		anyOf(match.Method, func(method string) bool { return strings.EqualFold(method, d.Method) }) &&
		anyOf(match.Service, d.Route.Endpoint.Is) &&
		anyOf(match.User, func(user string) bool { return names(user, &d.Identity.User) }) &&
		anyOf(match.Project, func(project string) bool { return names(project, &d.Identity.Project) }) &&
		(r.paths == nil || r.paths.MatchString(d.Route.Clean) || r.paths.MatchString(d.Route.Local()))
}

func anyOf(values []string, matches func(string) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, matches)
}

// names reports whether text is the entity's id, or its name@domain.
func names(text string, entity *keystone.Entity) bool {
	at := strings.LastIndexByte(text, '@')
	if at < 0 || entity.ID == "" {
		return entity.ID != "" && strings.EqualFold(text, entity.ID)
	}
	domain := text[at+1:]
	return strings.EqualFold(text[:at], entity.Name) &&
		(strings.EqualFold(domain, entity.Domain.Name) || strings.EqualFold(domain, entity.Domain.ID))
}
