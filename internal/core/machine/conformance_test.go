package machine_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/store/storetest"
	"github.com/orchard/orchard/internal/testkit/conformance"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
)

type transcript struct {
	exit           int
	stdout, stderr string
	effects        []string
	records        []effect.Record
}

// TestConformance runs each case straight through, and again saved and restored after every few instructions.
func TestConformance(t *testing.T) {
	for _, c := range conformance.Cases(t, "run") {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			straight, restored := runCase(t, c, false), runCase(t, c, true)
			if !reflect.DeepEqual(straight, restored) {
				t.Fatalf("straight through: %+v\nrestored: %+v", straight, restored)
			}
			if straight.exit != c.Exit || straight.stdout != c.Stdout {
				t.Fatalf("got exit %d, %q, %s\nwant exit %d, %q", straight.exit, straight.stdout, straight.stderr, c.Exit, c.Stdout)
			}
			for _, want := range c.Errors {
				if !strings.Contains(straight.stderr, want) {
					t.Errorf("the error %q lacks %q", straight.stderr, want)
				}
			}
		})
	}
}

func runCase(t *testing.T, c conformance.Case, restores bool) transcript {
	dir := c.Dir(t)
	program, diagnostics := compiler.Compile(filepath.Join(dir, c.Args[1]), compiler.Options{Packs: catalog})
	if program == nil {
		return transcript{exit: 2, stderr: diagnostics[0].Message}
	}
	pinned, world := realWorld(t, program, dir)
	program, err := ir.Decode(pinned.IR)
	must(t, err)
	s, err := startPinned(t, program, pinned, startOf(t, program, c.Args[2:]))
	if err != nil {
		return transcript{exit: 1, stderr: err.Error()}
	}
	if s.restores = restores; restores && !strings.Contains(c.Name, "endless") {
		s.slice = 3
	}
	outcome := s.finish(world)
	result := transcript{stdout: outcome.Text + "\n", records: s.records}
	if outcome.Status != machine.Completed {
		result.exit, result.stdout, result.stderr = 1, "", outcome.Text
	}
	for _, e := range s.issued {
		result.effects = append(result.effects, fmt.Sprint(e.Step, e.Summary))
	}
	return result
}

func startOf(t *testing.T, program *ir.Program, args []string) (how machine.Start) {
	var err error
	if how.Attended = true; args[0] == "-t" {
		how.Input, err = json.Marshal(args[1])
		must(t, err)
		return how
	}
	how.Skill = args[1]
	params := program.Funcs[slices.IndexFunc(program.Funcs, func(f ir.Func) bool { return f.Name == how.Skill })].Params
	object := map[string]json.RawMessage{}
	for _, arg := range args[2:] {
		name, text, _ := strings.Cut(arg, "=")
		object[name], err = typejson.ParseArgument(program, params[slices.IndexFunc(params, func(p ir.Field) bool { return p.Name == name })].Type, text)
		must(t, err)
	}
	how.Input, err = json.Marshal(object)
	must(t, err)
	return how
}

// realWorld serves effects with the worker's own activities, on a store of their own.
func realWorld(t *testing.T, program *ir.Program, dir string) (pinned effect.Pinned, world func(effect.Effect) effect.Result) {
	tools, err := registry.New(packs.All()...)
	must(t, err)
	encoded, err := ir.Encode(program)
	must(t, err)
	store := storetest.New(t)
	hash, err := store.PutProgram(t.Context(), encoded)
	must(t, err)

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment()
	activities.Register(env, activities.Config{Store: store, Registry: tools, Workdir: dir, Dotenv: true})
	answer, err := env.ExecuteActivity(effect.PinActivity, effect.PinRequest{Program: hash})
	must(t, err)
	must(t, answer.Get(&pinned))
	return pinned, func(e effect.Effect) (result effect.Result) {
		run := effect.Run{Program: hash, Store: store.ID(), Session: "default", Key: fmt.Sprint("first-", e.Step)}
		answer, err := env.ExecuteActivity(e.Name, effect.Request{Effect: e, Run: run})
		must(t, err)
		must(t, answer.Get(&result))
		return result
	}
}
