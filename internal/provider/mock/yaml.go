package mock

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/text"
)

// Aliases let a short script stand for a huge or endless one, so reading is bounded.
const (
	maxExpandedBytes = 64 << 20
	maxDepth         = 500
	nodeBytes        = 16 // what a node counts for, besides its text
)

type reader struct{ room int }

type pair struct{ key, value *yaml.Node }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func (r *reader) visit(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return errorAt(node, "nested more than %d levels deep", maxDepth)
	}
	r.room -= nodeBytes + len(node.Value)
	if r.room < 0 {
		return errorAt(node, "the script expands to more than %d MiB", maxExpandedBytes>>20)
	}
	return nil
}

// pairs lists a mapping's own keys in order, then those that `<<` merges in.
func (r *reader) pairs(mapping *yaml.Node, depth int) ([]pair, error) {
	var pairs []pair
	var merged []*yaml.Node
	seen := map[string]bool{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		p := pair{resolve(mapping.Content[i]), resolve(mapping.Content[i+1])}
		if err := r.visit(p.key, depth); err != nil {
			return nil, err
		}
		switch {
		case p.key.Kind != yaml.ScalarNode:
			return nil, errorAt(p.key, "a key must be a string")
		case p.key.ShortTag() == "!!merge" && p.value.Kind == yaml.SequenceNode:
			merged = append(merged, p.value.Content...)
		case p.key.ShortTag() == "!!merge":
			merged = append(merged, p.value)
		case seen[p.key.Value]:
			return nil, errorAt(p.key, "the key %q appears twice", p.key.Value)
		default:
			seen[p.key.Value] = true
			pairs = append(pairs, p)
		}
	}
	for _, source := range merged {
		source = resolve(source)
		if source.Kind != yaml.MappingNode {
			return nil, errorAt(source, "<< takes a mapping")
		}
		if err := r.visit(source, depth); err != nil {
			return nil, err
		}
		inherited, err := r.pairs(source, depth+1)
		if err != nil {
			return nil, err
		}
		for _, p := range inherited {
			if !seen[p.key.Value] {
				seen[p.key.Value] = true
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}

func (r *reader) appendJSON(out []byte, node *yaml.Node, depth int) ([]byte, error) {
	node = resolve(node)
	err := r.visit(node, depth)
	if err != nil {
		return nil, err
	}
	switch node.Kind {
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = r.appendJSON(out, item, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case yaml.MappingNode:
		pairs, err := r.pairs(node, depth)
		if err != nil {
			return nil, err
		}
		out = append(out, '{')
		for i, p := range pairs {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(append(out, dialect.Quote(p.key.Value)...), ':')
			if out, err = r.appendJSON(out, p.value, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	}
	scalar, err := scalarJSON(node)
	return append(out, scalar...), err
}

func scalarJSON(node *yaml.Node) ([]byte, error) {
	switch node.ShortTag() {
	case "!!null":
		return []byte("null"), nil
	case "!!bool", "!!int", "!!float":
		var decoded any
		if err := node.Decode(&decoded); err == nil {
			// As written where possible, so that 2.0 stays a float and no digit is lost.
			if written := []byte(node.Value); json.Valid(written) {
				return written, nil
			}
			if encoded, err := json.Marshal(decoded); err == nil {
				return encoded, nil
			}
		}
		return nil, errorAt(node, "%s has no form in JSON", node.Value)
	}
	return dialect.Quote(node.Value), nil
}

// JSON converts a YAML value as a script's arguments are converted.
func JSON(node *yaml.Node) ([]byte, error) {
	return (&reader{room: maxExpandedBytes}).appendJSON(nil, node, 0)
}

// WithCause adds to an error in a YAML file what pasting from a page may have left there.
func WithCause(err error, file string) error {
	number := 0
	for line := range strings.Lines(text.TrimBOM(file)) {
		number++
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w; remove the Markdown fence on line %d", err, number)
		case strings.Contains(line, ":\u00A0"), strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00A0"):
			return fmt.Errorf("%w; line %d has a no-break space where YAML needs a plain one", err, number)
		}
	}
	return err
}
