// Package limit decides when a request may go: by rate, by seats at its
// upstream, and by what the cloud itself has said about slowing down.
package limit

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/core/catalog"
	"github.com/osproxy/osproxy/internal/core/config"
)

// Request is what the rules can see of a request.
type Request struct {
	Route   catalog.Route
	Method  string
	Address string
	// Identity is nobody without a valid token. For a login it is whoever last
	// logged in from this address under the same name.
	Identity *keystone.Identity
	Login    bool
	// Claim is the account that a login names, which proves nothing.
	Claim string
	// Discovery is a request for a version document.
	Discovery bool
}

// Rule is a rate, and the requests that it applies to.
type Rule struct {
	config.Rule
	paths *regexp.Regexp
}

// DefaultRule names the per-user limit.
const DefaultRule = "default"

type rules struct {
	fallback, discovery *Rule
	others              []*Rule
}

func compile(limits config.Limits) *rules {
	compiled := &rules{}
	if limits.Rate.Count > 0 {
		compiled.fallback = &Rule{Rule: config.Rule{Name: DefaultRule, Rate: limits.Rate, Burst: limits.Burst}}
		// Version documents are cheap, and a client that misses one guesses at URLs.
		roomy := config.Rate{Count: max(100, int(limits.Rate.PerSecond())), Window: time.Second}
		compiled.discovery = &Rule{Rule: config.Rule{Name: "(discovery)", Rate: roomy, Burst: 2 * roomy.Count}}
	}
	for _, rule := range limits.Rules {
		compiled.others = append(compiled.others, &Rule{rule, globs(rule.Match.Path)})
	}
	return compiled
}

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
	rule *Rule
	key  bucketKey
}

type bucketKey struct {
	rule, owner, service string
	// verified is false for an owner that anyone can make up.
	verified bool
}

// charges appends the buckets that a request must draw on.
func (rs *rules) charges(charges []charge, req *Request) []charge {
	byDefault := rs.fallback
	for _, rule := range rs.others {
		switch {
		case !rule.matches(req):
		case rule.Exempt:
			return nil
		case !req.Discovery:
			if rule.ReplacesDefault {
				byDefault = nil
			}
			if rule.Rate.Count > 0 {
				charges = rule.charges(charges, req)
			}
		}
	}
	switch {
	case byDefault == nil:
		return charges
	case req.Discovery:
		byDefault = rs.discovery
	}
	owner, verified := req.Owner()
	return append(charges, charge{byDefault, bucketKey{rule: byDefault.Name, owner: owner, verified: verified}})
}

// Owner is who waits and pays by default: the user, or for want of one the address.
func (req *Request) Owner() (owner string, verified bool) {
	if req.Login || req.Identity.User.ID == "" {
		return req.Address, false
	}
	return req.Identity.User.ID, true
}

func (r *Rule) charges(charges []charge, req *Request) []charge {
	key := bucketKey{rule: r.Name}
	if r.Per == config.PerUserService || r.Per == config.PerProjectService {
		key.service = req.Route.Endpoint.Type
	}
	key.owner, key.verified = req.Owner()
	switch r.Per {
	case config.PerAll:
		key.owner, key.verified = "", true
	case config.PerAddress:
		key.owner, key.verified = req.Address, false
	case config.PerProject, config.PerProjectService:
		if project := req.Identity.Project.ID; project != "" && !req.Login {
			key.owner = "project " + project
		}
	default:
		if !req.Login {
			break
		}
		// A stranger who names a user pays from a bucket of their own. Only an
		// address that the user has logged in from reaches the user's.
		key.owner += " " + req.Claim
		if user := req.Identity.User.ID; user != "" {
			charges = append(charges, charge{r, bucketKey{r.Name, "login " + user, key.service, true}})
		}
	}
	return append(charges, charge{r, key})
}

func (r *Rule) matches(req *Request) bool {
	match, service := &r.Match, req.Route.Endpoint
	return (!match.Login || req.Login) &&
		anyOf(match.Method, func(method string) bool { return strings.EqualFold(method, req.Method) }) &&
		anyOf(match.Service, func(s string) bool { return strings.EqualFold(s, service.Type) || strings.EqualFold(s, service.Name) }) &&
		anyOf(match.User, func(user string) bool { return names(user, &req.Identity.User) }) &&
		anyOf(match.Project, func(project string) bool { return names(project, &req.Identity.Project) }) &&
		(r.paths == nil || r.paths.MatchString(req.Route.Clean) || r.paths.MatchString(req.Route.Local()))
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
