package openai

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

var reasoningModel = regexp.MustCompile(`^(o[1-9]|gpt-([5-9]|[12][0-9]))($|[.-])`)

// chat is the SDK's request, with the fields in which it loses information replaced.
type chat struct {
	sdk.ChatCompletionRequest
	Messages    []message     `json:"messages"`
	Tools       []chatTool    `json:"tools,omitempty"`
	Temperature *float64      `json:"temperature,omitempty"`
	Reasoning   effortSetting `json:"reasoning,omitzero"`

	noEffort string // the quirk that would leave its effort out, if it has one
	wrapped  bool   // the schema's root was put inside an object
}

type chatTool struct {
	Type     sdk.ToolType `json:"type"`
	Function function     `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	extras

	cached      bool // a breakpoint of the prompt cache follows it
	attachments []provider.Attachment
}

type toolCall struct {
	ID       string           `json:"id"`
	Type     sdk.ToolType     `json:"type"`
	Function sdk.FunctionCall `json:"function"`
	Extra    json.RawMessage  `json:"extra_content,omitempty"`
}

// extras are the fields that providers want back on their own messages.
type extras struct {
	Reasoning        string            `json:"reasoning_content,omitempty"` // DeepSeek, Moonshot
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"` // OpenRouter
	Extra            json.RawMessage   `json:"extra_content,omitempty"`     // Gemini
}

// opaque is this package's provider.Opaque data.
type opaque struct {
	extras
	CallExtras map[string]json.RawMessage `json:"calls,omitempty"` // by call ID
	// Author is the digest of the model's name, since the models behind one gateway cannot read each other's fields.
	Author string `json:"author,omitempty"`
}

func (m *model) newChat(req provider.Request) chat {
	has := func(quirk string) bool { return slices.Contains(req.Quirks, quirk) }
	var c chat
	c.Model, c.Stream = m.config.Name, !has(noStream)
	if c.Stream && !has(noStreamOptions) {
		c.StreamOptions = &sdk.StreamOptions{IncludeUsage: true}
	}
	if !has(noTemperature) {
		c.Temperature = req.Temperature
	}
	if m.takesCompletionTokens() != has(otherTokenLimit) {
		c.MaxCompletionTokens = req.MaxTokens
	} else {
		c.MaxTokens = req.MaxTokens //nolint:staticcheck // other servers know only this name
	}
	for _, tool := range req.Tools {
		declared := function{Name: provider.SafeName(tool.Name), Description: tool.Description, Parameters: tool.Schema}
		if schema, _ := dialect.Parse(tool.Schema); m.atGemini() && len(schema.Object("properties")) == 0 {
			declared.Parameters = nil // Gemini may refuse an object without properties.
		}
		c.Tools = append(c.Tools, chatTool{sdk.ToolTypeFunction, declared})
	}
	if len(c.Tools) > 0 && has(noReasoning) {
		c.ReasoningEffort = sdk.ReasoningEffortNone
	}
	c.askForEffort(req, m.config.Provider)
	system, format := systemAndFormat(req)
	if format != nil {
		c.wrapped = format.Wrapped
		c.ResponseFormat = &sdk.ChatCompletionResponseFormat{
			Type: sdk.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &sdk.ChatCompletionResponseFormatJSONSchema{
				Name: provider.SafeName(cmp.Or(req.SchemaName, "reply")), Schema: format.Schema, Strict: format.Strict,
			},
		}
	}
	c.Messages = fitTurns(messages(system, req.Messages, m.config), req.Quirks)
	if m.atOpenRouter() && m.isClaude() && !has(noCache) {
		markForCache(c.Messages)
	}
	return c
}

// systemAndFormat puts the reply's schema, if any, in one of the two.
func systemAndFormat(req provider.Request) (string, *dialect.Format) {
	switch {
	case len(req.Schema) == 0:
		return req.System, nil
	case slices.Contains(req.Quirks, schemaInPrompt):
		return strings.TrimSpace(req.System + "\n\nAnswer with JSON only, fitting this JSON Schema:\n" + string(req.Schema)), nil
	}
	return req.System, new(dialect.Fit(req.Schema))
}

func (m *model) atOpenAI() bool { return m.endpoint.URL.Hostname() == "api.openai.com" }

// takesCompletionTokens picks the name of the token limit. An unknown server gets
// the old name, because many ignore the new one, and would then have no limit.
func (m *model) takesCompletionTokens() bool {
	return m.atOpenAI() || m.at("api.groq.com") || m.config.Provider == azure ||
		(m.config.Provider == "openai" && reasoningModel.MatchString(m.config.Name))
}

func messages(system string, conversation []provider.Message, cfg provider.Config) []message {
	maker, author := cfg.Maker(), provider.Digest(cfg.Name)
	out := make([]message, 0, len(conversation)+1)
	if system != "" {
		out = append(out, message{Role: sdk.ChatMessageRoleSystem, Content: system})
	}
	ownCalls := false
	callID := func(id string) string {
		if ownCalls {
			return id
		}
		return provider.SafeID(id)
	}
	for _, m := range afterResults(provider.Paired(conversation)) {
		next := message{Role: string(m.Role), Content: m.Text, attachments: m.Attachments}
		switch m.Role {
		case effect.Tool:
			next.ToolCallID = callID(m.CallID)
		case effect.Assistant:
			var kept opaque
			ownCalls = json.Unmarshal([]byte(m.Opaque.For(maker)), &kept) == nil
			if kept.Author != "" && kept.Author != author {
				kept, ownCalls = opaque{}, false
			}
			next.extras = kept.extras
			for _, call := range m.Calls {
				next.ToolCalls = append(next.ToolCalls, toolCall{
					ID: callID(call.ID), Type: sdk.ToolTypeFunction, Extra: kept.CallExtras[call.ID],
					Function: sdk.FunctionCall{Name: provider.SafeName(call.Name), Arguments: provider.SafeArgs(call.Args)},
				})
			}
		}
		out = append(out, next)
	}
	return out
}
