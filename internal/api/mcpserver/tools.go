package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/service"
)

// No name in Orchard has a hyphen, so these are never a skill's parameters.
const (
	idParameter      = "run-id"
	sessionParameter = "run-session"
)

const (
	idSchema      = `{"type":"string","description":"An ID for the run, by which it can be fetched. A second call with the same ID gives the first run and starts nothing."}`
	sessionSchema = `{"type":"string","description":"Names a conversation. Runs with the same one share memory and take turns. Without it the run remembers nothing."}`
	messageSchema = `{"type":"object","properties":{"message":{"type":"string"}},"required":["message"],"additionalProperties":false}`

	uploadDescription = "A file is a PDF, or an image in PNG, JPEG, GIF or WebP, with its content in base64."
	uploadKeywords    = `"type":"object","properties":{"name":{"type":"string"},"data":{"type":"string","contentEncoding":"base64"}},` +
		`"required":["name","data"],"additionalProperties":false`
)

// objectSchema is the top of a JSON Schema for an object.
type objectSchema struct {
	Type                 string                     `json:"type"`
	Properties           map[string]json.RawMessage `json:"properties"`
	Required             []string                   `json:"required,omitempty"`
	AdditionalProperties json.RawMessage            `json:"additionalProperties,omitempty"`
	Defs                 json.RawMessage            `json:"$defs,omitempty"`
}

// agentTool starts a run of an agent's message handler, or of one skill.
type agentTool struct {
	listing *mcp.Tool
	agent   string
	skill   service.SkillOffer // without a name for the message handler
	output  *typejson.Validator
}

func toolsOf(offers []service.Offer) (tools []agentTool, err error) {
	for _, offer := range offers {
		skills := offer.Skills
		if offer.TakesMessages {
			handler := service.SkillOffer{Description: offer.Description, Input: json.RawMessage(messageSchema), Output: json.RawMessage("{}")}
			skills = append([]service.SkillOffer{handler}, skills...)
		}
		for _, skill := range skills {
			tool, err := newAgentTool(offer.Name, skill)
			if err != nil {
				return nil, fmt.Errorf("describing the agent %s: %w", offer.Name, err)
			}
			tools = append(tools, tool)
		}
	}
	return tools, nil
}

func newAgentTool(agent string, skill service.SkillOffer) (agentTool, error) {
	input, inputErr := inputSchema(skill)
	output, outputErr := outcomeSchema(skill.Output)
	title, description := agent, "Send a message to the agent "+agent+", and get its reply."
	if skill.Name != "" {
		title, description = agent+"."+skill.Name, "Run the skill "+skill.Name+" of the agent "+agent+"."
	}
	listing := &mcp.Tool{
		Name:         toolName(agent, skill.Name),
		Title:        title,
		Description:  cmp.Or(skill.Description, description),
		InputSchema:  input,
		OutputSchema: output,
	}
	validator, validatorErr := typejson.NewValidator(encode(output))
	return agentTool{listing, agent, skill, validator}, errors.Join(inputErr, outputErr, validatorErr)
}

// Model providers take fewer names for a tool than MCP does.
const maxToolName = 64

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolName tells kinds of tool apart by their hyphens: an agent has none, a skill has one, our own
// tools have two that are apart, and a name that had to be changed has two together before its hash.
func toolName(agent, skill string) string {
	name := agent
	if skill != "" {
		name += "-" + skill
	}
	if len(name) <= maxToolName && !notInToolName.MatchString(name) {
		return name
	}
	hash := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("--%x", hash[:8])
	plain := notInToolName.ReplaceAllString(name, "_")
	return plain[:min(len(plain), maxToolName-len(suffix))] + suffix
}

func inputSchema(skill service.SkillOffer) (objectSchema, error) {
	schema := objectSchema{Properties: map[string]json.RawMessage{}}
	if err := json.Unmarshal(skill.Input, &schema); err != nil {
		return schema, err
	}
	for _, name := range skill.Files {
		description := encode(strings.TrimSpace(shapeOf(schema.Properties[name]).Description + " " + uploadDescription))
		keywords := uploadKeywords
		if isList(skill, name) {
			keywords = `"type":"array","items":{` + uploadKeywords + `}`
		}
		schema.Properties[name] = json.RawMessage(`{"description":` + string(description) + "," + keywords + "}")
	}
	schema.Properties[idParameter] = json.RawMessage(idSchema)
	schema.Properties[sessionParameter] = json.RawMessage(sessionSchema)
	return schema, nil
}

func isList(skill service.SkillOffer, parameter string) bool {
	s, _ := shapeOf(shapeOf(skill.Input).Properties[parameter]).withoutNull()
	return s.typeName() == "array"
}

func (t agentTool) call(ctx context.Context, c *call) (*mcp.CallToolResult, error) {
	if c.Run == "" {
		order, err := t.order(c.request.Params.Arguments)
		if err != nil {
			return nil, badCall{err}
		}
		run, _, err := c.caller.Start(ctx, t.agent, order)
		if err != nil {
			return nil, err
		}
		c.Run = run.ID
	}
	result, err := c.attend(ctx, nil)
	if err != nil {
		return nil, err
	}
	return t.checked(result), nil
}

// checked turns a result that breaks the tool's schema into an error that still has it, where a client would drop it.
// A skill can return a value of the type any in place of the one that it declares.
func (t agentTool) checked(result *mcp.CallToolResult) *mcp.CallToolResult {
	structured, ok := result.StructuredContent.(json.RawMessage)
	if !ok || result.IsError {
		return result
	}
	if err := t.output.Validate(structured, rules.Newest); err != nil {
		result.IsError, result.StructuredContent = true, nil
		result.Content = append(texts("The run completed, but with a result that is not of the skill's type ("+err.Error()+"). It gave:"), result.Content...)
	}
	return result
}

// order reads a call's arguments. The service checks those of a skill.
func (t agentTool) order(raw json.RawMessage) (service.Order, error) {
	order := service.Order{Skill: t.skill.Name}
	var args map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &args) != nil {
		return order, errors.New("the arguments must be an object")
	}
	if err := errors.Join(take(args, idParameter, &order.ID), take(args, sessionParameter, &order.Session)); err != nil {
		return order, err
	}
	if t.skill.Name == "" {
		err := take(args, "message", &order.Message)
		if err == nil && (order.Message == nil || len(args) > 0) {
			err = fmt.Errorf("give a message, and beside it nothing but %s and %s", idParameter, sessionParameter)
		}
		return order, err
	}
	for _, parameter := range t.skill.Files {
		uploads, err := takeFiles(args, parameter, isList(t.skill, parameter))
		if err != nil {
			return order, err
		}
		order.Files = append(order.Files, uploads...)
	}
	if args != nil {
		order.Args = encode(args)
	}
	return order, nil
}

// take moves an argument, if it is there, into a variable.
func take[T any](args map[string]json.RawMessage, name string, into *T) error {
	raw, given := args[name]
	delete(args, name)
	if given && decodeStrictly(raw, into) != nil {
		return fmt.Errorf("the argument %q does not fit its schema", name)
	}
	return nil
}

func decodeStrictly[T any](raw json.RawMessage, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

type upload struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

func takeFiles(args map[string]json.RawMessage, parameter string, isList bool) (uploads []service.Upload, err error) {
	files := make([]*upload, 1)
	if isList {
		err = take(args, parameter, &files)
	} else {
		err = take(args, parameter, &files[0])
	}
	if err != nil {
		return nil, fmt.Errorf(`%w: a file is {"name", "data"}, with its content in base64`, err)
	}
	if isList && files != nil && len(files) == 0 {
		args[parameter] = json.RawMessage("[]")
	}
	for _, file := range slices.DeleteFunc(files, func(file *upload) bool { return file == nil }) {
		uploads = append(uploads, service.Upload{Parameter: parameter, Name: file.Name, Data: file.Data})
	}
	return uploads, nil
}
