package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

func loadText(text string) (*Config, error) {
	d := &draft{Config: Default(), path: "c.yaml", origins: map[string]string{}}
	d.Upstream.AuthURL, d.StateDir = cloudURL, "/state"
	if err := d.decode([]byte(text)); err != nil {
		return nil, err
	}
	return &d.Config, d.resolve(func(string) string { return "" })
}

// spell is a value as a file would have it.
func spell(value reflect.Value) any {
	switch {
	case value.Type() == reflect.TypeFor[Config](), value.Type() == reflect.TypeFor[Rule]():
		section := map[string]any{}
		for _, k := range keysOf(value.Addr().Interface(), "") {
			if k.field.Kind() != reflect.Slice || k.field.Len() > 0 {
				section[k.name] = spell(k.field)
			}
		}
		return section
	case value.Kind() == reflect.Slice:
		var list []any
		for _, item := range value.Seq2() {
			list = append(list, spell(item))
		}
		return list
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: fmt.Sprint(value.Interface())}
}

// A file is refused in one short line, or it means what its values, written
// out again, mean: no spelling is normalised to something that reads differently.
func FuzzLoad(f *testing.F) {
	f.Add(example(f))
	f.Add("upstream: {auth_url: 'Cloud.test:443/id/v3/', allow_hosts: ['*.a:1', '::1'], interfaces: adminURL}\npublic_url: '[::2]:1'")
	f.Add("trusted_proxies: ['::1', 10.1.1.1/8]\nlimits.rules: [&r {rate: 7/90s, match: {user: a@b}}, *r]\nstore: REDIS://a")
	f.Add("listen: ':0'\nadmin_listen: no\nlockout: {duration: 1h 1s}\ntls: {names: ['*.A'], acme: {directory: 'https://a'}}")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := loadText(text)
		if err != nil {
			if message := err.Error(); strings.ContainsAny(message, "\n\r\x1b") || len(message) > 800 {
				t.Fatalf("the error is not one short line: %q", message)
			}
			return
		}
		cfg.Upstream.version = "" // the URL is written without it
		written, err := yaml.Marshal(spell(reflect.ValueOf(cfg).Elem()))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := loadText(string(written)); err != nil || !reflect.DeepEqual(again, cfg) {
			t.Fatalf("%v:\n first %+v\nsecond %+v", err, cfg, again)
		}
	})
}
