package clouds

import (
	"errors"
	"maps"
	"strings"

	"gopkg.in/yaml.v3"
)

// tree is a YAML mapping with its aliases and merge keys spelled out, so that
// changing one cloud changes no other. Values are trees, []any or *yaml.Node.
// Scalars stay nodes: a password such as 0123 or yes must be written as it was read.
type tree map[string]any

// maxNodes bounds what aliases may expand to.
const maxNodes = 200_000

// aliasCost ends an alias that contains itself before the stack grows deep.
const aliasCost = 50

func parse(text []byte) (tree, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		if strings.Contains(err.Error(), "unknown anchor") { // which would quote a password
			return nil, errors.New("a value starts with *: put it in quotes")
		}
		return nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return tree{}, nil
	}
	budget := maxNodes
	root, ok := expand(document.Content[0], &budget).(tree)
	switch {
	case budget < 0:
		return nil, errors.New("it is too large once its aliases are expanded")
	case !ok:
		return nil, errors.New("it is not a YAML mapping")
	}
	return root, nil
}

func expand(node *yaml.Node, budget *int) any {
	if *budget--; *budget < 0 {
		return nil
	}
	switch node.Kind {
	case yaml.AliasNode:
		*budget -= aliasCost
		return expand(node.Alias, budget)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = expand(item, budget)
		}
		return list
	case yaml.MappingNode:
		return expandMapping(node.Content, budget)
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: node.Tag, Style: node.Style, Value: node.Value}
	}
}

func expandMapping(pairs []*yaml.Node, budget *int) tree {
	own, inherited := tree{}, tree{}
	for i := 0; i+1 < len(pairs) && *budget >= 0; i += 2 {
		value := expand(pairs[i+1], budget)
		if pairs[i].Tag != "!!merge" {
			own[pairs[i].Value] = value
			continue
		}
		parents, isList := value.([]any)
		if !isList {
			parents = []any{value}
		}
		for j := len(parents) - 1; j >= 0; j-- {
			parent, _ := parents[j].(tree)
			maps.Copy(inherited, parent)
		}
	}
	maps.Copy(inherited, own)
	return inherited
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
