package move

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/packs"
)

var catalog = packs.Catalog()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func agent(members, body string) string {
	return fmt.Sprintf("agent A {\nmodel { provider: mock, name: \"echo\" }\n%s\non message(text: str) {\n%s\n}\n}", members, body)
}

func pinnedOf(t *testing.T, source string) effect.Pinned {
	t.Helper()
	code, problems := compiler.Compile("main.orch", compiler.Options{Packs: catalog, ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
	if code == nil {
		t.Fatalf("%+v\n%s", problems, source)
	}
	encoded, err := ir.Encode(code)
	must(t, err)
	price := &policy.Price{Rates: policy.Rates{Input: 1e6, Output: 1e6}}
	return effect.Pinned{Program: ir.Hash(encoded), IR: encoded, Models: [][]effect.ModelInfo{{{Price: price}}}}
}

// run drives a machine as the workflow does, and shows all of it to a journal.
type run struct {
	*machine.Machine
	t       *testing.T
	journal *Journal
	hooks   contract.Hooks
	pinned  effect.Pinned
	now     int64
	// world answers a call, and order tells which of those that wait is answered first.
	world  func(effect.Effect) effect.Result
	order  func(effect.Effect) uint64
	served []effect.Effect
	stored []effect.Variable
	plan   contract.Plan // of the last move
}

func begin(t *testing.T, source string, world func(effect.Effect) effect.Result) *run {
	t.Helper()
	r := &run{t: t, journal: NewJournal(), pinned: pinnedOf(t, source), world: world, order: func(e effect.Effect) uint64 { return uint64(e.Step) }}
	r.hooks = r.journal.Hooks()
	program, err := load(r.pinned)
	must(t, err)
	opening := contract.Opening{Input: json.RawMessage(`"go"`)}
	m, err := machine.New(program, machine.Start{Version: machine.Version, ID: "run", Session: "s", Attended: true, Input: opening.Input})
	must(t, err)
	r.takeOn(m, contract.Standing{Start: &opening})
	return r
}

func (r *run) takeOn(m *machine.Machine, s contract.Standing) {
	r.Machine = m
	m.Decided = func(d effect.Decision) { r.hooks.Decided("run", d) }
	s.Pinned, s.Save, s.HostQueue = r.pinned, m.Save, func() string { return "" }
	r.hooks.Stands(s)
}

func (r *run) show(out machine.Output) {
	r.hooks.Issued(contract.Issue{Now: r.now, Effects: out.Effects, Records: out.Records, Cancels: out.Cancels, Receipts: out.Receipts, Pinned: &r.pinned, Open: r.OpenCalls})
	for _, step := range out.Cancels {
		r.resolve(step, effect.Result{Unsent: true})
	}
}

func (r *run) resolve(step int, result effect.Result) {
	r.hooks.Resolved(r.now, contract.Given{Step: step, Result: result})
	r.Resolve(step, result)
}

func (r *run) compute() {
	for more := true; more; {
		r.hooks.Computes(r.now)
		_, more = r.Run(r.now, sliceFuel)
		out := r.Drain()
		r.show(out)
		more = more || len(out.Cancels) > 0
	}
}

// advance answers at most so many effects: calls first, and then the earliest timer. It reports whether the run is still open.
func (r *run) advance(most int) bool {
	for r.compute(); r.Outcome() == nil && most != 0; r.compute() {
		most--
		e := slices.MinFunc(r.Waiting(), func(a, b effect.Effect) int {
			return cmp.Or(cmp.Compare(dueAt(a), dueAt(b)), cmp.Compare(r.order(a), r.order(b)))
		})
		r.now = max(r.now+1, dueAt(e))
		var result effect.Result
		switch {
		case e.Begin != nil:
			result.Session = &effect.Session{State: r.stored}
		case e.Timer == nil && e.Commit == nil && e.Context == nil:
			r.served = append(r.served, e)
			result = r.world(e)
		}
		r.resolve(e.Step, result)
	}
	return r.Outcome() == nil
}

func dueAt(e effect.Effect) int64 {
	if e.Timer != nil {
		return e.Timer.Until
	}
	return 0
}

// finish gives the run's reply, or its error.
func (r *run) finish() string {
	r.advance(-1)
	return string(r.Outcome().Status) + ": " + r.Outcome().Text
}

// move upgrades the run if it is open, and else retries it. From then on, served has only the new calls.
func (r *run) move(source string, how contract.Move) (Report, error) {
	r.t.Helper()
	request := Request{Move: how, Open: r.Outcome() == nil, Pinned: pinnedOf(r.t, source), Now: r.now}
	request.Session = func([]string, int64) (effect.Session, string, error) {
		return effect.Session{State: r.stored}, "other", nil
	}
	plan, report, err := r.journal.Plan(r.t.Context(), request)
	if err != nil {
		return report, err
	}
	program, err := load(plan.Pinned)
	must(r.t, err)
	m, err := machine.Restore(program, plan.Machine)
	must(r.t, err)
	r.pinned, r.served, r.plan = plan.Pinned, nil, plan
	r.takeOn(m, contract.Standing{Plan: &plan})
	r.show(machine.Output{Effects: m.Waiting(), Records: plan.Records, Receipts: plan.Receipts})
	return report, nil
}

func (r *run) mustMove(source string, how contract.Move) Report {
	r.t.Helper()
	report, err := r.move(source, how)
	must(r.t, err)
	return report
}

func (r *run) expect(want string, served ...string) {
	r.t.Helper()
	got := r.finish()
	var names []string
	for _, e := range r.served {
		names = append(names, e.Name)
	}
	if got != want || !slices.Equal(names, served) {
		r.t.Fatalf("got %q after the calls %q\nwant %q after %q", got, names, want, served)
	}
}

// kindWorld approves everything. Its model calls the tool `step` until the goal's number is reached, and else echoes.
func kindWorld(e effect.Effect) effect.Result {
	switch {
	case e.Approval != nil:
		return effect.Result{Answer: &effect.Answer{Approve: true}}
	case e.Tool != nil:
		return effect.Result{Value: json.RawMessage(`{"status": 200, "body": "fine"}`)}
	}
	last := e.Model.Messages[len(e.Model.Messages)-1]
	reply := &effect.ModelReply{Text: last.Text, Tokens: policy.Tokens{Input: 90, Output: 10}}
	if !e.Model.Keep {
		return effect.Result{Reply: reply}
	}
	var tool string
	var left int
	_, _ = fmt.Sscanf(cmp.Or(e.Model.Transcript, last.Text), "%s %d", &tool, &left) // any other goal is just echoed
	reply.Transcript = fmt.Sprint(tool, " ", left-1)
	if left > 0 {
		reply.Calls = []effect.Call{{ID: fmt.Sprint("call", left), Name: tool, Args: "{}"}}
	}
	return effect.Result{Reply: reply}
}
