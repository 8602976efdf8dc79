package activities

import (
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/provider/prices"
)

// observe records a request to a model, or an attempt at a tool.
func (j *job) observe(began time.Time, result effect.Result, err error) {
	if j.Telemetry == nil || result.Unsent || j.Model != nil && result.Error != nil {
		return
	}
	step := telemetry.Step{Run: j.workflowID, FirstRunID: j.owner().FirstRun, Agent: j.agent.Name, Number: j.Step, At: j.At, Began: began}
	switch {
	case j.Model != nil:
		m := j.agent.Models[j.Model.Model]
		name, _ := j.env.Text(m.Name) // the request was sent, so it can be read
		var tokens policy.Tokens
		if result.Reply != nil {
			tokens = result.Reply.Tokens
		}
		model := telemetry.Model{Provider: m.Provider, Name: j.redactor.Text(name), MaxTokens: j.Model.MaxTokens, Price: prices.Of(m, j.env.Text).Price}
		j.Telemetry.ModelCall(step, model, tokens, result.Fault)
	case j.Tool != nil && j.Tool.Tool != "":
		j.Telemetry.ToolCall(step, j.redactor.Text(j.toolName()), result, err)
	}
}
