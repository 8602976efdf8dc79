package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/api/unseen"
	"github.com/orchard/orchard/internal/core/effect"
)

// The fields that a form has of its own. That of an argument has a prefix, and so is none of them.
const (
	answerField  = "answer"
	approveField = "approve"
	reasonField  = "reason"
	editPrefix   = "set."
)

// maxExactNumber is where the SDK, which reads a form's numbers as floats, begins to lose digits.
const maxExactNumber = 1 << 53

// filled is a form's content, in the SDK's type for it.
type filled = map[string]any

// form is a request in the flat, primitive fields that an elicitation may have.
type form struct {
	request effect.Approval
	fields  []field
	whole   bool // its only field is the answer itself, and not a part of it
}

// field is one value. What is not primitive is typed as JSON.
type field struct {
	name     string
	schema   *jsonschema.Schema
	required bool
	nullable bool
	asJSON   bool
}

// shape is as much of a JSON Schema as decides how it is asked for.
type shape struct {
	Type        json.RawMessage            `json:"type"`
	Description string                     `json:"description"`
	Enum        []string                   `json:"enum"`
	AnyOf       []json.RawMessage          `json:"anyOf"`
	Properties  map[string]json.RawMessage `json:"properties"`
	Required    []string                   `json:"required"`
	Defs        json.RawMessage            `json:"$defs"`
}

// shapeOf gives no type for a schema that it cannot read, so that its value is asked for as JSON.
func shapeOf(schema json.RawMessage) (s shape) {
	if json.Unmarshal(schema, &s) != nil {
		return shape{}
	}
	return s
}

// typeName gives the first type that the schema allows.
func (s shape) typeName() (name string) {
	var names []string
	if json.Unmarshal(s.Type, &names) == nil && len(names) > 0 {
		return names[0]
	}
	_ = json.Unmarshal(s.Type, &name) // A schema may have no type.
	return name
}

// withoutNull gives the T of a T?, and reports whether the schema was that of one.
func (s shape) withoutNull() (shape, bool) {
	if len(s.AnyOf) == 2 && shapeOf(s.AnyOf[1]).typeName() == "null" {
		return shapeOf(s.AnyOf[0]), true
	}
	return s, false
}

// names gives an object's required properties in their declared order, and then the others.
func (s shape) names() []string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Properties)), func(name string) bool { return slices.Contains(s.Required, name) })
	return slices.Concat(s.Required, others)
}

func fieldOf(name string, schema, defs json.RawMessage) field {
	f := field{name: name}
	s := shapeOf(schema)
	description := s.Description
	s, f.nullable = s.withoutNull()
	f.schema = &jsonschema.Schema{Type: s.typeName(), Title: name, Description: cmp.Or(description, s.Description)}
	switch f.schema.Type {
	case "string":
		for _, choice := range s.Enum {
			f.schema.Enum = append(f.schema.Enum, choice)
		}
	case "integer", "number", "boolean":
	default:
		hint := "Write it as JSON, to this schema: " + string(schema)
		if defs != nil && strings.Contains(hint, `"$ref"`) {
			hint += " with the $defs " + string(defs)
		}
		f.asJSON, f.schema.Type, f.schema.Description = true, "string", strings.TrimSpace(description+" "+hint)
	}
	return f
}

func formOf(request effect.Approval) form {
	f := form{request: request}
	schema := json.RawMessage(request.Schema)
	s := shapeOf(schema)
	if request.Kind == effect.AskKind && len(s.Properties) == 0 {
		answer := fieldOf(answerField, schema, nil)
		answer.required = !answer.nullable
		f.whole, f.fields = true, []field{answer}
		return f
	}
	for _, name := range s.names() {
		part := fieldOf(name, s.Properties[name], s.Defs)
		part.required = request.Kind == effect.AskKind && slices.Contains(s.Required, name)
		f.fields = append(f.fields, part)
	}
	return f
}

func (f form) isQuestion() bool { return f.request.Kind == effect.AskKind }

func (f form) key(of field) string {
	if f.isQuestion() {
		return of.name
	}
	return editPrefix + of.name
}

// params gives the elicitation. A complaint says why the last reply was refused.
func (f form) params(run, complaint string) *mcp.ElicitParams {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	add := func(key string, property *jsonschema.Schema, required bool) {
		schema.Properties[key] = property
		schema.PropertyOrder = append(schema.PropertyOrder, key)
		if required {
			schema.Required = append(schema.Required, key)
		}
	}
	message := fmt.Sprintf("Run %s asks:\n\n%s", run, unseen.Escape(f.request.Summary))
	if !f.isQuestion() {
		message = fmt.Sprintf("Run %s asks for your approval:\n\n%s", run, unseen.Escape(f.request.Summary))
		// The field is required and has no default, since a client may accept by itself a form that needs nothing.
		add(approveField, &jsonschema.Schema{Type: "boolean", Title: "Approve"}, true)
		add(reasonField, &jsonschema.Schema{Type: "string", Title: "Reason", Description: "If you do not approve, the agent is told this."}, false)
	}
	for _, part := range f.fields {
		property := *part.schema
		if !f.isQuestion() {
			property.Title = "Change " + part.name
			property.Description = strings.TrimSpace("Leave it out to keep what was proposed. " + property.Description)
		}
		add(f.key(part), &property, part.required)
	}
	if complaint != "" {
		message = "That was not accepted: " + unseen.Escape(complaint) + "\n\n" + message
	}
	return &mcp.ElicitParams{Mode: "form", Message: message, RequestedSchema: schema}
}

// letter reads a form that was accepted. The run checks the values against their types.
func (f form) letter(content filled) (effect.Letter, error) {
	if !f.isQuestion() {
		approves, said := content[approveField].(bool)
		if !said {
			return effect.Letter{}, errors.New("say whether you approve")
		}
		if !approves {
			reason, _ := content[reasonField].(string)
			return denial(f.request, reason), nil
		}
	}
	values, err := f.values(content)
	if err != nil {
		return effect.Letter{}, err
	}
	letter := effect.Letter{Kind: effect.AnswerLetter, ID: f.request.ID}
	switch {
	case f.whole:
		letter.Value = cmp.Or(effect.JSON(values[answerField]), "null")
	case f.isQuestion():
		letter.Value = effect.JSON(encode(values))
	default:
		letter.Kind, letter.Approve = effect.ApprovalLetter, new(true)
		if len(values) > 0 {
			letter.Set = effect.JSON(encode(values))
		}
	}
	return letter, nil
}

func (f form) values(content filled) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	for _, part := range f.fields {
		given := content[f.key(part)]
		text, isText := given.(string)
		number, _ := given.(float64)
		switch {
		case given == nil && part.required:
			return nil, fmt.Errorf("%s is missing", part.name)
		case given == nil, isText && text == "" && !part.required: // Clients send an untouched text field as empty.
		case part.asJSON && isText && !json.Valid([]byte(text)):
			return nil, fmt.Errorf("%s is not valid JSON; put text in double quotes", part.name)
		case part.asJSON && isText:
			values[part.name] = encode(json.RawMessage(text))
		case part.schema.Type == "integer" && math.Abs(number) >= maxExactNumber:
			return nil, fmt.Errorf("%s is too large for a form to carry exactly", part.name)
		default:
			values[part.name] = encode(given)
		}
	}
	return values, nil
}

func denial(request effect.Approval, reason string) effect.Letter {
	return effect.Letter{Kind: effect.ApprovalLetter, ID: request.ID, Approve: new(false), Reason: reason}
}
