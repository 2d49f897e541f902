package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A keyError is a fault in one setting.
type keyError struct {
	key   string
	cause error
}

func (e *keyError) Error() string { return e.key + ": " + e.cause.Error() }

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

var (
	userinfo = regexp.MustCompile(`(?s)://.*@`)
	query    = regexp.MustCompile(`(://[^\s?]*\?)[^\s"]+`)
)

// Redact hides the parts of any URL in text that may hold a password.
func Redact(text string) string {
	return query.ReplaceAllString(userinfo.ReplaceAllString(text, "://***@"), "$1***")
}

// quote makes a value fit for an error: short, on one line, and free of
// passwords, since a store's URL can land under any key by mistake.
func quote(value string) string {
	const longest = 80
	value = Redact(value)
	if at := strings.LastIndex(value, "@"); at >= 0 && !strings.Contains(value[:at], "://") && strings.Contains(value[:at], ":") {
		value = "***" + value[at:]
	}
	if len(value) > longest {
		value = value[:longest] + "..."
	}
	return strconv.Quote(value)
}

// unknownKey names the key that was most likely meant: one spelled alike, in
// this section or another, or the one behind a flag of that name.
func unknownKey(name string, known []key) error {
	written := lastWord(name)
	if len(written) > 40 {
		return fmt.Errorf("unknown key %s", quote(name))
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
	if best == "" {
		return fmt.Errorf("unknown key %s: config.example.yaml lists them all", quote(name))
	}
	return fmt.Errorf("unknown key %s: did you mean %s?", quote(name), best)
}

func lastWord(name string) string { return name[strings.LastIndex(name, ".")+1:] }

func parent(name string) string { return name[:max(0, strings.LastIndex(name, "."))] }
