package mock

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/lru"
)

const cacheBytes = 2 * maxExpandedBytes

type turn struct {
	line   int
	text   string
	calls  []effect.Call // without IDs
	tokens policy.Tokens
	delay  time.Duration
	status int
}

// Validate reports the first mistake in a program's scripts, with its file and line.
func Validate(program *ir.Program) error {
	for _, agent := range program.Agents {
		for _, model := range agent.Models {
			if model.Script == "" {
				continue
			}
			if _, err := load(model.Script); err != nil {
				return fmt.Errorf("%s: %w", model.Name.Str(), err)
			}
		}
	}
	return nil
}

var cache = lru.New[[]turn](cacheBytes)

// load parses a script once, however many calls play it.
func load(script string) ([]turn, error) {
	if turns, ok := cache.Get(script); ok {
		return turns, nil
	}
	turns, err := parse(script)
	if err != nil {
		return nil, WithCause(err, script)
	}
	size := len(script)
	for _, t := range turns {
		for _, call := range t.calls {
			size += len(call.Args)
		}
	}
	cache.Put(script, turns, size)
	return turns, nil
}

func parse(script string) ([]turn, error) {
	dec := yaml.NewDecoder(strings.NewReader(script))
	var doc, next yaml.Node
	if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, syntaxError(err)
	}
	if err := dec.Decode(&next); err == nil && !isNull(next.Content[0]) {
		return nil, errorAt(&next, "a script is one YAML document, and a second starts here")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(err)
	}
	list := doc.Content[0]
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		return nil, errorAt(list, `a script is a list of turns, such as - text: "hello"`)
	}
	r := reader{room: maxExpandedBytes}
	turns := make([]turn, len(list.Content))
	for i, node := range list.Content {
		var err error
		if turns[i], err = r.turn(node); err != nil {
			return nil, err
		}
	}
	return turns, nil
}

func syntaxError(err error) error {
	return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
}

func (r *reader) turn(node *yaml.Node) (turn, error) {
	t := turn{line: node.Line, tokens: defaultTokens}
	node = resolve(node)
	if isNull(node) {
		return t, nil
	}
	if node.Kind != yaml.MappingNode {
		return t, errorAt(node, `a turn has keys, such as text: "hello"`)
	}
	pairs, err := r.pairs(node, 0)
	if err != nil {
		return t, err
	}
	for _, p := range pairs {
		switch p.key.Value {
		case "text":
			t.text, err = p.text()
		case "tool_calls":
			t.calls, err = r.calls(p.value)
		case "input_tokens":
			t.tokens.Input, err = p.number(0, 1e12)
		case "output_tokens":
			t.tokens.Output, err = p.number(0, 1e12)
		case "delay":
			t.delay, err = p.duration()
		case "error":
			var status int64
			status, err = p.number(400, 599)
			t.status = int(status)
		default:
			err = errorAt(p.key, "unknown key %q; a turn may have text, tool_calls, input_tokens, output_tokens, delay and error", p.key.Value)
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

func (r *reader) calls(list *yaml.Node) ([]effect.Call, error) {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		return nil, errorAt(list, "tool_calls must be a list of {name, args}")
	}
	calls := make([]effect.Call, len(list.Content))
	for i, node := range list.Content {
		var err error
		if calls[i], err = r.call(resolve(node)); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

func (r *reader) call(node *yaml.Node) (effect.Call, error) {
	call := effect.Call{Args: "{}"}
	if node.Kind != yaml.MappingNode {
		return call, errorAt(node, "a tool call must be {name, args}")
	}
	pairs, err := r.pairs(node, 0)
	if err != nil {
		return call, err
	}
	for _, p := range pairs {
		switch p.key.Value {
		case "name":
			call.Name, err = p.text()
		case "args":
			if !isNull(p.value) {
				var args []byte
				args, err = r.appendJSON(nil, p.value, 0)
				call.Args = string(args)
			}
		default:
			err = errorAt(p.key, "unknown key %q; a tool call may have name and args", p.key.Value)
		}
		if err != nil {
			return call, err
		}
	}
	if call.Name == "" {
		return call, errorAt(node, "a tool call needs a name")
	}
	return call, nil
}

func (p pair) text() (string, error) {
	if p.value.Kind != yaml.ScalarNode {
		return "", errorAt(p.value, "%s must be a string; put it in quotes", p.key.Value)
	}
	if isNull(p.value) {
		return "", nil
	}
	return p.value.Value, nil
}

func (p pair) number(least, most int64) (int64, error) {
	var n int64
	if p.value.ShortTag() != "!!int" || p.value.Decode(&n) != nil || n < least || n > most {
		return 0, errorAt(p.value, "%s must be a whole number from %d to %d", p.key.Value, least, most)
	}
	return n, nil
}

func (p pair) duration() (time.Duration, error) {
	const day = 24 * time.Hour
	if count, inDays := strings.CutSuffix(p.value.Value, "d"); inDays {
		if n, err := strconv.ParseInt(count, 10, 64); err == nil && n >= 0 && n <= int64(math.MaxInt64/day) {
			return time.Duration(n) * day, nil
		}
	}
	d, err := time.ParseDuration(p.value.Value)
	if err != nil || d < 0 {
		return 0, errorAt(p.value, "%s must be a duration, such as 2s or 250ms", p.key.Value)
	}
	return d, nil
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}
