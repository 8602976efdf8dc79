package openai

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

const leastOutputTokens = 16 // the Responses API refuses a lower limit

var (
	onlyResponses     = regexp.MustCompile(`-(pro|codex)($|-)|^codex-`)
	toolsViaResponses = regexp.MustCompile(`^gpt-(5\.([6-9]|[1-9][0-9])|[6-9]|[12][0-9])($|[.-])`)
)

func (m *model) usesResponses(req provider.Request) bool {
	if slices.Contains(req.Quirks, noReasoning) {
		return false
	}
	known := onlyResponses.MatchString(m.config.Name) || (len(req.Tools) > 0 && toolsViaResponses.MatchString(m.config.Name))
	return slices.Contains(req.Quirks, useResponses) || (known && m.atOpenAI())
}

// responsesMaker differs from chat's, since neither API can read the other's opaque data.
func (m *model) responsesMaker() string { return m.config.Maker() + "/responses" }

// responsesRequest stands in for the SDK's, which can neither turn a tool's
// strict mode off (it is on by default here) nor carry a temperature exactly.
type responsesRequest struct {
	Model           string                  `json:"model"`
	Instructions    string                  `json:"instructions,omitempty"`
	Input           []json.RawMessage       `json:"input"`
	Tools           []responsesTool         `json:"tools,omitempty"`
	Text            *sdk.ResponseTextConfig `json:"text,omitempty"`
	MaxOutputTokens int                     `json:"max_output_tokens,omitempty"`
	Temperature     *float64                `json:"temperature,omitempty"`
	Include         []sdk.ResponseInclude   `json:"include,omitempty"`
	Store           bool                    `json:"store"`
	Stream          bool                    `json:"stream"`
	Reasoning       effortSetting           `json:"reasoning,omitzero"`

	noEffort string // the quirk that would leave its effort out, if it has one
	wrapped  bool   // the schema's root was put inside an object
}

type responsesTool struct {
	Type        sdk.ToolType    `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict"`
}

func (m *model) newResponsesRequest(req provider.Request) responsesRequest {
	has := func(quirk string) bool { return slices.Contains(req.Quirks, quirk) }
	r := responsesRequest{Model: m.config.Name, Stream: !has(noStream)}
	if req.MaxTokens > 0 {
		r.MaxOutputTokens = max(req.MaxTokens, leastOutputTokens)
	}
	if r.Reasoning.Effort = req.EffortToSend(); r.Reasoning.Effort != "" {
		r.noEffort = req.NoEffortQuirk()
	}
	if !has(noTemperature) {
		r.Temperature = req.Temperature
	}
	if !has(noEncryptedReasoning) {
		r.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
	}
	for _, tool := range req.Tools {
		r.Tools = append(r.Tools, responsesTool{
			Type: sdk.ToolTypeFunction, Name: provider.SafeName(tool.Name), Description: tool.Description, Parameters: tool.Schema,
		})
	}
	var format *dialect.Format
	r.Instructions, format = systemAndFormat(req)
	if format != nil {
		r.wrapped = format.Wrapped
		r.Text = &sdk.ResponseTextConfig{Format: &sdk.ResponseTextFormat{
			Type: "json_schema", Name: provider.SafeName(cmp.Or(req.SchemaName, "reply")), Schema: format.Schema, Strict: format.Strict,
		}}
	}
	for _, message := range provider.Paired(req.Messages) {
		switch message.Role {
		case effect.Assistant:
			var kept layout
			if has(noEncryptedReasoning) || json.Unmarshal([]byte(message.Opaque.For(m.responsesMaker())), &kept) != nil {
				kept = nil
			}
			r.Input = append(r.Input, kept.items(message.Message)...)
		case effect.Tool:
			r.Input = append(r.Input, withContent(item("type", "function_call_output", "call_id", provider.SafeID(message.CallID)), "output", message))
		default:
			r.Input = append(r.Input, withContent(item("type", "message", "role", "user"), "content", message))
		}
	}
	return r
}

// item makes an input item from alternating keys and strings.
func item(pairs ...string) dialect.Object {
	var fields dialect.Object
	for pair := range slices.Chunk(pairs, 2) {
		fields.Set(pair[0], dialect.Quote(pair[1]))
	}
	return fields
}
