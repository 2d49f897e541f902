package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/osproxy/osproxy/internal/core/redact"
)

// A keyError is a fault in one setting.
type keyError struct {
	key   string
	cause error
}

func (e *keyError) Error() string { return e.key + ": " + e.cause.Error() }

func (e *keyError) Unwrap() error { return e.cause }

func faultf(key, format string, args ...any) error {
	return &keyError{key, fmt.Errorf(format, args...)}
}

// at blames a key for err, if there is one.
func at(key string, err error) error {
	if err == nil {
		return nil
	}
	return &keyError{key, err}
}

func unknownKey(name string, known []key) error {
	best := likelyKey(name, known)
	if best == "" {
		return fmt.Errorf("unknown key %s: config.example.yaml lists them all", redact.Quote(name))
	}
	return fmt.Errorf("unknown key %s: did you mean %s?", redact.Quote(name), best)
}

// likelyKey returns the key that was most likely meant: one spelled alike, in
// this section or another, or the one behind a flag of that name.
func likelyKey(name string, known []key) string {
	written := lastWord(name)
	if len(written) > 40 {
		return ""
	}
	best, bestScore := "", 2*(1+len(written)/4)+2
	for _, k := range known {
		for _, candidate := range []string{k.name, parent(k.name)} {
			for _, spelling := range []string{lastWord(candidate), canonical(flagFor(candidate))} {
				score := 2 * levenshtein.ComputeDistance(written, spelling)
				if parent(candidate) != parent(name) {
					score++
				}
				if spelling != "" && score < bestScore {
					best, bestScore = candidate, score
				}
			}
		}
	}
	return best
}

func lastWord(name string) string { return name[strings.LastIndex(name, ".")+1:] }

func parent(name string) string { return name[:max(0, strings.LastIndex(name, "."))] }
