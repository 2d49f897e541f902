package clouds

import (
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/osproxy/osproxy/internal/textfile"
)

// tree is a YAML mapping with its aliases and merge keys spelled out, so that
// changing one cloud changes no other. Values are trees, []any or *yaml.Node.
// Scalars stay nodes: a password such as 0123 or yes must be written as it was read.
type tree map[string]any

func parse(text []byte) (tree, error) {
	root, err := textfile.ParseYAML(text)
	if err != nil || root == nil {
		return tree{}, err
	}
	mapping, ok := fromNode(root).(tree)
	if !ok {
		return nil, errors.New("it is not a YAML mapping")
	}
	return mapping, nil
}

func fromNode(node *yaml.Node) any {
	switch node.Kind {
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = fromNode(item)
		}
		return list
	case yaml.MappingNode:
		mapping := tree{}
		for pair := range slices.Chunk(node.Content, 2) {
			mapping[pair[0].Value] = fromNode(pair[1])
		}
		return mapping
	default:
		return node
	}
}

// child returns the mapping under key, or nil.
func (t tree) child(key string) tree {
	child, _ := t[key].(tree)
	return child
}

// text returns the scalar under key. Clients take hyphens for underscores.
func (t tree) text(key string) string {
	for _, spelling := range spellings(key) {
		if node, ok := t[spelling].(*yaml.Node); ok && node.Tag != "!!null" {
			return node.Value
		}
	}
	return ""
}

func (t tree) remove(key string) {
	for _, spelling := range spellings(key) {
		delete(t, spelling)
	}
}

func spellings(key string) [2]string {
	return [2]string{key, strings.ReplaceAll(key, "_", "-")}
}

// with returns a deep copy of t's mappings, with those of over laid on top.
func (t tree) with(over tree) tree {
	merged := tree{}
	for _, layer := range []tree{t, over} {
		for key, value := range layer {
			if mapping, ok := value.(tree); ok {
				value = merged.child(key).with(mapping)
			}
			merged[key] = value
		}
	}
	return merged
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: value}
}
