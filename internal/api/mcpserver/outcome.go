package mcpserver

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// outcome is a call's structured result. Its keys are some of those of a run's status.
type outcome struct {
	ID        string            `json:"id"`
	Status    runs.State        `json:"status"`
	Result    json.RawMessage   `json:"result,omitempty"`
	Error     *string           `json:"error,omitempty"`
	ErrorKind string            `json:"error_kind,omitempty"`
	StoppedBy *string           `json:"stopped_by,omitempty"`
	Approvals []effect.Approval `json:"approvals,omitempty"`
	Events    []effect.Receive  `json:"events,omitempty"`
	Notes     []string          `json:"notes,omitempty"`
}

// outcomeSchema describes an outcome whose result has the given schema.
func outcomeSchema(result json.RawMessage) (objectSchema, error) {
	var keywords map[string]json.RawMessage
	if err := json.Unmarshal(result, &keywords); err != nil {
		return objectSchema{}, err
	}
	// References start from the root, so the definitions move there.
	defs := keywords["$defs"]
	delete(keywords, "$defs")
	return objectSchema{
		Type:     "object",
		Required: []string{"id", "status"},
		Defs:     defs,
		Properties: map[string]json.RawMessage{
			"id":         json.RawMessage(`{"type":"string","description":"The run's ID."}`),
			"status":     json.RawMessage(`{"type":"string","description":"Only a completed run has a result.","enum":` + string(encode(runs.States())) + `}`),
			"result":     encode(keywords),
			"error":      json.RawMessage(`{"type":"string"}`),
			"error_kind": json.RawMessage(`{"type":"string"}`),
			"stopped_by": json.RawMessage(`{"type":"string","description":"The cap or the stop that cut the run short."}`),
			"approvals":  json.RawMessage(`{"type":"array","items":{"type":"object"},"description":"The requests that wait for a person."}`),
			"events":     json.RawMessage(`{"type":"array","items":{"type":"object"},"description":"The events that the run waits for."}`),
			"notes":      json.RawMessage(`{"type":"array","items":{"type":"string"},"description":"Why a person's answer did not count."}`),
		},
	}, nil
}

// resultOf says how a run stands, both to a program and to a model.
func resultOf(run *runs.Run, notes []string) *mcp.CallToolResult {
	o := outcome{
		ID: run.ID, Status: run.State, Error: run.Error, ErrorKind: run.ErrorKind, StoppedBy: run.StoppedBy,
		Approvals: run.Approvals, Events: run.Events, Notes: notes,
	}
	result := &mcp.CallToolResult{}
	switch {
	case run.State == runs.Completed:
		o.Result = run.Result
		if len(o.Result) == 0 {
			o.Result = json.RawMessage("null")
		}
		result.Content = texts(run.Reply())
	case run.State.Open():
		result.Content = texts(standing(run))
	default:
		text := fmt.Sprintf("Run %s ended as %s.", run.ID, run.State)
		if run.Error != nil {
			text += "\n" + *run.Error
		}
		result.IsError, result.Content = true, texts(text)
	}
	if run.StoppedBy != nil {
		result.Content = append(result.Content, texts(fmt.Sprintf("Run %s was cut short by %s.", run.ID, *run.StoppedBy))...)
	}
	result.Content = append(result.Content, texts(notes...)...)
	result.StructuredContent = encode(o)
	return result
}

// standing says what an open run waits for, and who can give it.
func standing(run *runs.Run) string {
	lines := []string{fmt.Sprintf("Run %s has not ended: it is %s.", run.ID, run.State)}
	for _, request := range run.Approvals {
		if request.Kind == effect.AskKind {
			lines = append(lines,
				fmt.Sprintf("Request %s is a question for the user: %s", request.ID, encode(request.Summary)),
				fmt.Sprintf("Pass their answer on with %s. Its schema is %s.", answerTool, request.Schema))
			continue
		}
		lines = append(lines,
			fmt.Sprintf("Request %s waits for a person to approve: %s", request.ID, encode(request.Summary)),
			"No tool can approve it. A person does so in a form, through the API, or with 'orch approve'.")
	}
	if run.Holder != "" {
		lines = append(lines, fmt.Sprintf("It waits for its turn in the session, behind run %s.", run.Holder))
	}
	for _, event := range run.Events {
		lines = append(lines, fmt.Sprintf("It waits for the event %q.", event.Name))
	}
	return strings.Join(append(lines, howToFetch(run.ID)), "\n")
}

func howToFetch(id string) string {
	return fmt.Sprintf("The run goes on. Fetch it with %s and the id %q.", getRunTool, id)
}
