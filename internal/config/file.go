package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/textfile"
)

const maxFileSize = 1 << 20

// decode lets yaml.v3 parse, and maps the nodes to keys itself. The library's decoder
// refuses keys in another case, one value for a list and 0 for a time. Its errors
// name no key, and repeat the value, which may be a password.
func (d *draft) decode(text []byte) error {
	if len(text) > maxFileSize {
		return fmt.Errorf("%s: a config may be 1 MiB at most", d.path)
	}
	// Text copied from a web page has no-break spaces where YAML needs plain ones.
	root, err := textfile.ParseYAML(bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" ")))
	if err != nil {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	return d.section(root, d.keys(), "")
}

func isNull(node *yaml.Node) bool { return node == nil || node.Tag == "!!null" }

// canonical forgives a key's case, and a flag's dashes.
func canonical(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func (d *draft) where(node *yaml.Node) string { return fmt.Sprintf("%s:%d", d.path, node.Line) }

// section reads a mapping of the keys that start with prefix.
func (d *draft) section(node *yaml.Node, keys []key, prefix string) error {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: expected keys and values here, as in %q", d.where(node), firstKey(keys, prefix)+": ...")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		label, value := pair[0], pair[1]
		name := prefix + canonical(label.Value)
		k, isKey := find(keys, name)
		isSection := firstKey(keys, name+".") != ""
		var err error
		switch {
		case !isKey && !isSection:
			if meant := likelyKey(name, keys); d.wants(meant) {
				err = fmt.Errorf("%s: %w", d.where(label), unknownKey(name, meant))
			}
		case isKey && d.wants(name):
			err = d.setting(k, d.where(label)+": "+name, value)
		case isSection && (d.wants(name) || value.Kind == yaml.MappingNode): // A wanted key may be indented too far.
			err = d.section(value, keys, name+".")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// firstKey returns a section's first key, or nothing if there is no such section.
func firstKey(keys []key, prefix string) string {
	for _, k := range keys {
		if rest, ok := strings.CutPrefix(k.name, prefix); ok {
			return rest
		}
	}
	return ""
}

func (d *draft) setting(k key, origin string, value *yaml.Node) error {
	if d.origins[k.name] != "" {
		return fmt.Errorf("%s is set twice", origin)
	}
	items := []*yaml.Node{value}
	if k.isList() && value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	if isNull(value) || len(items) == 0 {
		if strings.Contains(k.name, ".match.") {
			return fmt.Errorf("%s: is empty, which would match every request: give it a value or remove it", origin)
		}
		return nil
	}
	d.origins[k.name] = origin
	if k.name == rulesKey {
		return d.rules(items)
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if item.Kind != yaml.ScalarNode || isNull(item) {
			return fmt.Errorf("%s: %s: expected a single value", d.where(item), k.name)
		}
		texts[i] = item.Value
	}
	return at(k.name, k.set(texts...))
}

func (d *draft) rules(items []*yaml.Node) error {
	if len(items) > maxRules {
		return faultf(rulesKey, "there may be %d rules at most", maxRules)
	}
	d.Limits.Rules = make([]Rule, len(items))
	for i, item := range items {
		name := ruleKey(i)
		d.origins[name] = d.where(item) + ": " + name
		if err := d.section(item, keysOf(&d.Limits.Rules[i], name+"."), name+"."); err != nil {
			return err
		}
	}
	return nil
}
