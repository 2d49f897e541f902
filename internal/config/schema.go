package config

import (
	"net/netip"
	"reflect"
	"time"
)

// Setting describes one key, for what must know them all, such as the Helm chart's schema.
type Setting struct {
	// Key is the whole name, such as limits.rate.
	Key string
	// Type is that of the value, or of each item of a list.
	Type Type
	// List says that the value is a list. A single item may stand for one.
	List bool
}

// Type is a kind of value.
type Type string

// The types.
const (
	TextType     Type = "text"
	IntegerType  Type = "integer"
	BooleanType  Type = "boolean"
	DurationType Type = "duration" // 25s, or a bare 0
	RateType     Type = "rate"     // 50/s or off, which YAML 1.1 reads as false
	NetworkType  Type = "network"  // 10.0.0.7 or 10.0.0.0/8
	RuleType     Type = "rule"     // a mapping of RuleSettings
)

// Settings lists the keys of a config.
func Settings() []Setting { return describe(new(Config).keys()) }

// RuleSettings lists the keys of an item of limits.rules.
func RuleSettings() []Setting { return describe(keysOf(new(Rule), "")) }

var types = map[reflect.Type]Type{
	reflect.TypeFor[int]():           IntegerType,
	reflect.TypeFor[bool]():          BooleanType,
	reflect.TypeFor[time.Duration](): DurationType,
	reflect.TypeFor[Rate]():          RateType,
	reflect.TypeFor[netip.Prefix]():  NetworkType,
	reflect.TypeFor[Rule]():          RuleType,
}

func describe(keys []key) []Setting {
	settings := make([]Setting, len(keys))
	for i, k := range keys {
		value := k.field.Type()
		if k.isList() {
			value = value.Elem()
		}
		settings[i] = Setting{Key: k.name, Type: types[value], List: k.isList()}
		if value.Kind() == reflect.String {
			settings[i].Type = TextType
		}
	}
	return settings
}
