package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

const (
	defaultMaxTokens = 4096 // Anthropic requires a limit
	maxTemperature   = 1
)

type request struct {
	Model       string          `json:"model"`
	MaxTokens   int             `json:"max_tokens"`
	Stream      bool            `json:"stream"`
	Temperature *float64        `json:"temperature,omitempty"`
	Tools       []tool          `json:"tools,omitempty"`
	System      []block         `json:"system,omitempty"`
	Messages    []message       `json:"messages"`
	Output      outputConfig    `json:"output_config,omitzero"`
	Thinking    thinkingSetting `json:"thinking,omitzero"`

	noEffort string // the quirk that would leave its effort out, if it has one
	wrapped  bool   // the schema's root was put inside an object
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
	Cache       *cacheControl   `json:"cache_control,omitempty"`
}

type cacheControl struct {
	Type string `json:"type"`
}

type outputConfig struct {
	Format *outputFormat `json:"format,omitempty"`
	Effort ir.Effort     `json:"effort,omitempty"`
}

type outputFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

func newRequest(cfg provider.Config, req provider.Request) request {
	has := func(quirk string) bool { return slices.Contains(req.Quirks, quirk) }
	r := request{
		Model: cfg.Name, MaxTokens: cmp.Or(req.MaxTokens, defaultMaxTokens), Stream: true,
		Messages: messages(req.Messages, cfg.Maker(), !has(noThinking)),
	}
	if req.Temperature != nil && !has(noTemperature) {
		r.Temperature = new(min(*req.Temperature, maxTemperature))
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{Name: provider.SafeName(t.Name), Description: t.Description, Schema: t.Schema})
	}
	system := req.System
	if len(req.Schema) > 0 {
		if format, fits := fit(req.Schema); fits && !has(schemaInPrompt) {
			r.Output.Format, r.wrapped = &outputFormat{"json_schema", format.Schema}, format.Wrapped
		} else {
			system = strings.TrimSpace(system + "\n\nAnswer with JSON only, fitting this JSON Schema:\n" + string(req.Schema))
		}
	}
	r.askForEffort(req)
	r.System = appendText(nil, system)
	if !has(noCache) {
		r.markForCache()
	}
	return r
}

// markForCache sets breakpoints after the tools and system prompt, and after the user's last two turns.
// The earlier is where the previous request ended, which Anthropic would look for only 20 blocks back.
func (r *request) markForCache() {
	fiveMinutes := &cacheControl{Type: "ephemeral"}
	if len(r.System) > 0 {
		r.System[0].Cache = fiveMinutes
	} else if len(r.Tools) > 0 {
		r.Tools[len(r.Tools)-1].Cache = fiveMinutes
	}
	for _, at := range []int{len(r.Messages) - 1, len(r.Messages) - 3} {
		if at >= 0 {
			content := r.Messages[at].Content
			content[len(content)-1].Cache = fiveMinutes
		}
	}
}

func (r request) hasThinking() bool {
	return slices.ContainsFunc(r.Messages, func(m message) bool {
		return slices.ContainsFunc(m.Content, func(b block) bool { return b.thought != nil })
	})
}
