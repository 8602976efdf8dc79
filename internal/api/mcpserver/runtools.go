package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// The tools that are about runs.
const (
	getRunTool   = "orch-get-run"
	listRunsTool = "orch-list-runs"
	answerTool   = "orch-answer-question"
)

const (
	// defaultWait is within the minute after which clients commonly give a call up.
	defaultWait = 30 * time.Second
	maxWait     = time.Hour
	listedRuns  = 20
)

func (s *server) addRunTools() {
	anyOutcome, _ := outcomeSchema(json.RawMessage("{}")) // That is valid JSON.
	s.sdk.AddTool(&mcp.Tool{
		Name:        getRunTool,
		Title:       "Fetch a run",
		Description: "Fetch a run by its ID, and wait for its end. If it has not ended by then, the result says how it stands.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string"},` +
			`"wait_seconds":{"type":"integer","minimum":0,"maximum":3600,"default":30}},"required":["id"],"additionalProperties":false}`),
		OutputSchema: anyOutcome,
	}, s.handler(getRun))
	s.sdk.AddTool(&mcp.Tool{
		Name:         listRunsTool,
		Title:        "List runs",
		Description:  "List the newest runs with their IDs and input, such as to find one whose call timed out.",
		InputSchema:  json.RawMessage(`{"type":"object","properties":{"session":{"type":"string"}},"additionalProperties":false}`),
		OutputSchema: json.RawMessage(`{"type":"object","properties":{"runs":{"type":"array","items":{"type":"object"}}},"required":["runs"]}`),
		Annotations:  &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.handler(listRuns))
	s.sdk.AddTool(&mcp.Tool{
		Name:        answerTool,
		Title:       "Answer a run's question",
		Description: "Pass on the user's answer to a run's request of the kind ask, and wait for the run. It cannot approve anything.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string","description":"The run's ID."},` +
			`"request":{"type":"string","description":"The request's ID."},` +
			`"answer":{"type":"string","description":"Plain text where the request's schema wants a string, and otherwise JSON inside this string."}},` +
			`"required":["id","request","answer"],"additionalProperties":false}`),
		OutputSchema: anyOutcome,
	}, s.handler(answerQuestion))
}

func readArguments[T any](c *call, into *T) error {
	raw := c.request.Params.Arguments
	if len(raw) == 0 {
		return nil
	}
	err := decodeStrictly(raw, into)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // Its own text speaks of Go's types.
		return badCall{wordMisfit(misfit)}
	}
	if err != nil {
		return badCall{fmt.Errorf("the arguments do not fit the tool's schema: %w", err)}
	}
	return nil
}

func wordMisfit(misfit *json.UnmarshalTypeError) error {
	switch {
	case misfit.Field == "":
		return errors.New("the arguments must be an object")
	case misfit.Type.Kind() == reflect.String:
		return fmt.Errorf("the argument %q must be a string, so put it in double quotes", misfit.Field)
	}
	return fmt.Errorf("the argument %q does not fit its schema", misfit.Field)
}

func getRun(ctx context.Context, c *call) (*mcp.CallToolResult, error) {
	args := struct {
		ID          string  `json:"id"`
		WaitSeconds float64 `json:"wait_seconds"`
	}{WaitSeconds: defaultWait.Seconds()}
	if err := readArguments(c, &args); err != nil {
		return nil, err
	}
	if args.WaitSeconds < 0 || args.WaitSeconds > maxWait.Seconds() {
		return nil, badCall{fmt.Errorf("wait_seconds must be from 0 to %.0f", maxWait.Seconds())}
	}
	run, err := c.caller.Run(ctx, args.ID, 0)
	if err != nil {
		return nil, err
	}
	if c.Run == "" {
		c.Run, c.known = run.ID, run.Approvals
	}
	return c.attend(ctx, time.After(time.Duration(args.WaitSeconds*float64(time.Second))))
}

func listRuns(ctx context.Context, c *call) (*mcp.CallToolResult, error) {
	var args struct {
		Session string `json:"session"`
	}
	if err := readArguments(c, &args); err != nil {
		return nil, err
	}
	page, err := c.caller.Runs(ctx, service.RunQuery{Filter: runs.Filter{Session: args.Session}, Limit: listedRuns})
	if err != nil {
		return nil, err
	}
	listing := encode(map[string][]runs.Summary{"runs": append([]runs.Summary{}, page.Runs...)})
	return &mcp.CallToolResult{Content: texts(string(listing)), StructuredContent: listing}, nil
}

// answerQuestion is the only way from a model's arguments to a letter, and it sends nothing but a question's answer.
func answerQuestion(ctx context.Context, c *call) (*mcp.CallToolResult, error) {
	if c.Run != "" {
		return c.attend(ctx, time.After(defaultWait))
	}
	var args struct {
		ID      string  `json:"id"`
		Request string  `json:"request"`
		Answer  *string `json:"answer"`
	}
	if err := readArguments(c, &args); err != nil {
		return nil, err
	}
	if args.Answer == nil {
		return nil, badCall{errors.New("the answer is missing")}
	}
	run, err := c.caller.Run(ctx, args.ID, 0)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(run.Approvals, func(a effect.Approval) bool { return a.ID == args.Request && a.Kind != effect.AskKind }) {
		return nil, badCall{fmt.Errorf("request %s wants a person's approval, which no tool can give", args.Request)}
	}
	draft := service.Draft{Letter: effect.Letter{Kind: effect.AnswerLetter, ID: args.Request}, Typed: args.Answer}
	delivery, err := c.caller.Send(ctx, run.ID, draft)
	if err != nil {
		return nil, err
	}
	if err := service.Unused(delivery); err != nil {
		return nil, err
	}
	c.Run, c.answered = run.ID, []string{args.Request}
	return c.attend(ctx, time.After(defaultWait))
}
