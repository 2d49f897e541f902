package config

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
)

// A key is one setting, such as limits.rate. Config's yaml tags are the only
// list of them: the file, the variables, the flags and reloading all walk it.
type key struct {
	name  string
	field reflect.Value
}

// keysOf lists the settings in a struct, those of its sections included.
func keysOf(section reflect.Value, prefix string) []key {
	var keys []key
	for field, value := range section.Fields() {
		if !field.IsExported() {
			continue
		}
		name := prefix + field.Tag.Get("yaml")
		if isSection(field.Type) {
			keys = append(keys, keysOf(value, name+".")...)
		} else {
			keys = append(keys, key{name, value})
		}
	}
	return keys
}

func (c *Config) keys() []key { return keysOf(reflect.ValueOf(c).Elem(), "") }

func find(keys []key, name string) (key, bool) {
	i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
	if i < 0 {
		return key{}, false
	}
	return keys[i], true
}

func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (k key) isList() bool { return k.field.Kind() == reflect.Slice }

// holdsSections is true of limits.rules, which only a file can express.
func (k key) holdsSections() bool { return k.isList() && isSection(k.field.Type().Elem()) }

func (k key) isPath() bool {
	return strings.HasSuffix(k.name, "_file") || strings.HasSuffix(k.name, "_dir")
}

// variables returns the names that set a key, the stronger one last.
func (k key) variables() []string {
	if k.holdsSections() {
		return nil
	}
	names := []string{variable(k.name)}
	if flag := flagFor(k.name); flag != "" {
		names = append(names, variable(flag))
	}
	return slices.Compact(names)
}

func variable(name string) string {
	return "OSPROXY_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(name))
}
