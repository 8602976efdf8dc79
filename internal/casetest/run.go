package casetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/tool/registry"
)

const (
	sliceFuel  = 1_000_000
	maxEffects = 200_000
)

// Run runs a case against encoded IR, and lists what is wrong; nothing if it passes. It leaves saved prompts to Saved.Run.
func Run(ctx context.Context, encoded []byte, packs *registry.Registry, c Case) []string {
	faults, _ := run(ctx, encoded, packs, c)
	return faults
}

// run gives the prompts only if the case checks them, and its run has ended.
func run(ctx context.Context, encoded []byte, packs *registry.Registry, c Case) (faults []string, asked prompts) {
	w := &world{Case: c, ctx: ctx, packs: packs, facts: maps.Clone(c.Facts), stubsUsed: map[string][]bool{}, turnsUsed: make([]bool, len(c.Model)), calls: map[int]string{}}
	m, err := w.start(encoded)
	if err == nil {
		w.post, err = newPost(m, c)
	}
	if err != nil {
		return []string{err.Error()}, nil
	}
	if err := w.drive(m); err != nil {
		return append([]string{err.Error()}, w.post.undelivered()...), nil
	}
	return slices.Concat(w.judge(m.Outcome(), m.Totals().Usage), w.post.undelivered(), w.prompts.judge(c.Expect.Prompts)), w.prompts
}

func (w *world) start(encoded []byte) (m *machine.Machine, err error) {
	if w.program, err = ir.Decode(encoded); err != nil { // a copy of its own, which stubs change
		return nil, err
	}
	var pinned effect.Pinned
	for _, agent := range w.program.Agents {
		models := make([]effect.ModelInfo, len(agent.Models))
		for i, model := range agent.Models {
			models[i] = prices.Of(model, func(setting value.Value) (string, error) {
				text, err := value.Unseal(setting, w.lookup)
				return text.Str(), err
			})
			models[i].Window, agent.Models[i].ContextWindow = 0, 0 // A case has no turns for compaction.
		}
		pinned.Models = append(pinned.Models, models)
	}
	pinned.Empty = slices.DeleteFunc(slices.Sorted(maps.Keys(w.Env)), func(name string) bool { return w.Env[name] != "" })
	if err := w.stubProcedures(); err != nil {
		return nil, err
	}
	start := machine.Start{
		Version: machine.Version, ID: string(cmp.Or(w.ID, "test")), Session: string(cmp.Or(w.Session, "test")),
		Attended: true, SkipStart: w.SkipStart, Skill: w.Skill, Handler: ir.Trigger(w.On),
	}
	if w.Skill != "" {
		start.Input, err = jsonOf(w.Args)
	} else {
		start.Input, err = json.Marshal(cmp.Or(w.Message, new(text)))
	}
	if err != nil {
		return nil, err
	}
	loaded, err := machine.Load(w.program, pinned)
	if err != nil {
		return nil, err
	}
	return machine.New(loaded, start)
}

// stubProcedures gives each declared tool or skill that has a stub a body that gives only that.
func (w *world) stubProcedures() error {
	for i := range w.program.Funcs {
		f := &w.program.Funcs[i]
		stubs := w.Tools[f.Name]
		if len(stubs) == 0 || (f.Kind != ir.FuncTool && f.Kind != ir.FuncSkill) {
			continue
		}
		if len(stubs) > 1 || stubs[0].When != "" || stubs[0].Lost || stubs[0].Hangs {
			return fmt.Errorf("%s is declared in the program, so it takes one stub, with a result or an error; stub the calls inside it for more", f.Name)
		}
		v, end := value.Str(string(stubs[0].Error)), ir.OpThrow
		if stubs[0].Error == "" {
			given, err := valueOf(stubs[0].Result)
			if err == nil {
				v, err = typejson.Coerce(w.program, f.Result, given)
			}
			end = ir.OpReturn
			if err != nil {
				return fmt.Errorf("the stub of %s: %w", f.Name, err)
			}
		}
		at := f.Code.Positions[0]
		f.Code = ir.Code{Instrs: []ir.Instr{{Op: ir.OpConst, A: int32(len(w.program.Consts))}, {Op: end}}, Positions: []ir.Pos{at, at}}
		w.program.Consts, w.stubsUsed[f.Name] = append(w.program.Consts, v), []bool{true}
	}
	return nil
}

// drive answers effects in the order in which they were asked for. Time passes only when nothing else can happen.
func (w *world) drive(m *machine.Machine) error {
	hung := map[int]bool{}
	for effects := 0; m.Outcome() == nil; {
		_, more := m.Run(w.now, sliceFuel)
		out := m.Drain()
		noteCalls(w.calls, out.Effects, out.Records)
		w.notePrompts(out.Effects)
		delivered := w.post.follow(out)
		for _, step := range out.Cancels {
			m.Resolve(step, effect.Result{Unsent: true})
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if more || delivered || len(out.Cancels) > 0 || m.Outcome() != nil {
			continue
		}
		effects++
		if effects > maxEffects {
			return fmt.Errorf("the run had not ended after %d calls and waits", maxEffects)
		}
		open := slices.DeleteFunc(m.Waiting(), func(e effect.Effect) bool { return hung[e.Step] })
		if len(open) == 0 {
			return errors.New("the run waits for ever for a call that hangs")
		}
		next := slices.MinFunc(open, func(a, b effect.Effect) int { return cmp.Compare(w.due(a), w.due(b)) })
		if w.post.requests[next.Step] {
			if err := w.post.reply(next); err != nil {
				return fmt.Errorf("%s: %w", next.Summary, err)
			}
			continue
		}
		result, err := w.answer(next)
		if errors.Is(err, errHangs) {
			hung[next.Step] = true
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", next.Summary, err)
		}
		w.now = max(w.now, w.due(next))
		m.Resolve(next.Step, result)
		w.post.ended(next.Step)
	}
	w.post.follow(m.Drain()) // the receipts of what came too late
	return nil
}

// due is when an effect ends, or -1 if it takes no time.
func (w *world) due(e effect.Effect) int64 {
	if e.IsWait() && !w.post.requests[e.Step] {
		return e.Until()
	}
	return -1
}

// noteCalls adds the tools and skills that were called, by step.
func noteCalls(calls map[int]string, effects []effect.Effect, records []effect.Record) {
	for _, e := range effects {
		if e.Tool != nil && e.Tool.Tool != "" {
			calls[e.Step] = e.Name
		}
	}
	for _, r := range records {
		if r.Kind == "tool" || r.Kind == "skill" {
			calls[r.Step] = r.Name
		}
	}
}

func inOrder(calls map[int]string) []string {
	names := []string{}
	for _, step := range slices.Sorted(maps.Keys(calls)) {
		names = append(names, calls[step])
	}
	return names
}

func (w *world) judge(outcome *machine.Outcome, usage policy.Usage) (faults []string) {
	check := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	want, got, completed := w.Expect, value.Clip(outcome.Text, 2000), outcome.Status == machine.Completed
	if want.Error != nil {
		check(!completed && strings.Contains(outcome.Kind+": "+outcome.Text, string(*want.Error)), "want an error with %q, but the run %s with %q", *want.Error, outcome.Status, got)
	} else if !completed {
		return []string{strings.TrimPrefix(fmt.Sprintf("%s: the run %s: %s", outcome.Trace.At, outcome.Status, got), ": ")}
	}
	if want.Reply != nil {
		check(outcome.Text == string(*want.Reply), "the reply is %q, want %q", got, *want.Reply)
	}
	check(strings.Contains(outcome.Text, want.ReplyContains), "the reply %q lacks %q", got, want.ReplyContains)
	if want.Calls != nil {
		check(slices.Equal(inOrder(w.calls), *want.Calls), "the calls are %v, want %v", inOrder(w.calls), *want.Calls)
	}
	if want.Steps != nil {
		check(usage.Steps == *want.Steps, "it took %d steps, want %d", usage.Steps, *want.Steps)
	}
	for _, limit := range []struct{ key, amount string }{{"spend", want.Spend}, {"max_spend", want.MaxSpend}} {
		if amount, err := value.ParseMoney(limit.amount); limit.amount != "" && err != nil {
			check(false, "%s: %v", limit.key, err)
		} else if limit.amount != "" {
			dollars := policy.MoneyOf(amount)
			check(usage.Spend == dollars || (limit.key == "max_spend" && usage.Spend < dollars), "it spent $%s, against a %s of $%s", usage.Spend, limit.key, dollars)
		}
	}
	for i, turn := range w.Model { // one that hangs may be cancelled before its turn
		w.turnsUsed[i] = w.turnsUsed[i] || turn.Hangs
	}
	check(!slices.Contains(w.turnsUsed, false), "model turn %d was never asked for", slices.Index(w.turnsUsed, false)+1)
	check(len(w.post.replies) == 0, "%d of the approvals were never asked for", len(w.post.replies))
	for _, name := range slices.Sorted(maps.Keys(w.Tools)) {
		check(w.stubsUsed[name] != nil || slices.ContainsFunc(w.Tools[name], func(s Stub) bool { return s.Hangs }), "%s has a stub, but was never called", name)
	}
	return faults
}
