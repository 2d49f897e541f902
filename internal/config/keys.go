package config

import (
	"encoding"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
)

// A key is one setting, such as limits.rate. Config's yaml tags are the only
// list of them: the file, the variables, the flags and reloading all walk it.
type key struct {
	name  string
	field reflect.Value
}

func (c *Config) keys() []key { return keysOf(c, "") }

// keysOf lists the settings in the struct that section points to, those of its own sections included.
func keysOf(section any, prefix string) []key {
	var keys []key
	for field, value := range reflect.ValueOf(section).Elem().Fields() {
		if !field.IsExported() || field.Tag.Get("yaml") == "-" {
			continue
		}
		name, pointer := prefix+field.Tag.Get("yaml"), value.Addr().Interface()
		if _, isValue := pointer.(encoding.TextUnmarshaler); isValue || value.Kind() != reflect.Struct {
			keys = append(keys, key{name, value})
		} else {
			keys = append(keys, keysOf(pointer, name+".")...)
		}
	}
	return keys
}

func find(keys []key, name string) (key, bool) {
	i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
	if i < 0 {
		return key{}, false
	}
	return keys[i], true
}

func (k key) isList() bool { return k.field.Kind() == reflect.Slice }

// set takes a list's items, or one value. Every source of settings ends here.
func (k key) set(texts ...string) error {
	if !k.isList() {
		return parse(k.field, texts[0])
	}
	k.field.Set(reflect.MakeSlice(k.field.Type(), len(texts), len(texts)))
	for i, text := range texts {
		if err := parse(k.field.Index(i), text); err != nil {
			return err
		}
	}
	return nil
}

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
	text = strings.ToLower(text)
	switch text {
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
