package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/osproxy/osproxy/internal/core/redact"
)

// setText sets a key from a flag or a variable, where commas or spaces part a list.
func (k key) setText(text string) error {
	if text == "" {
		defaults := Default()
		original, _ := find(defaults.keys(), k.name)
		k.field.Set(original.field)
		return nil
	}
	if !k.isList() {
		return parse(k.field, text)
	}
	k.field.SetZero()
	for _, item := range splitList(text) {
		if err := parse(grow(k.field), item); err != nil {
			return err
		}
	}
	return nil
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// grow adds a zero item to a list, and returns it.
func grow(list reflect.Value) reflect.Value {
	list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	return list.Index(list.Len() - 1)
}

// parse sets a single value. Every source of settings ends here.
func parse(field reflect.Value, text string) (err error) {
	text = strings.TrimSpace(text)
	var want string
	switch target := field.Addr().Interface().(type) {
	case *Rate:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		want = "a time with a unit, such as 25s, 30m or 24h"
		*target, err = time.ParseDuration(squeeze(text))
	case *int:
		want = "a whole number"
		*target, err = strconv.Atoi(text)
	case *bool:
		want = "true or false"
		*target, err = parseBool(text)
	case *netip.Prefix:
		want = "an address or a network, such as 10.0.0.7 or 10.0.0.0/8"
		*target, err = parsePrefix(text)
	default:
		field.SetString(text)
	}
	if err != nil {
		return fmt.Errorf("%s is not %s", redact.Quote(text), want)
	}
	return nil
}

// squeeze drops the case and spacing that mean nothing in a number with a unit.
func squeeze(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(text), ""))
}

func parseBool(text string) (bool, error) {
	switch text = strings.ToLower(text); text {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}

func parsePrefix(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}
