// Package casetest runs an agent's test cases in the machine, with no server, key or network.
package casetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/provider/mock"
	"github.com/orchard/orchard/internal/value"
)

// Case is one turn of an agent, with the world that it meets and what must come of it.
type Case struct {
	Name    string    `yaml:"name"`
	Message *string   `yaml:"message,omitempty"`
	Skill   string    `yaml:"skill,omitempty"`
	Args    yaml.Node `yaml:"args,omitempty"`
	On      string    `yaml:"on,omitempty"`

	State map[string]yaml.Node `yaml:"state,omitempty"`
	Facts map[string]string    `yaml:"facts,omitempty"`
	Env   map[string]string    `yaml:"env,omitempty"`

	Model     []Turn            `yaml:"model,omitempty"`
	Tools     map[string][]Stub `yaml:"tools,omitempty"`
	Approvals []bool            `yaml:"approvals,omitempty,flow"`
	Expect    Expect            `yaml:"expect"`
}

// Turn is a model's answer, as in a mock's script.
type Turn struct {
	When         string    `yaml:"when,omitempty"` // text that the prompt or goal must hold
	Text         string    `yaml:"text,omitempty"`
	ToolCalls    yaml.Node `yaml:"tool_calls,omitempty"`
	Error        int       `yaml:"error,omitempty"`
	Finish       string    `yaml:"finish,omitempty"`
	InputTokens  *int64    `yaml:"input_tokens,omitempty"`
	OutputTokens *int64    `yaml:"output_tokens,omitempty"`
	CachedTokens int64     `yaml:"cached_tokens,omitempty"`
	CacheWrites  int64     `yaml:"cache_write_tokens,omitempty"`
}

// Stub is what one call of a tool gives.
type Stub struct {
	When   string    `yaml:"when,omitempty"` // text that the arguments, as JSON, must hold
	Result yaml.Node `yaml:"result,omitempty"`
	Error  string    `yaml:"error,omitempty"`
	Kind   string    `yaml:"kind,omitempty"`
	Lost   bool      `yaml:"lost,omitempty"`
}

// Expect is what must hold at the end. What is left out is not checked, but a run must not fail unless Error is set.
type Expect struct {
	Reply         *string   `yaml:"reply,omitempty"`
	ReplyContains string    `yaml:"reply_contains,omitempty"`
	Error         *string   `yaml:"error,omitempty"`
	Calls         *[]string `yaml:"calls,omitempty,flow"`
	Steps         *int64    `yaml:"steps,omitempty"`
	Spend         string    `yaml:"spend,omitempty"`
	MaxSpend      string    `yaml:"max_spend,omitempty"`
}

// Parse reads a file of cases.
func Parse(data []byte) (cases []Case, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&cases); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "casetest.", "").Replace(err.Error()))
	}
	for i := range cases {
		if cases[i].Name == "" {
			cases[i].Name = fmt.Sprint("case ", i+1)
		}
	}
	return cases, nil
}

// Encode writes a case so that it can be added to the end of a file of cases.
func Encode(c Case) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode([]Case{c}), encoder.Close())
	return text.Bytes(), err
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
	return value.ParseJSON(text)
}

func nodeOf(v value.Value) yaml.Node {
	node := yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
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
	}
	return node
}
