package casetest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/history"
)

const whenLength = 200

// recording is a run's effects and their results.
type recording struct {
	effects  map[int]effect.Effect
	results  map[int]effect.Result
	open     map[int]bool
	canceled map[int]bool
	start    machine.Start
	goals    map[int]string
	calls    map[int]string
	options  contract.Options
	mail     mail
	// overlaps is set if calls were in flight together, so that their order proves nothing.
	overlaps bool
}

func newRecording() *recording {
	return &recording{
		effects: map[int]effect.Effect{}, results: map[int]effect.Result{}, open: map[int]bool{}, canceled: map[int]bool{},
		goals: map[int]string{}, calls: map[int]string{}, mail: mail{used: map[int]bool{}, stopped: map[int]bool{}},
	}
}

// Record makes a case of a run that has ended.
func Record(chain history.Chain, run *runs.Run) (c Case, err error) {
	r := newRecording()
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
		if err := execution.Replay(contract.Hooks{Issued: r.issued, Resolved: r.resolved, Delivered: r.mail.delivered}); err != nil {
			return c, err
		}
	}
	c = Case{
		Name: "run " + run.ID, Skill: run.Skill, On: string(r.options.Handler), ID: text(run.ID), Session: text(r.start.Session), SkipStart: r.start.SkipStart,
		Tools: map[string][]Stub{}, State: map[string]yaml.Node{}, Expect: Expect{Steps: &run.Usage.Steps, Error: (*text)(run.Error)},
	}
	if given, err := value.ParseExact(input); err == nil && run.Skill != "" {
		c.Args = nodeOf(given)
	} else if err == nil {
		c.Message = new(text(given.String()))
	}
	if run.Error == nil {
		c.Expect.Reply = new(text(run.Reply()))
	}
	r.fill(&c, "$"+run.Usage.Spend.String())
	return c, nil
}

func (r *recording) issued(issue contract.Issue) {
	r.options = issue.Options
	if r.start.ID == "" {
		saved, _ := issue.Save() // without it the case has the default session
		_ = json.Unmarshal(saved, &r.start)
	}
	r.mail.issued(issue)
	noteCalls(r.calls, issue.Effects, issue.Records)
	for _, record := range issue.Records {
		r.goals[record.Step] = record.Args
	}
	for _, e := range issue.Effects {
		r.effects[e.Step] = e
		if e.Timer == nil {
			r.open[e.Step] = true
		}
	}
	for _, step := range issue.Cancels {
		r.canceled[step] = true
		if r.effects[step].IsWait() { // it gets no result
			delete(r.open, step)
		}
	}
	r.overlaps = r.overlaps || len(r.open) > 1
}

func (r *recording) resolved(_ int64, given contract.Given) {
	r.results[given.Step] = given.Result
	delete(r.open, given.Step)
	if pointName(r.effects[given.Step]) != "" && !r.canceled[given.Step] {
		r.mail.now = moment{given.Step, true}
	}
}

func (r *recording) when(asked string) text {
	if !r.overlaps {
		return ""
	}
	return text(strings.TrimSuffix(value.Clip(asked, whenLength), "…"))
}

func (r *recording) fill(c *Case, spend string) {
	c.Expect.Spend = spend
	for _, step := range slices.Sorted(maps.Keys(r.effects)) {
		e, result := r.effects[step], r.results[step]
		switch {
		case result.Unsent && !r.canceled[step]:
		case e.Approval != nil && r.mail.stopped[step]:
		case result.Spent > 0:
			c.Expect.Spend, c.Expect.MaxSpend = "", spend // a test makes no embeddings
		case e.Model != nil && e.Name == "summary":
			c.Expect.Spend, c.Expect.MaxSpend = "", spend // a test never compacts
		case e.Model != nil:
			prompt := r.goals[e.Parent]
			if e.Name == "gen" {
				prompt = e.Model.Messages[0].Text
			}
			if r.canceled[step] { // what it cost, if it did answer, a test never sees
				c.Model = append(c.Model, Turn{When: r.when(prompt), Hangs: true})
				c.Expect.Spend, c.Expect.MaxSpend = "", spend
			} else if turn, ok := turnOf(result); ok {
				turn.When = r.when(prompt)
				c.Model = append(c.Model, turn)
			}
		case e.Tool != nil && e.Tool.Pack == effect.BuiltinPack && e.Tool.Tool == effect.ZoneTool: // a test looks it up
		case e.Tool != nil && e.Tool.Tool != "":
			stub := Stub{When: r.when(string(e.Tool.Args)), Lost: result.Lost != ""}
			if r.canceled[step] {
				stub.Lost, stub.Hangs = false, true
			} else if given, err := value.ParseExact(result.Value); err == nil {
				stub.Result, stub.Files = nodeOf(given), nodeOfFiles(result.Files)
			} else if result.Error != nil {
				stub.Error, stub.Kind = text(result.Error.Message), result.Error.Kind
			}
			c.Tools[e.Name] = append(c.Tools[e.Name], stub)
		case e.Approval != nil:
			c.Approvals = append(c.Approvals, replyOf(result.Answer))
		case result.Session != nil:
			for _, variable := range result.Session.State {
				wire, _ := value.OrderedJSON(typejson.Wire(variable.Value)) // it was stored, so it is within the limit
				plain, _ := value.ParseExact(wire)
				c.State[variable.Name] = nodeOf(plain)
			}
		}
	}
	if !r.overlaps {
		c.Expect.Calls = new(inOrder(r.calls))
	}
	c.Send = r.mail.sends(r.points())
}

// points numbers the steps that a test will take too.
func (r *recording) points() map[int]point {
	points, counts := map[int]point{}, map[string]int{}
	for _, step := range slices.Sorted(maps.Keys(r.effects)) {
		e, result := r.effects[step], r.results[step]
		_, isTurn := turnOf(result)
		leftOut := !r.canceled[step] && (result.Unsent || e.Model != nil && !isTurn)
		if name := pointName(e); name != "" && !leftOut {
			counts[name]++
			points[step] = point{name, counts[name]}
		}
	}
	return points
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
	turn := Turn{Text: text(reply.Text), Finish: string(reply.Finish), InputTokens: &tokens.Input, OutputTokens: &tokens.Output, CachedTokens: tokens.Cached, CacheWrites: tokens.CacheWrite}
	if reply.CutCall { // Its name is not on record.
		reply.Calls = []effect.Call{{Name: "unknown", Args: "{}"}}
	}
	var calls []value.Value
	for _, call := range reply.Calls {
		args, err := value.ParseExact([]byte(call.Args))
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
