package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxFileSize = 1 << 20
	// maxExpandedSize bounds a file with its aliases written out, counting
	// nodeSize for each node beside its text.
	maxExpandedSize = 8 << 20
	nodeSize        = 64
)

// A decoder walks YAML nodes itself, where yaml.v3's would neither name the
// key of a bad value nor keep the value out of its errors.
type decoder struct {
	*draft
	path string
}

func (d *draft) decode(path string, text []byte) error {
	root, err := parseDocument(text)
	if err != nil {
		return fmt.Errorf("%s: %.200s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if root == nil {
		return nil
	}
	return decoder{d, path}.section(root, d.keys(), "")
}

// parseDocument returns nil for a file with no settings.
func parseDocument(text []byte) (*yaml.Node, error) {
	if len(text) > maxFileSize {
		return nil, errors.New("a config may be 1 MiB at most")
	}
	var root *yaml.Node
	// Text copied from a web page has no-break spaces where YAML needs plain ones.
	stream := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))))
	for {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil && bytes.Contains(text, []byte("\n\t")) {
			return nil, fmt.Errorf("%w (indent with spaces, not tabs)", err)
		} else if err != nil {
			return nil, err
		}
		if isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second document begins: remove the --- above it", document.Line)
		}
		root = document.Content[0]
	}
	if root != nil && spend(root, maxExpandedSize) < 0 {
		return nil, errors.New("too many values, with the aliases written out")
	}
	return root, nil
}

// spend returns what is left of budget after node. It also ends an alias that contains itself.
func spend(node *yaml.Node, budget int) int {
	budget -= nodeSize + len(node.Value)
	for _, child := range target(node).Content {
		if budget < 0 {
			break
		}
		budget = spend(target(child), budget)
	}
	return budget
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// canonical forgives a key's case, and a flag's dashes.
func canonical(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func (d decoder) where(node *yaml.Node) string { return fmt.Sprintf("%s:%d", d.path, node.Line) }

// section reads a mapping of the keys that start with prefix.
func (d decoder) section(node *yaml.Node, keys []key, prefix string) error {
	if node = target(node); isNull(node) || prefix != "" && node.Kind != yaml.MappingNode && d.skips(prefix) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("%s: expected keys and values here, as in %q", d.where(node), firstKey(keys, prefix)+": ...")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		label, value := pair[0], target(pair[1])
		name := prefix + canonical(target(label).Value)
		var err error
		if k, ok := find(keys, name); ok {
			err = d.setting(k, label, value)
		} else if firstKey(keys, name+".") != "" {
			err = d.section(value, keys, name+".")
		} else if !d.skips(name) || !d.skips(likelyKey(name, keys)) {
			err = fmt.Errorf("%s: %w", d.where(label), unknownKey(name, keys))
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

func (d decoder) setting(k key, label, value *yaml.Node) error {
	if d.skips(k.name) {
		return nil
	}
	origin := d.where(label) + ": " + k.name
	if d.origins[k.name] != "" {
		return fmt.Errorf("%s is set twice", origin)
	}
	d.origins[k.name] = origin
	empty := isNull(value) || value.Kind == yaml.SequenceNode && len(value.Content) == 0
	if empty && strings.Contains(k.name, ".match.") {
		return fmt.Errorf("%s: is empty, which would match every request: give it a value or remove it", origin)
	}
	if isNull(value) {
		return nil
	}
	if k.name == "limits.rate" {
		d.Limits.rateGiven = true
	}
	if !k.isList() {
		return d.scalar(k, value)
	}

	items := value.Content
	if value.Kind != yaml.SequenceNode {
		items = []*yaml.Node{value}
	}
	for i, item := range items {
		if k.holdsSections() {
			name := fmt.Sprintf("%s[%d]", k.name, i+1)
			d.origins[name] = d.where(item) + ": " + name
			if err := d.section(item, keysOf(grow(k.field), name+"."), name+"."); err != nil {
				return err
			}
		} else if err := d.scalar(key{k.name, grow(k.field)}, target(item)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) scalar(k key, value *yaml.Node) error {
	err := errors.New("expected a single value")
	if value.Kind == yaml.ScalarNode && !isNull(value) {
		err = parse(k.field, value.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", d.where(value), k.name, err)
	}
	return nil
}
