// Package helm_test keeps the chart's schema in step with the config's keys.
package helm_test

import (
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

var update = flag.Bool("update", false, "rewrite the generated part of the chart's schema")

// schema is a JSON Schema. Maximum concerns only a number, Properties an object, and Items a list.
type schema struct {
	Types      []string           `json:"type"`
	Maximum    *int               `json:"maximum,omitempty"`
	Additional *bool              `json:"additionalProperties,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Items      *schema            `json:"items,omitempty"`
}

func newSection() *schema {
	return &schema{Types: []string{"object", "null"}, Additional: new(false), Properties: map[string]*schema{}}
}

func sectionOf(t *testing.T, settings []config.Setting) *schema {
	t.Helper()
	root := newSection()
	for _, setting := range settings {
		section, names := root, strings.Split(setting.Key, ".")
		for _, name := range names[:len(names)-1] {
			if section.Properties[name] == nil {
				section.Properties[name] = newSection()
			}
			section = section.Properties[name]
		}
		value := valueOf(t, setting)
		if setting.List { // one item may stand for the list
			value.Types, value.Items = append(value.Types, "array"), valueOf(t, setting)
		}
		section.Properties[names[len(names)-1]] = value
	}
	return root
}

// valueOf always allows a string, which the proxy parses, and null, which means the default.
func valueOf(t *testing.T, setting config.Setting) *schema {
	t.Helper()
	switch setting.Type {
	case config.TextType, config.NetworkType:
		return &schema{Types: []string{"string", "null"}}
	case config.IntegerType:
		return &schema{Types: []string{"integer", "string", "null"}}
	case config.BooleanType, config.RateType: // Helm reads a rate's "off" as false
		return &schema{Types: []string{"boolean", "string", "null"}}
	case config.DurationType: // only 0 needs no unit
		return &schema{Types: []string{"integer", "string", "null"}, Maximum: new(0)}
	case config.RuleType:
		return sectionOf(t, config.RuleSettings())
	}
	t.Fatalf("%s has the type %q, which the schema does not know", setting.Key, setting.Type)
	return nil
}

func TestSchemaHasTheConfigsKeys(t *testing.T) {
	const path, marker = "osproxy/values.schema.json", `"definitions": `
	committed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	definitions, err := json.MarshalIndent(map[string]*schema{"config": sectionOf(t, config.Settings())}, "  ", "  ")
	if err != nil {
		t.Fatal(err)
	}
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), "") }
	generated := regexp.MustCompile(`\{[^{}]*\}|\[[^]]*\]`).ReplaceAllStringFunc(string(definitions), oneLine)
	written, _, _ := strings.Cut(string(committed), marker)
	want := written + marker + generated + "\n}\n"

	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if oneLine(string(committed)) != oneLine(want) {
		t.Errorf("%s is stale: run go test ./deploy/helm -update", path)
	}
}
