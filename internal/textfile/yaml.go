package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// yaml.v3 bounds aliases only when it decodes into Go values, which loses line
// numbers, turns a password such as 0123 into a number, and refuses the
// repeated keys that Python's clients accept.
const (
	maxExpandedSize = 16 << 20
	nodeSize        = 64 // counted for each node, beside its text
	maxAliasDepth   = 100
)

// ParseYAML returns a file's one document, or nil if it is empty. Aliases and
// merge keys are written out, so no node is shared. No error repeats a value.
func ParseYAML(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case document.Content[0].Tag == "!!null":
			continue
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins: remove the --- above it", document.Line)
		}
		aliases := expander{room: maxExpandedSize}
		root = aliases.expand(document.Content[0], 0)
		if aliases.room < 0 {
			return nil, errors.New("it is too large once its aliases are written out")
		}
	}
}

func syntaxError(err error, text []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "unknown anchor"): // which would quote a password
		message = "a value starts with *: put it in quotes"
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")):
		message = "remove the ``` lines around the text"
	case bytes.Contains(text, []byte("\n\t")):
		message += " (indent with spaces, not tabs)"
	}
	return fmt.Errorf("%.200s", message)
}

// An expander copies nodes until it has no room left.
type expander struct{ room int }

func (e *expander) expand(node *yaml.Node, aliasDepth int) *yaml.Node {
	e.room -= nodeSize + len(node.Value)
	if e.room < 0 || aliasDepth > maxAliasDepth {
		e.room = -1
		return &yaml.Node{}
	}
	if node.Kind == yaml.AliasNode {
		return e.expand(node.Alias, aliasDepth+1)
	}
	copied := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Style: node.Style, Value: node.Value, Line: node.Line}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, e.expand(child, aliasDepth))
	}
	if node.Kind == yaml.MappingNode {
		copied.Content = merged(copied.Content)
	}
	return copied
}

// merged replaces each << in a mapping's content with the pairs that it brings and the mapping lacks.
func merged(content []*yaml.Node) []*yaml.Node {
	var pairs, parents []*yaml.Node
	present := map[string]bool{}
	for pair := range slices.Chunk(content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			parents = append(parents, value.Content...)
		case key.Tag == "!!merge":
			parents = append(parents, value)
		default:
			pairs = append(pairs, pair...)
			present[key.Value] = true
		}
	}
	for _, parent := range parents {
		if parent.Kind != yaml.MappingNode {
			continue
		}
		for pair := range slices.Chunk(parent.Content, 2) {
			if !present[pair[0].Value] {
				pairs = append(pairs, pair...)
				present[pair[0].Value] = true
			}
		}
	}
	return pairs
}
