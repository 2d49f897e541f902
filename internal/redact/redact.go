// Package redact makes text safe to show: free of passwords, and of control characters.
package redact

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	userinfo = regexp.MustCompile(`(?s)://.*@`)
	query    = regexp.MustCompile(`(://[^\s?]*\?)[^\s"]+`)
)

// URLs hides the parts of any URL in text that may contain a password.
func URLs(text string) string {
	return query.ReplaceAllString(userinfo.ReplaceAllString(text, "://***@"), "$1***")
}

// Quote makes a value fit for an error: short, on one line, and free of
// passwords, since a store's URL can land under any key by mistake.
func Quote(value string) string {
	const longest = 80
	value = URLs(value)
	if at := strings.LastIndex(value, "@"); at >= 0 && !strings.Contains(value[:at], "://") && strings.Contains(value[:at], ":") {
		value = "***" + value[at:]
	}
	if len(value) > longest {
		value = value[:longest] + "..."
	}
	return strconv.Quote(value)
}
