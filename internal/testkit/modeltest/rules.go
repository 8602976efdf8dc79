package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

const (
	maxTools     = 128
	maxCallIDLen = 40
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check applies OpenAI's rules, and two of stricter compatible servers: call IDs
// are unique in a conversation, and arguments are a JSON object.
func check(wire wireRequest, req Request) error {
	switch {
	case req.Model == "":
		return errors.New("model is required")
	case len(req.Messages) == 0:
		return errors.New("messages must not be empty")
	case wire.MaxTokens != nil && wire.MaxCompletionTokens != nil:
		return errors.New("the token limit is given under both of its names")
	case (wire.MaxTokens != nil || wire.MaxCompletionTokens != nil) && req.MaxTokens < 1:
		return errors.New("the token limit must be at least 1")
	case req.Temperature != nil && (*req.Temperature < 0 || *req.Temperature > 2):
		return errors.New("temperature must be from 0 to 2")
	case wire.Tools != nil && len(wire.Tools) == 0, len(wire.Tools) > maxTools:
		return fmt.Errorf("tools must have from 1 to %d items", maxTools)
	}
	for i, m := range wire.Messages {
		if m.Content == nil && len(m.Calls) == 0 {
			return fmt.Errorf("messages[%d].content must be a string", i)
		}
		if m.Role != "user" && len(req.Messages[i].Files) > 0 {
			return fmt.Errorf("messages[%d] has a file, which only the user may send", i)
		}
		if m.Calls != nil && len(m.Calls) == 0 {
			return fmt.Errorf("messages[%d].tool_calls must not be empty", i)
		}
	}
	for _, tool := range req.Tools {
		if !validName.MatchString(tool.Name) {
			return fmt.Errorf("the tool name %q must match %s", tool.Name, validName)
		}
		if tool.Schema != nil && !isObjectSchema(tool.Schema) {
			return fmt.Errorf("the parameters of %s must be a schema of type object", tool.Name)
		}
	}
	return errors.Join(checkPairing(req.Messages), checkFormat(req))
}

func checkPairing(messages []Message) error {
	var waiting []string
	seen := map[string]bool{}
	for i, m := range messages {
		switch {
		case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role):
			return fmt.Errorf("messages[%d] has the unknown role %q", i, m.Role)
		case m.Role == "tool":
			at := slices.Index(waiting, m.CallID)
			if at < 0 {
				return fmt.Errorf("messages[%d] answers %q, which is not a call that waits for a result", i, m.CallID)
			}
			waiting = slices.Delete(waiting, at, at+1)
		case len(waiting) > 0:
			return fmt.Errorf("the calls %q have no result before messages[%d]", waiting, i)
		}
		for _, call := range m.Calls {
			var args map[string]json.RawMessage
			switch {
			case call.ID == "" || len(call.ID) > maxCallIDLen || seen[call.ID]:
				return fmt.Errorf("messages[%d] has the empty, long or repeated call ID %q", i, call.ID)
			case !validName.MatchString(call.Name):
				return fmt.Errorf("messages[%d] calls %q, which must match %s", i, call.Name, validName)
			case json.Unmarshal([]byte(call.Args), &args) != nil || args == nil:
				return fmt.Errorf("messages[%d] has arguments that are not a JSON object", i)
			}
			seen[call.ID] = true
			waiting = append(waiting, call.ID)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("the calls %q have no result", waiting)
	}
	return nil
}

type schemaNode struct {
	Type       json.RawMessage       `json:"type"`
	Ref        string                `json:"$ref"`
	Properties map[string]schemaNode `json:"properties"`
	Required   []string              `json:"required"`
	Additional json.RawMessage       `json:"additionalProperties"`
	Items      *schemaNode           `json:"items"`
	AnyOf      []schemaNode          `json:"anyOf"`
	OneOf      json.RawMessage       `json:"oneOf"`
	AllOf      json.RawMessage       `json:"allOf"`
	Defs       map[string]schemaNode `json:"$defs"`
}

func isObjectSchema(raw json.RawMessage) bool {
	var root struct {
		Type string `json:"type"`
	}
	return json.Unmarshal(raw, &root) == nil && root.Type == "object"
}

func checkFormat(req Request) error {
	switch {
	case req.Schema == nil:
		return nil
	case !validName.MatchString(req.SchemaName):
		return fmt.Errorf("the schema name %q must match %s", req.SchemaName, validName)
	case !isObjectSchema(req.Schema):
		return errors.New("the root of the schema must have type object")
	case !req.Strict:
		return nil
	}
	var root schemaNode
	if err := json.Unmarshal(req.Schema, &root); err != nil {
		return fmt.Errorf("the strict schema is malformed: %w", err)
	}
	return root.checkStrict()
}

func (n schemaNode) checkStrict() error {
	switch {
	case n.OneOf != nil || n.AllOf != nil:
		return errors.New("a strict schema cannot have oneOf or allOf")
	case n.Type == nil && n.Ref == "" && n.AnyOf == nil:
		return errors.New("every part of a strict schema needs a type")
	case string(n.Type) == `"object"` && string(n.Additional) != "false":
		return errors.New("a strict schema needs additionalProperties false on each object")
	case string(n.Type) == `"array"` && n.Items == nil:
		return errors.New("a strict schema needs items on each array")
	}
	parts := slices.Clone(n.AnyOf)
	if n.Items != nil {
		parts = append(parts, *n.Items)
	}
	for key, property := range n.Properties {
		if !slices.Contains(n.Required, key) {
			return fmt.Errorf("a strict schema must list %q as required", key)
		}
		parts = append(parts, property)
	}
	for _, def := range n.Defs {
		parts = append(parts, def)
	}
	for _, part := range parts {
		if err := part.checkStrict(); err != nil {
			return err
		}
	}
	return nil
}
