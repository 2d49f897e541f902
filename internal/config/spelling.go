package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/osproxy/osproxy/internal/redact"
)

func unknownKey(name, meant string) error {
	if meant == "" {
		return fmt.Errorf("unknown key %s: config.example.yaml lists them all", redact.Quote(name))
	}
	return fmt.Errorf("unknown key %s: did you mean %s?", redact.Quote(name), meant)
}

// likelyKey returns the key or section that was most likely meant: one spelled
// alike, in this section or else in another, or the one behind a flag of that name.
func likelyKey(name string, known []key) string {
	section, written := splitKey(name)
	if len(written) > 40 {
		return ""
	}
	best, bestScore := "", 4+len(written)/4*2
	for _, k := range known {
		parent, _ := splitKey(k.name)
		for _, candidate := range []string{k.name, parent} {
			in, word := splitKey(candidate)
			flag := cmp.Or(canonical(flagFor(candidate)), word)
			score := 2 * min(levenshtein.ComputeDistance(written, word), levenshtein.ComputeDistance(written, flag))
			if in != section {
				score++
			}
			if word != "" && score < bestScore {
				best, bestScore = candidate, score
			}
		}
	}
	return best
}

func splitKey(name string) (section, word string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(0, dot)], name[dot+1:]
}

// A ServiceName is a service's type or name, as a setting gives it.
type ServiceName struct{ Name, Setting string }

// ServiceNames lists the services that the rules and upstream.bypass name.
func (c *Config) ServiceNames() (names []ServiceName) {
	for _, name := range c.Upstream.Bypass {
		names = append(names, ServiceName{name, "upstream.bypass"})
	}
	for _, rule := range c.Limits.Rules {
		for _, name := range rule.Match.Service {
			names = append(names, ServiceName{name, "the rule " + rule.Name})
		}
	}
	return names
}

// Warnings names each service that looks misspelt. That is no error, since a vendor's service may have any name.
func (c *Config) Warnings() (warnings []string) {
	for _, service := range c.ServiceNames() {
		if meant, isTypo := meantType(service.Name); isTypo {
			warnings = append(warnings, fmt.Sprintf("%s names the service %s: did you mean %s?", service.Setting, redact.Quote(service.Name), meant))
		}
	}
	return warnings
}
