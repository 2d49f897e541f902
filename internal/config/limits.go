package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
)

// DefaultRule is the name of the per-user limit in headers and metrics.
const DefaultRule = "default"

const (
	rulesKey = "limits.rules"
	maxRules = 1000
)

func ruleKey(index int) string { return fmt.Sprintf("%s[%d]", rulesKey, index+1) }

var ruleName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

func (l *Limits) resolve() error {
	err := cmp.Or(
		checkBucket("limits", l.Rate, l.Burst),
		at("limits.max_wait", between(l.MaxWait, 0, time.Hour)),
		at("limits.in_flight", between(l.InFlight, 0, 1_000_000)),
	)
	if err != nil {
		return err
	}
	l.Rules = slices.Clone(l.Rules)
	taken := map[string]bool{DefaultRule: true}
	for i := range l.Rules {
		rule, key := &l.Rules[i], ruleKey(i)
		rule.Name = cmp.Or(rule.Name, fmt.Sprintf("rule-%d", i+1))
		if err := rule.resolve(key); err != nil {
			return err
		}
		if taken[rule.Name] {
			return faultf(key, "the name %s is taken", rule.Name)
		}
		taken[rule.Name] = true
	}
	return nil
}

func checkBucket(section string, rate Rate, burst int) error {
	if err := between(burst, 1, maxCount); err != nil {
		return at(section+".burst", err)
	}
	if rate != (Rate{}) && float64(burst)/rate.PerSecond() > year.Seconds() {
		return faultf(section+".burst", "%d requests at %s would take over a year to earn", burst, rate)
	}
	return nil
}

func (r *Rule) resolve(key string) error {
	r.Per = cmp.Or(r.Per, PerUser)
	r.Burst = cmp.Or(r.Burst, 1)
	limited := r.Rate != Rate{}
	switch {
	case !ruleName.MatchString(r.Name):
		return faultf(key+".name", "%s must be at most 64 ASCII letters, digits, '-', '_' and '.'", redact.Quote(r.Name))
	case r.Exempt && limited:
		return faultf(key, "a rule cannot both exempt requests and give them a rate")
	case !r.Exempt && !r.ReplacesDefault && !limited:
		return faultf(key, "a rule needs a rate, such as 20/s, or exempt: true")
	}
	return cmp.Or(
		checkBucket(key, r.Rate, r.Burst),
		at(key+".per", normalise(&r.Per, oneOf(PerUser, PerProject, PerAddress, PerAll, PerUserService, PerProjectService))),
		at(key+".match.service", normaliseEach(&r.Match.Service, serviceName)),
		at(key+".match.method", normaliseEach(&r.Match.Method, oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "COPY"))),
		at(key+".match.path", normaliseEach(&r.Match.Path, pathPattern)),
		at(key+".match.user", normaliseEach(&r.Match.User, principal)),
		at(key+".match.project", normaliseEach(&r.Match.Project, principal)),
	)
}

func pathPattern(pattern string) (string, error) {
	if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "*") || strings.Contains(pattern, "?") {
		return "", fmt.Errorf("%s must start with / or *, and have no query", redact.Quote(pattern))
	}
	return pattern, nil
}

func principal(name string) (string, error) {
	if name == "" || strings.HasPrefix(name, "@") || strings.HasSuffix(name, "@") {
		return "", fmt.Errorf("%s is not an id or name@domain", redact.Quote(name))
	}
	return name, nil
}
