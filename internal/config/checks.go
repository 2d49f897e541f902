package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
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

func between[T int | time.Duration](value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%v is out of range: it must be from %v to %v", value, least, most)
	}
	return nil
}

// A cleaner checks a value, and returns it in its one spelling.
type cleaner func(string) (string, error)

func normalise[T ~string](value *T, clean cleaner) error {
	cleaned, err := clean(string(*value))
	if err == nil {
		*value = T(cleaned)
	}
	return err
}

// normaliseEach cleans each item and drops repeats, in a new list: copies of a Config share the old one.
func normaliseEach[T ~string](list *[]T, clean cleaner) error {
	var cleaned []T
	seen := map[T]bool{}
	for _, item := range *list {
		if err := normalise(&item, clean); err != nil {
			return err
		}
		if !seen[item] {
			seen[item] = true
			cleaned = append(cleaned, item)
		}
	}
	*list = slices.Clip(cleaned)
	return nil
}

// oneOf takes a choice in any case.
func oneOf[T ~string](choices ...T) cleaner {
	return func(text string) (string, error) {
		var names []string
		for _, choice := range choices {
			if strings.EqualFold(strings.ReplaceAll(squeeze(text), "_", "-"), string(choice)) {
				return string(choice), nil
			}
			names = append(names, string(choice))
		}
		return "", fmt.Errorf("%s is not one of %s", redact.Quote(text), strings.Join(names, ", "))
	}
}

// serviceName is a type or a name. Two in one item would silently match nothing.
func serviceName(name string) (string, error) {
	if name == "" || strings.Contains(name, ",") {
		return "", fmt.Errorf("%s is not one name: write a list as [a, b]", redact.Quote(name))
	}
	return strings.ToLower(name), nil
}
