package workflows_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/runs/audit"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/payload"
	"github.com/orchard/orchard/internal/testkit/sqldump"
)

const saved = "../testdata/histories"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recordings lists what each release has recorded of the cases that match a pattern, such as forked/recorded-2.
func recordings(t *testing.T, cases string) []string {
	names, err := fs.Glob(os.DirFS(saved), cases+"/recorded*")
	if err != nil || len(names) == 0 {
		t.Fatalf("%s has no recording of %s: %v", saved, cases, err)
	}
	return names
}

func eachRecording(t *testing.T, cases string, test func(t *testing.T, name string)) {
	for _, name := range recordings(t, cases) {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func savedStore(t *testing.T, name string) *store.Store {
	home := t.TempDir()
	must(t, sqldump.Load(filepath.Join(saved, name, "store.sql"), filepath.Join(home, "store.db")))
	s, err := store.Open(t.Context(), "", home)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func savedExecutions(t *testing.T, name string) (executions []*history.Execution) {
	storage := payload.Storage(savedStore(t, name))
	paths, err := filepath.Glob(filepath.Join(saved, name, "*.json"))
	must(t, err)
	for _, file := range paths {
		data, err := os.ReadFile(file)
		must(t, err)
		e, err := history.Parse(data)
		must(t, err)
		must(t, e.Resolve(t.Context(), func() (converter.ExternalStorage, error) { return storage, nil }))
		executions = append(executions, e)
	}
	return executions
}

func TestSavedHistoriesReplay(t *testing.T) {
	eachRecording(t, "*", func(t *testing.T, name string) {
		report, err := audit.Run(history.ChainOf(savedExecutions(t, name)...))
		must(t, err)
		// Only a fork or a retry begins with a snapshot.
		fromSnapshot := path.Dir(name) == "forked" || path.Dir(name) == "retried"
		if !report.OK || report.Open || report.FromSnapshot != fromSnapshot || len(report.Decisions) == 0 {
			t.Errorf("the audit says %+v", report)
		}
	})
}

func TestSavedSnapshotsRestoreAndHoldEveryRoutine(t *testing.T) {
	var all strings.Builder
	for _, name := range recordings(t, "*") {
		for _, e := range savedExecutions(t, name)[1:] {
			var pinned effect.Pinned
			var carried struct{ Machine json.RawMessage }
			must(t, json.Unmarshal(e.Inputs()[history.Pinned].GetData(), &pinned))
			must(t, json.Unmarshal(e.Inputs()[history.Carried].GetData(), &carried))
			code, err := ir.Decode(pinned.IR)
			must(t, err)
			program, err := machine.Load(code, pinned)
			must(t, err)
			m, err := machine.Restore(program, carried.Machine)
			must(t, err)
			again, err := m.Save()
			must(t, err)
			all.Write(again)
		}
	}
	source, err := os.ReadFile("../internal/core/machine/snapshot.go")
	must(t, err)
	routines := regexp.MustCompile(`\{("\w+"), reflect\.TypeFor`).FindAllStringSubmatch(string(source), -1)
	if len(routines) == 0 {
		t.Fatal("the machine's list of routines has moved")
	}
	for _, routine := range routines {
		if !strings.Contains(all.String(), `{"name":`+routine[1]+`,"state":`) {
			t.Errorf("no saved snapshot holds the routine %s: add a run to %s", routine[1], saved)
		}
	}
}

func TestSavedStoreOpensWholeAndItsProgramRuns(t *testing.T) {
	eachRecording(t, "routines", testSavedStore)
}

func testSavedStore(t *testing.T, name string) {
	s, scope := savedStore(t, name), store.Scope{Memory: "Routines", Session: "default"}
	facts, err := s.Facts(t.Context(), scope)
	must(t, err)
	conversation, err := s.Conversation(t.Context(), scope, 10)
	must(t, err)
	state, err := s.State(t.Context(), scope)
	must(t, err)
	if !slices.Equal(facts, []store.Fact{{Key: "colour", Value: "green"}}) ||
		!slices.Equal(conversation, []store.Message{{Role: "user", Text: "go"}, {Role: "assistant", Text: "three"}}) ||
		len(state) != 1 || state[0].Name != "turns" {
		t.Errorf("the store has the facts %v, the conversation %v and the state %s", facts, conversation, state)
	}

	var pinned effect.Pinned
	must(t, json.Unmarshal(savedExecutions(t, name)[1].Inputs()[history.Pinned].GetData(), &pinned))
	must(t, s.Expect(pinned.Store))
	encoded, err := s.Program(t.Context(), pinned.Program)
	must(t, err)
	code, err := ir.Decode(encoded)
	must(t, err)
	program, err := machine.Load(code, pinned)
	must(t, err)

	// Old IR must also run on the newest machine, which a replay does not show.
	m, err := machine.New(program, machine.Start{Version: machine.Version, ID: "new", Session: "new", Skill: "sum", Input: json.RawMessage(`{}`)})
	must(t, err)
	for range 10 {
		m.Run(0, 1_000_000)
		for _, e := range m.Drain().Effects {
			if e.Timer == nil {
				m.Resolve(e.Step, effect.Result{Session: &effect.Session{}, Value: json.RawMessage(`{"result":3}`)})
			}
		}
	}
	if outcome := m.Outcome(); outcome == nil || string(outcome.Result) != `{"result":3}` {
		t.Errorf("the saved program ended in %+v", outcome)
	}
}
