package casetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// harmless are the packs whose tools really run when they have no stub.
var harmless = []string{"calculator", "time", "memory"}

var errHangs = errors.New("it never answers")

// world answers a run's effects from a case. Its errors mean that the case has no answer.
type world struct {
	Case
	ctx       context.Context
	packs     *registry.Registry
	program   *ir.Program
	facts     map[string]string
	turnsUsed []bool
	stubsUsed map[string][]bool
	calls     map[int]string
	prompts   prompts
	post      *post
	now       int64 // milliseconds since the case began
	uuids     int
}

func (w *world) answer(e effect.Effect) (result effect.Result, err error) {
	switch e.Kind() {
	case effect.KindModel:
		return w.model(e)
	case effect.KindTool:
		return w.tool(e)
	case effect.KindBegin:
		result.Session, err = w.session()
	case effect.KindSecret:
		result.Value, err = w.secret(e.Secret)
	case effect.KindReceive:
		if e.Receive.Endless {
			err = errors.New("it has no timeout, and the case has no such event in send")
		}
	case effect.KindContext:
		result.Context, err = w.recalled(e)
	case effect.KindCompact, effect.KindCommit, effect.KindAffinity, effect.KindTimer, effect.KindApproval, effect.KindUnknown:
		// The empty result will do. For a wait it means that the time is up.
	}
	return result, err
}

// asked is the prompt of a gen, or the goal of a delegation, with the names of its files.
func asked(call *effect.ModelCall) string {
	var texts []string
	for _, m := range call.Messages {
		if m.Role == effect.User {
			texts = append(texts, m.Text)
			for _, file := range m.Files {
				texts = append(texts, file.Name)
			}
		}
	}
	return strings.Join(texts, "\n")
}

func (w *world) model(e effect.Effect) (effect.Result, error) {
	for i, turn := range w.Model {
		if w.turnsUsed[i] || (turn.When != "" && !strings.Contains(asked(e.Model), string(turn.When))) {
			continue
		}
		w.turnsUsed[i] = true
		if turn.Hangs {
			return effect.Result{}, errHangs
		}
		if turn.Error != 0 {
			return effect.Result{Fault: &effect.ModelFault{Message: fmt.Sprint("error ", turn.Error), Status: turn.Error, Retryable: provider.RetryableStatus(turn.Error)}}, nil
		}
		reply, err := turn.reply(e.Step)
		if err != nil {
			err = fmt.Errorf("model turn %d: %w", i+1, err)
		}
		return effect.Result{Reply: reply}, err
	}
	return effect.Result{}, errors.New("the case has no model turn left for it")
}

func (t Turn) reply(step int) (*effect.ModelReply, error) {
	reply := &effect.ModelReply{Text: string(t.Text), Finish: effect.Finish(t.Finish), Tokens: policy.Tokens{
		Input: *cmp.Or(t.InputTokens, new(int64(100))), Output: *cmp.Or(t.OutputTokens, new(int64(50))), Cached: t.CachedTokens, CacheWrite: t.CacheWrites,
	}}
	if !slices.Contains([]effect.Finish{"", effect.CutOff, effect.Refused}, reply.Finish) {
		return nil, fmt.Errorf("finish is %s or %s", effect.CutOff, effect.Refused)
	}
	calls, err := valueOf(t.ToolCalls)
	misshapen := errors.New("tool_calls is a list of {name, args}")
	if !calls.IsNull() && calls.Kind() != value.KindList {
		return nil, misshapen
	}
	for i, call := range calls.Items() {
		if call.Get("name").Str() == "" || slices.ContainsFunc(call.Keys(), func(key string) bool { return key != "name" && key != "args" }) {
			return nil, misshapen
		}
		args := call.Get("args")
		if args.HasFields() {
			text, _ := value.OrderedJSON(args)
			args = value.Str(string(text))
		} else if args.IsNull() {
			args = value.Str("{}")
		}
		reply.Calls = append(reply.Calls, effect.Call{ID: fmt.Sprintf("call_%d_%d", step, i), Name: call.Get("name").Str(), Args: args.String()})
	}
	if reply.Finish == effect.CutOff { // A provider drops the calls of such a reply.
		reply.CutCall, reply.Calls = len(reply.Calls) > 0, nil
	}
	return reply, err
}

func (w *world) tool(e effect.Effect) (effect.Result, error) {
	if use := e.Tool.Workspace; use != nil && use.Tree == "" { // A case has no files: its stubs stand for them.
		return effect.Result{Tree: "none"}, nil
	}
	if e.Tool.Pack == effect.MCPPack && e.Tool.Tool == "" {
		return w.serverTools(strings.TrimPrefix(e.Tool.Resource, effect.MCPResource))
	}
	if stubs := w.Tools[e.Name]; len(stubs) > 0 {
		return w.stub(e, stubs)
	}
	if text, ok := w.invented(e.Tool); ok {
		return effect.Result{Value: json.RawMessage(strconv.Quote(text))}, nil
	}
	tool, ok := w.packs.Lookup(e.Tool.Pack, e.Tool.Tool)
	isZone := e.Tool.Pack == effect.BuiltinPack && e.Tool.Tool == effect.ZoneTool
	if !ok || !isZone && !slices.Contains(harmless, e.Tool.Pack) {
		return effect.Result{}, fmt.Errorf("the case has no stub for %s under tools", e.Name)
	}
	if e.Tool.Pack == "time" && w.Expect.SavedPrompts != "" {
		return effect.Result{}, fmt.Errorf("%s needs a stub under tools, or the saved prompts would change with the clock", e.Name)
	}
	output, err := tool.Call(toolenv.With(w.ctx, toolenv.Env{Facts: w}), e.Tool.Args)
	if err != nil {
		return effect.Result{Error: toolenv.Failure(err)}, nil
	}
	return effect.Result{Value: output}, nil
}

// caseStart is what now() gives in a case until it has waited.
var caseStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// invented answers now() and uuid() in the same way each time that the case is run.
func (w *world) invented(call *effect.ToolCall) (text string, ok bool) {
	switch {
	case call.Pack != effect.BuiltinPack:
	case call.Tool == effect.NowTool:
		return time.UnixMilli(caseStart.UnixMilli() + w.now).UTC().Format(time.RFC3339Nano), true
	case call.Tool == effect.UUIDTool:
		w.uuids++
		return fmt.Sprintf("00000000-0000-4000-8000-%012d", w.uuids), true
	}
	return "", false
}

// stub gives the first stub that fits and is unused; after them all, the last that fits answers again.
func (w *world) stub(e effect.Effect, stubs []Stub) (result effect.Result, err error) {
	if w.stubsUsed[e.Name] == nil {
		w.stubsUsed[e.Name] = make([]bool, len(stubs))
	}
	used, chosen := w.stubsUsed[e.Name], -1
	for i, stub := range stubs {
		if strings.Contains(string(e.Tool.Args), string(stub.When)) && (chosen < 0 || used[chosen]) {
			chosen = i
		}
	}
	if chosen < 0 {
		return result, fmt.Errorf("no stub of %s has a `when` that fits", e.Name)
	}
	switch stub := stubs[chosen]; {
	case stub.Hangs:
		err = errHangs
	case stub.Lost:
		result.Lost = "the case says that it was lost"
	case stub.Error != "":
		kind := "tool"
		if e.Tool.Pack == effect.BuiltinPack {
			kind = e.Tool.Tool
		}
		result.Error = &effect.Failure{Kind: cmp.Or(stub.Kind, kind), Message: string(stub.Error)}
	default:
		result.Value, err = jsonOf(stub.Result)
		if err == nil {
			result.Files, err = filesOf(stub.Files)
		}
	}
	used[chosen] = true
	return result, err
}

// serverTools makes an MCP server of the stubs that bear its alias.
func (w *world) serverTools(alias string) (result effect.Result, err error) {
	var tools []ir.Tool
	for _, name := range slices.Sorted(maps.Keys(w.Tools)) {
		if strings.HasPrefix(name, alias+"_") {
			tools = append(tools, ir.Tool{Name: name, Schema: json.RawMessage("{}"), External: true, Host: effect.MCPResource + alias})
		}
	}
	result.Value, err = json.Marshal(tools)
	return result, err
}

func (w *world) session() (*effect.Session, error) {
	var session effect.Session
	for _, name := range slices.Sorted(maps.Keys(w.State)) {
		at := slices.IndexFunc(w.program.States, func(s ir.State) bool { return s.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("the agent has no state %q", name)
		}
		declared := w.program.States[at]
		v, err := valueOf(w.State[name])
		if err == nil {
			v, err = typejson.Coerce(w.program, declared.Type, v)
		}
		if err != nil {
			return nil, fmt.Errorf("state %s: %w", name, err)
		}
		session.State = append(session.State, effect.Variable{Memory: w.program.Agents[declared.Agent].Memory.Name, Name: name, Value: v})
	}
	return &session, nil
}

// recalled puts the facts in a delegation's prompt, for a case that looks at it.
func (w *world) recalled(e effect.Effect) (*effect.Recalled, error) {
	if !w.Expect.checksPrompts() || !w.program.Agents[e.Agent].Memory.Facts {
		return nil, nil
	}
	facts, err := w.All(w.ctx)
	return &effect.Recalled{Facts: facts}, err
}

func (w *world) lookup(name string) (string, error) {
	if text, ok := w.Env[name]; ok {
		return text, nil
	}
	return value.Placeholder(name), nil
}

func (w *world) secret(use *effect.SecretUse) (json.RawMessage, error) {
	both, err := value.Unseal(value.List([]value.Value{use.Left, use.Right}), w.lookup)
	if err != nil {
		return nil, err
	}
	if use.Reveal {
		return value.JSON(both.Items()[0])
	}
	same, err := value.Equal(both.Items()[0], both.Items()[1])
	return json.RawMessage(value.Bool(same).String()), err
}

// Remember, Forget and All make the world a toolenv.Facts.
func (w *world) Remember(_ context.Context, key, text string) error {
	if w.facts == nil {
		w.facts = map[string]string{}
	}
	w.facts[key] = text
	return nil
}

func (w *world) Forget(_ context.Context, key string) (bool, error) {
	_, found := w.facts[key]
	delete(w.facts, key)
	return found, nil
}

func (w *world) All(context.Context) (facts []effect.Fact, _ error) {
	for _, key := range slices.Sorted(maps.Keys(w.facts)) {
		facts = append(facts, effect.Fact{Key: key, Value: w.facts[key]})
	}
	return facts, nil
}
