package machine_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/packs"
)

var catalog = packs.Catalog()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// compile builds main.orch, and any further pairs of file name and text.
func compile(t testing.TB, source string, files ...string) *ir.Program {
	t.Helper()
	return compileAs(t, "main.orch", append(files, "main.orch", source)...)
}

// compileAs builds one of the files, which are pairs of name and text.
func compileAs(t testing.TB, main string, files ...string) *ir.Program {
	t.Helper()
	program, diagnostics := compiler.Compile(main, compiler.Options{Packs: catalog, ReadFile: func(path string) ([]byte, error) {
		if at := slices.Index(files, path); at >= 0 {
			return []byte(files[at+1]), nil
		}
		return nil, os.ErrNotExist
	}})
	if program == nil {
		t.Fatalf("%+v\n%s", diagnostics, files)
	}
	return program
}

// probe wraps members and a handler's body in an agent.
func probe(members, body string) string {
	return fmt.Sprintf("agent Probe {\nmodel { provider: mock, name: \"echo\" }\n%s\non message(text: str) {\n%s\n}\n}", members, body)
}

// microDollar makes each token cost $0.000001, and each of output ten times that.
var microDollar = policy.Price{Rates: policy.Rates{Input: 1e6, Output: 1e7}}

// session drives a machine by hand, and saves and restores it at each pause if restores is set.
type session struct {
	*machine.Machine
	t        testing.TB
	program  *machine.Program
	restores bool
	slice    int64
	now      int64
	open     []effect.Effect
	issued   []effect.Effect
	canceled []int
	records  []effect.Record
	receipts []effect.Receipt
}

func start(t testing.TB, source string, files ...string) *session {
	t.Helper()
	program := compile(t, source, files...)
	pinned := effect.Pinned{}
	for _, agent := range program.Agents {
		pinned.Models = append(pinned.Models, slices.Repeat([]effect.ModelInfo{{Price: &microDollar}}, len(agent.Models)))
	}
	s, err := startPinned(t, program, pinned, machine.Start{Input: json.RawMessage(`"hello"`), Attended: true})
	must(t, err)
	return s
}

func startPinned(t testing.TB, program *ir.Program, pinned effect.Pinned, how machine.Start) (*session, error) {
	loaded, err := machine.Load(program, pinned)
	must(t, err)
	how.Version, how.ID, how.Session = machine.Version, "run-1", "default"
	m, err := machine.New(loaded, how)
	return &session{Machine: m, t: t, program: loaded, restores: true, slice: 1 << 24}, err
}

// run computes until the machine waits, and gives the effects that are open.
func (s *session) run() []effect.Effect {
	s.t.Helper()
	for more := true; more; {
		_, more = s.Run(s.now, s.slice)
		out := s.Drain()
		s.open, s.issued = append(s.open, out.Effects...), append(s.issued, out.Effects...)
		s.records, s.canceled = append(s.records, out.Records...), append(s.canceled, out.Cancels...)
		s.receipts = append(s.receipts, out.Receipts...)
		s.open = slices.DeleteFunc(s.open, func(e effect.Effect) bool {
			return e.IsWait() && slices.Contains(out.Cancels, e.Step)
		})
		if s.restores {
			saved, err := s.Save()
			must(s.t, err)
			s.Machine, err = machine.Restore(s.program, saved)
			must(s.t, err)
		}
	}
	return s.open
}

// answer resolves an open effect, and runs on.
func (s *session) answer(e effect.Effect, result effect.Result) []effect.Effect {
	s.t.Helper()
	if e.Timer != nil {
		s.now = max(s.now, e.Timer.Until)
	}
	s.open = slices.DeleteFunc(slices.Clone(s.open), func(other effect.Effect) bool { return other.Step == e.Step })
	s.Resolve(e.Step, result)
	return s.run()
}

// finish serves activities in order and then the earliest timer, until the run ends.
func (s *session) finish(world func(effect.Effect) effect.Result) *machine.Outcome {
	s.t.Helper()
	for s.run(); s.Outcome() == nil; {
		if len(s.open) == 0 {
			s.t.Fatalf("the run is stuck")
		}
		e := slices.MinFunc(s.open, func(a, b effect.Effect) int { return int(due(a) - due(b)) })
		if e.Timer != nil {
			s.answer(e, effect.Result{})
		} else {
			s.answer(e, world(e))
		}
	}
	return s.Outcome()
}

func due(e effect.Effect) int64 {
	if e.Timer != nil {
		return e.Timer.Until
	}
	return -1
}

// expect finishes the run and compares its reply, or "kind: message" if it fails.
func (s *session) expect(world func(effect.Effect) effect.Result, want string) {
	s.t.Helper()
	if got := describe(s.finish(world)); got != want {
		s.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func describe(o *machine.Outcome) string {
	switch o.Status {
	case machine.Completed:
		return o.Text
	case machine.Failed:
		return o.Kind + ": " + o.Text
	}
	return string(o.Status) + ": " + o.Text
}

func (s *session) named(name string) (effects []effect.Effect) {
	for _, e := range s.issued {
		if e.Name == name {
			effects = append(effects, e)
		}
	}
	return effects
}

func says(text string) effect.Result {
	return effect.Result{Reply: &effect.ModelReply{Text: text, Tokens: policy.Tokens{Input: 100, Output: 10}}}
}

// calls makes a reply from pairs of tool name and arguments.
func calls(pairs ...string) effect.Result {
	result := says("")
	for i := 0; i < len(pairs); i += 2 {
		result.Reply.Calls = append(result.Reply.Calls, effect.Call{ID: fmt.Sprint("c", i), Name: pairs[i], Args: pairs[i+1]})
	}
	return result
}

func gives(text string) effect.Result { return effect.Result{Value: json.RawMessage(text)} }

func decides(approve bool) effect.Result {
	return effect.Result{Answer: &effect.Answer{Approve: approve}}
}

// script answers model calls, tools and approvals in order, and then echoes; the session is empty.
func script(results ...effect.Result) func(effect.Effect) effect.Result {
	return func(e effect.Effect) effect.Result {
		switch {
		case e.Begin != nil || e.Context != nil || e.Commit != nil:
			return effect.Result{Session: &effect.Session{}}
		case len(results) > 0:
			next := results[0]
			results = results[1:]
			return next
		case e.Model != nil:
			return says(e.Model.Messages[len(e.Model.Messages)-1].Text)
		}
		return effect.Result{Error: &effect.Failure{Kind: "unscripted", Message: e.Summary}}
	}
}
