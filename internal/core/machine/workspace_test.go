package machine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/value"
)

// files answers each call that saves with a tree that names its step.
func files(e effect.Effect) effect.Result {
	if e.Tool == nil {
		return script()(e)
	}
	result := gives(`{"exit_code": 0, "stdout": ""}`)
	if e.Tool.Workspace.Saves {
		result.Tree = fmt.Sprint("tree", e.Step)
	}
	return result
}

func TestWritesTakeTurnsAndEachBeginsFromTheLastTree(t *testing.T) {
	s := start(t, probe("use workspace", `parallel { a: write_file("a", "1"), b: read_file("b"), c: read_file("c"), d: append_file("d", "2") }; 0`))
	tree, mostAtOnce := "", 0
	s.expect(func(e effect.Effect) effect.Result {
		saves := slices.ContainsFunc(s.open, func(e effect.Effect) bool { return e.Tool.Workspace.Saves })
		if e.Tool.Workspace.Tree != tree || (saves && len(s.open) > 1) {
			t.Fatalf("after %q it has open %+v", tree, s.open)
		}
		mostAtOnce = max(mostAtOnce, len(s.open))
		result := files(e)
		if result.Tree != "" {
			tree = result.Tree
		}
		return result
	}, "0")
	if len(s.named("workspace.open")) != 1 || len(s.issued) != 5 || mostAtOnce != 2 || s.Progress().Tree != tree {
		t.Errorf("with at most %d at once, it issued %+v", mostAtOnce, s.issued)
	}
}

func TestOnlyAConfinedCommandWithoutNetworkMayBeRepeated(t *testing.T) {
	for _, c := range []struct {
		options                string
		unconfined, neverAgain bool
	}{{"", false, false}, {"{ network: true }", false, true}, {"", true, true}} {
		program := compile(t, probe("use workspace "+c.options+"\nuse shell\npolicy { allow_shell: always, i_understand_injection_risk: true }", `run_command("make")`))
		pinned := effect.Pinned{Models: [][]effect.ModelInfo{{{Price: &microDollar}}}, Unconfined: c.unconfined}
		s, err := startPinned(t, program, pinned, machine.Start{Input: json.RawMessage(`""`), Attended: true})
		must(t, err)
		if call := s.reach("run_command", files).Tool; call.NeverAgain != c.neverAgain || call.Workspace.Confined == c.unconfined {
			t.Errorf("%+v: the call is %+v", c, call)
		}
	}
}

func TestACallThatTimesOutIsRolledBack(t *testing.T) {
	s := start(t, probe("use workspace\n@timeout(1s) tool slow() { write_file(\"a\", \"1\") }", `try { slow() } catch e { }; read_file("a")`))
	deadline, opening := s.run()[0], s.open[1]
	write := s.answer(opening, effect.Result{Tree: "first"})[1]
	s.answer(deadline, effect.Result{})
	if read := s.answer(write, effect.Result{Tree: "half done"})[0]; read.Tool.Workspace.Tree != "first" {
		t.Errorf("the next call begins from %+v", read.Tool.Workspace)
	}
}

func TestASessionKeepsItsTreeBetweenTurns(t *testing.T) {
	s := start(t, probe("use workspace { scope: session }", `write_file("a", "1"); 0`))
	stored := effect.Variable{Memory: "Probe", Name: ir.WorkspaceState, Value: value.Str("earlier")}
	write := s.answer(s.run()[0], effect.Result{Session: &effect.Session{State: []effect.Variable{stored}}})[0]
	s.expect(files, "0")
	state := s.named("session.commit")[0].Commit.State
	if write.Tool.Workspace.Tree != "earlier" || len(state) != 1 || state[0].Value.Str() != fmt.Sprint("tree", write.Step) {
		t.Errorf("it began from %+v, and committed %+v", write.Tool.Workspace, state)
	}
}
