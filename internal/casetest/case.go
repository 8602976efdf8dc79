// Package casetest runs an agent's test cases in the machine, with no server, key or network.
package casetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/mock"
)

// Case is one turn of an agent, with the world that it meets and what must come of it.
type Case struct {
	Name    string    `yaml:"name"`
	Message *text     `yaml:"message,omitempty"`
	Skill   string    `yaml:"skill,omitempty"`
	Args    yaml.Node `yaml:"args,omitempty"`
	On      string    `yaml:"on,omitempty"`

	ID        text `yaml:"id,omitempty"`
	Session   text `yaml:"session,omitempty"`
	SkipStart bool `yaml:"skip_start,omitempty"`

	State map[string]yaml.Node `yaml:"state,omitempty"`
	Facts map[string]string    `yaml:"facts,omitempty"`
	Env   map[string]string    `yaml:"env,omitempty"`

	Model     []Turn            `yaml:"model,omitempty"`
	Tools     map[string][]Stub `yaml:"tools,omitempty"`
	Approvals []Reply           `yaml:"approvals,omitempty,flow"`
	Send      []Send            `yaml:"send,omitempty"`
	Expect    Expect            `yaml:"expect"`
}

// Turn is a model's answer, as in a mock's script.
type Turn struct {
	When         text      `yaml:"when,omitempty"` // text that the prompt or goal must hold
	Text         text      `yaml:"text,omitempty"`
	ToolCalls    yaml.Node `yaml:"tool_calls,omitempty"`
	Error        int       `yaml:"error,omitempty"`
	Hangs        bool      `yaml:"hangs,omitempty"` // it never answers
	Finish       string    `yaml:"finish,omitempty"`
	InputTokens  *int64    `yaml:"input_tokens,omitempty"`
	OutputTokens *int64    `yaml:"output_tokens,omitempty"`
	CachedTokens int64     `yaml:"cached_tokens,omitempty"`
	CacheWrites  int64     `yaml:"cache_write_tokens,omitempty"`
}

// Stub is what one call of a tool gives.
type Stub struct {
	When   text      `yaml:"when,omitempty"` // text that the arguments, as JSON, must hold
	Result yaml.Node `yaml:"result,omitempty"`
	Files  yaml.Node `yaml:"files,omitempty"` // the images in an MCP tool's result
	Error  text      `yaml:"error,omitempty"`
	Kind   string    `yaml:"kind,omitempty"`
	Lost   bool      `yaml:"lost,omitempty"`
	Hangs  bool      `yaml:"hangs,omitempty"`
}

// Expect is what must hold at the end. What is left out is not checked, but a run must not fail unless Error is set.
type Expect struct {
	Reply         *text     `yaml:"reply,omitempty"`
	ReplyContains string    `yaml:"reply_contains,omitempty"`
	Error         *text     `yaml:"error,omitempty"`
	Calls         *[]string `yaml:"calls,omitempty,flow"`
	Steps         *int64    `yaml:"steps,omitempty"`
	Spend         string    `yaml:"spend,omitempty"`
	MaxSpend      string    `yaml:"max_spend,omitempty"`

	Prompts      []PromptCheck `yaml:"prompts,omitempty"`
	SavedPrompts string        `yaml:"saved_prompts,omitempty"` // their name in a Saved
}

// text is a string that may hold anything, and is written so that it reads back the same.
type text string

// MarshalYAML has the result type that the library asks for.
func (t text) MarshalYAML() (any, error) { return new(nodeOf(value.Str(string(t)))), nil }

var plainWording = strings.NewReplacer(
	"yaml: ", "", "unmarshal errors:\n  ", "", "cannot unmarshal ", "cannot read ", " into ", " as ", "not found in type", "is not a key of",
	"!!map", "a map", "!!seq", "a list", "!!str", "the text", "!!int", "the number", "!!float", "the number", "!!bool", "the bool",
	"[]casetest.Case", "a list of cases", "[]casetest.Turn", "a list of turns", "[]casetest.Stub", "a list of stubs", "map[string][]casetest.Stub", "a map of tools",
	"[]casetest.Reply", "a list of replies", "[]casetest.Send", "a list of things to send", "casetest.details", "a reply", "casetest.Send", "an item of send",
	"[]casetest.PromptCheck", "a list of checks", "casetest.PromptCheck", "a check of prompts",
	"casetest.Case", "a case", "casetest.Turn", "a model's turn", "casetest.Stub", "a stub", "casetest.Expect", "expect", "casetest.", "",
)

// Parse reads a file of cases, which may have several documents.
func Parse(data []byte) (cases []Case, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for {
		var more []Case
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, mock.WithCause(errors.New(plainWording.Replace(err.Error())), string(data))
		}
		cases = append(cases, more...)
	}
	for i := range cases {
		if cases[i].Name == "" {
			cases[i].Name = fmt.Sprint("case ", i+1)
		}
	}
	return cases, nil
}

// Append gives the text to add to a file so that c is its last case, and c as it will be read back.
func Append(file []byte, c Case) (addition []byte, written Case, err error) {
	before, err := Parse(file)
	if err != nil {
		return nil, c, err
	}
	var item bytes.Buffer
	encoder := yaml.NewEncoder(&item)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode([]Case{c}), encoder.Close()); err != nil {
		return nil, c, err
	}
	separators := []string{"\n", "\n---\n"} // a list in brackets, or an indented one, cannot go on
	if len(file) == 0 {
		separators = []string{""}
	}
	for _, separator := range separators {
		addition = append([]byte(separator), item.Bytes()...)
		if cases, err := Parse(slices.Concat(file, addition)); err == nil && len(cases) == len(before)+1 {
			return addition, cases[len(before)], nil
		}
	}
	return nil, c, errors.New("a case cannot be added at its end; is it UTF-8?")
}

// jsonOf keeps the order of keys, which a program can see.
func jsonOf(node yaml.Node) (json.RawMessage, error) {
	if node.IsZero() {
		return json.RawMessage("null"), nil
	}
	return mock.JSON(&node)
}

func valueOf(node yaml.Node) (value.Value, error) {
	text, err := jsonOf(node)
	if err != nil {
		return value.Null, err
	}
	return value.ParseExact(text)
}

func nodeOf(v value.Value) yaml.Node {
	node := yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
	if written, ok := v.Written(); ok {
		node.Value = written
	}
	switch {
	case v.HasFields():
		node = yaml.Node{Kind: yaml.MappingNode}
		for _, e := range v.Entries() {
			node.Content = append(node.Content, new(nodeOf(value.Str(e.Key))), new(nodeOf(e.Value)))
		}
	case v.Kind() == value.KindList:
		node = yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Items() {
			node.Content = append(node.Content, new(nodeOf(item)))
		}
	case v.Kind() == value.KindStr:
		node.Tag = "!!str"
		// The library writes these in styles that it reads back otherwise, or not at all.
		if s := v.Str(); s == "<<" || strings.TrimLeftFunc(s, unicode.IsSpace) != s || strings.ContainsAny(s, "\t\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node
}
