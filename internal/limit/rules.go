package limit

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

// The least rates, in requests a second, of what is kept apart from the default rule.
const (
	// Version documents are cheap, and a client that misses one guesses at URLs.
	versionsRate = 100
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
	byDefault, versions, objects *rule
	configured                   []*rule
}

func compile(limits config.Limits) *rules {
	compiled := &rules{}
	if limits.Rate.Count > 0 {
		compiled.byDefault = &rule{Rule: config.Rule{Name: config.DefaultRule, Rate: limits.Rate, Burst: limits.Burst}}
		compiled.versions = builtInRule("(discovery)", max(versionsRate, int(limits.Rate.PerSecond())))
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
func (rs *rules) charges(req *Request) []charge {
	var charges []charge
	byDefault := rs.defaultFor(req)
	for _, r := range rs.configured {
		if !r.matches(req) {
			continue
		}
		if r.Exempt {
			return nil
		}
		if req.VersionDocument {
			continue
		}
		if r.ReplacesDefault {
			byDefault = nil
		}
		if r.Rate.Count > 0 {
			charges = r.appendCharges(charges, req)
		}
	}
	if byDefault == nil {
		return charges
	}
	owner, verified := req.payer()
	return append(charges, charge{byDefault, bucketKey{rule: byDefault.Name, owner: owner, verified: verified}})
}

func (rs *rules) defaultFor(req *Request) *rule {
	switch {
	case req.VersionDocument:
		return rs.versions
	case req.Route.Endpoint.IsObjectStore():
		return rs.objects
	}
	return rs.byDefault
}

func (r *rule) appendCharges(charges []charge, req *Request) []charge {
	key := bucketKey{rule: r.Name}
	if r.Per == config.PerUserService || r.Per == config.PerProjectService {
		key.service = req.Route.Endpoint.Type
	}
	key.owner, key.verified = req.payer()
	switch r.Per {
	case config.PerAll:
		key.owner, key.verified = "", true
	case config.PerAddress:
		key.owner, key.verified = req.Address, false
	case config.PerProject, config.PerProjectService:
		if project := req.Project.ID; project != "" && !req.Login {
			key.owner = "project " + project
		}
	default:
		if !req.Login {
			break
		}
		// A stranger who names a user pays from a bucket of their own. Only an
		// address that the user has logged in from reaches the user's.
		key.owner += " " + req.Claim
		if user := req.User.ID; user != "" {
			charges = append(charges, charge{r, bucketKey{r.Name, "login " + user, key.service, true}})
		}
	}
	return append(charges, charge{r, key})
}

func (r *rule) matches(req *Request) bool {
	match := &r.Match
	return (!match.Login || req.Login) &&
		anyOf(match.Method, func(method string) bool { return strings.EqualFold(method, req.Method) }) &&
		anyOf(match.Service, req.Route.Endpoint.Is) &&
		anyOf(match.User, func(user string) bool { return names(user, &req.User) }) &&
		anyOf(match.Project, func(project string) bool { return names(project, &req.Project) }) &&
		(r.paths == nil || r.paths.MatchString(req.Route.Clean) || r.paths.MatchString(req.Route.Local()))
}

func anyOf(values []string, matches func(string) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, matches)
}

// names reports whether text is the entity's id, or its name@domain.
func names(text string, entity *Entity) bool {
	at := strings.LastIndexByte(text, '@')
	if at < 0 || entity.ID == "" {
		return entity.ID != "" && strings.EqualFold(text, entity.ID)
	}
	domain := text[at+1:]
	return strings.EqualFold(text[:at], entity.Name) &&
		(strings.EqualFold(domain, entity.DomainName) || strings.EqualFold(domain, entity.DomainID))
}
