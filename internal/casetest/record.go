package casetest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/contract"
	"github.com/orchard/orchard/internal/effect"
	"github.com/orchard/orchard/internal/history"
	"github.com/orchard/orchard/internal/policy"
	"github.com/orchard/orchard/internal/schema"
	"github.com/orchard/orchard/internal/value"
)

const whenLength = 200

// recording is a run's effects and their results.
type recording struct {
	effects map[int]effect.Effect
	results map[int]effect.Result
	open    map[int]bool
	goals   map[int]string
	calls   map[int]string
	options contract.Options
	// overlaps is set if calls were in flight together, so that their order proves nothing.
	overlaps bool
}

// Record makes a case of a run that has ended. The caller adds its name, and the reply or error to expect.
func Record(chain history.Chain, skill string, usage policy.Usage) (c Case, err error) {
	r := recording{effects: map[int]effect.Effect{}, results: map[int]effect.Result{}, open: map[int]bool{}, goals: map[int]string{}, calls: map[int]string{}}
	var input json.RawMessage
	first := true
	for execution, err := range chain {
		if err != nil {
			return c, err
		}
		if first && execution.Resumed() {
			return c, errors.New("its start is not in history: it is a fork, or that part has expired")
		}
		if inputs := execution.Inputs(); first && len(inputs) > 0 {
			input = inputs[history.Input].GetData()
		}
		first = false
		if err := execution.Replay(contract.Hooks{Issued: r.issued, Resolved: r.resolved}); err != nil {
			return c, err
		}
	}
	c = Case{Skill: skill, On: string(r.options.Handler), Tools: map[string][]Stub{}, State: map[string]yaml.Node{}}
	if given, err := value.ParseJSON(input); err == nil && skill != "" {
		c.Args = nodeOf(given)
	} else if err == nil {
		c.Message = new(given.String())
	}
	c.Expect.Steps = &usage.Steps
	r.fill(&c, "$"+usage.Spend.String())
	return c, nil
}

func (r *recording) issued(issue contract.Issue) {
	r.options = issue.Options
	noteCalls(r.calls, issue.Effects, issue.Records)
	for _, record := range issue.Records {
		r.goals[record.Step] = record.Args
	}
	for _, e := range issue.Effects {
		if e.Timer == nil {
			r.effects[e.Step], r.open[e.Step] = e, true
		}
	}
	r.overlaps = r.overlaps || len(r.open) > 1
}

func (r *recording) resolved(_ int64, given contract.Given) {
	r.results[given.Step] = given.Result
	delete(r.open, given.Step)
}

func (r *recording) when(text string) string {
	if !r.overlaps {
		return ""
	}
	return strings.TrimSuffix(value.Clip(text, whenLength), "…")
}

func (r *recording) fill(c *Case, spend string) {
	c.Expect.Spend = spend
	for _, step := range slices.Sorted(maps.Keys(r.effects)) {
		e, result := r.effects[step], r.results[step]
		switch {
		case result.Unsent:
		case e.Model != nil && e.Name == "summary":
			c.Expect.Spend, c.Expect.MaxSpend = "", spend // a test never compacts
		case e.Model != nil:
			prompt := r.goals[e.Parent]
			if e.Name == "gen" {
				prompt = e.Model.Messages[0].Text
			}
			if turn, ok := turnOf(result); ok {
				turn.When = r.when(prompt)
				c.Model = append(c.Model, turn)
			}
		case e.Tool != nil && e.Tool.Tool != "":
			stub := Stub{When: r.when(string(e.Tool.Args)), Lost: result.Lost != ""}
			if given, err := value.ParseJSON(result.Value); err == nil {
				stub.Result = nodeOf(given)
			} else if result.Error != nil {
				stub.Error, stub.Kind = result.Error.Message, result.Error.Kind
			}
			c.Tools[e.Name] = append(c.Tools[e.Name], stub)
		case e.Approval != nil:
			c.Approvals = append(c.Approvals, result.Answer != nil && result.Answer.Approve)
		case result.Session != nil:
			for _, variable := range result.Session.State {
				text, _ := value.OrderedJSON(schema.Wire(variable.Value)) // it was stored, so it is within the limit
				plain, _ := value.ParseJSON(text)
				c.State[variable.Name] = nodeOf(plain)
			}
		}
	}
	if !r.overlaps {
		c.Expect.Calls = new(inOrder(r.calls))
	}
}

// turnOf leaves out the attempts that say nothing of the program: lost ones, and those that taught a quirk or a window.
func turnOf(result effect.Result) (Turn, bool) {
	if fault := result.Fault; fault != nil {
		turn := Turn{Error: 400}
		if fault.Retryable {
			turn.Error = 503
		}
		return turn, fault.Quirk == "" && !fault.Overflow
	}
	if result.Reply == nil {
		return Turn{}, false
	}
	return replyTurn(*result.Reply, result.Reply.Tokens), true
}

func replyTurn(reply effect.ModelReply, tokens policy.Tokens) Turn {
	turn := Turn{Text: reply.Text, Finish: string(reply.Finish), InputTokens: &tokens.Input, OutputTokens: &tokens.Output, CachedTokens: tokens.Cached, CacheWrites: tokens.CacheWrite}
	var calls []value.Value
	for _, call := range reply.Calls {
		args, err := value.ParseJSON([]byte(call.Args))
		if err != nil {
			args = value.Str(call.Args)
		}
		calls = append(calls, value.Map(value.Entry{Key: "name", Value: value.Str(call.Name)}, value.Entry{Key: "args", Value: args}))
	}
	if calls != nil {
		turn.ToolCalls = nodeOf(value.List(calls))
	}
	return turn
}
