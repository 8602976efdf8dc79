package activities

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/storetest"
)

var recallAll = effect.Effect{Context: &effect.Context{}}

// otherRuns is a server that lists the given runs as earlier ones, and may then fail.
type otherRuns struct {
	storetest.Runs
	earlier []Started
	failure error
}

func (r *otherRuns) StartedBefore(context.Context, string, int64) ([]Started, error) {
	return r.earlier, r.failure
}

func (h *harness) as(run string, step int, e effect.Effect) effect.Result {
	h.Helper()
	h.run.Key, e.Step = fmt.Sprint(run, "-", step), step
	return h.do(e)
}

func TestOnlyEarlierRunsThatShareStateAreWaitedFor(t *testing.T) {
	h, server := newHarness(t, desk()), &otherRuns{failure: errors.New("the list is cut short")}
	h.cfg.Runs = server
	encoded, err := ir.Encode(&ir.Program{Version: ir.Version, Files: []string{"desk.orch"}, Agents: []ir.Agent{desk()}, States: make([]ir.State, 1)})
	must(t, err)
	stateful, err := h.cfg.Store.PutProgram(t.Context(), encoded)
	must(t, err)
	server.earlier = []Started{
		{Owner: store.Owner{Workflow: "undeployed", FirstRun: "1"}, Began: 1, Pin: effect.PinRequest{Agent: "Nobody"}},
		{Owner: store.Owner{Workflow: "stateless", FirstRun: "2"}, Began: 2, Pin: effect.PinRequest{Program: h.run.Program}},
		{Owner: store.Owner{Workflow: "late", FirstRun: "3"}, Began: 3, Pin: effect.PinRequest{Program: stateful}},
	}
	begin := func(began int64) effect.Effect {
		return effect.Effect{Begin: &effect.Begin{Memories: []string{"Desk"}, Began: began}}
	}
	if got := h.as("run-a", 1, begin(4)).Session.LockedBy; got != "late" {
		t.Errorf("it waits behind %q", got)
	}
	server.End("3")
	if got := h.as("run-a", 3, begin(4)).Session.LockedBy; got != "" {
		t.Errorf("it waits behind %q, which has ended", got)
	}
	h.as("run-b", 1, begin(5))
	h.as("run-a", 4, effect.Effect{Commit: &effect.Commit{Locked: []string{"Desk"}, Abandon: true}})
	if got := server.Woken(); got != "run-b" {
		t.Errorf("it woke %q", got)
	}
}

func TestALateAttemptLeavesALaterFact(t *testing.T) {
	h := newHarness(t, desk())
	for _, step := range []int{2, 3, 2} {
		h.as("run-a", step, effect.Effect{Tool: &effect.ToolCall{Pack: "memory", Tool: "remember", Args: fmt.Appendf(nil, `{"key":"k","value":%d}`, step)}})
	}
	if got := h.do(recallAll).Context.Facts; !reflect.DeepEqual(got, []effect.Fact{{Key: "k", Value: "3"}}) {
		t.Errorf("facts = %+v", got)
	}
}

func TestTurnsTakeTurns(t *testing.T) {
	h, server := newHarness(t, desk()), &otherRuns{}
	h.cfg.Runs = server
	owed, err := value.ParseMoney("$1.50")
	must(t, err)
	begin := effect.Effect{Begin: &effect.Begin{Memories: []string{"Desk"}}}
	commit := effect.Effect{Commit: &effect.Commit{
		State:     []effect.Variable{{Memory: "Desk", Name: "owed", Value: owed}},
		Exchanges: []effect.Exchange{{Memory: "Desk", Goal: "a\x00b", Answer: token}},
		Locked:    []string{"Desk"},
	}}

	if s := h.as("run-a", 1, begin).Session; s.LockedBy != "" || s.State != nil {
		t.Fatalf("the first turn got %+v", s)
	}
	for range 2 {
		if failure := h.as("run-a", 7, commit).Error; failure != nil {
			t.Fatal(failure)
		}
	}
	if s := h.as("run-b", 1, begin).Session; s.LockedBy == "" || s.State != nil {
		t.Errorf("behind an open run: %+v", s)
	}
	server.End("run-a")
	if s := h.as("run-b", 2, begin).Session; s.LockedBy != "" || len(s.State) != 1 || s.State[0].Value.String() != "$1.50" {
		t.Errorf("behind a closed run: %+v", s)
	}
	wantFailure(t, h.as("run-a", 9, commit).Error, "concurrency", "no longer holds")

	want := []effect.Message{{Role: effect.User, Text: "a\x00b"}, {Role: effect.Assistant, Text: "«T_TOKEN»"}}
	if got := h.do(recallAll).Context.Conversation; !reflect.DeepEqual(got, want) {
		t.Errorf("conversation = %+v", got)
	}
	h.run.Session = "other"
	if got := h.do(recallAll).Context.Conversation; got != nil {
		t.Errorf("another session sees %+v", got)
	}
}

func TestSecretIsRememberedSealed(t *testing.T) {
	h := newHarness(t, desk())
	h.do(effect.Effect{Tool: &effect.ToolCall{
		Pack: "memory", Tool: "remember", Args: []byte(`{"key":"k","value":"«T_TOKEN»"}`),
		Sealed: value.Map(value.Entry{Key: "key", Value: value.Str("k")}, value.Entry{Key: "value", Value: value.Env("T_TOKEN")}),
	}})
	h.run.Revealed = []string{"T_TOKEN"} // so that what is stored shows as it is
	if got := h.do(recallAll).Context.Facts; !reflect.DeepEqual(got, []effect.Fact{{Key: "k", Value: "«T_TOKEN»"}}) {
		t.Errorf("facts = %+v", got)
	}
}

func TestHugeMemoryIsBounded(t *testing.T) {
	agent := desk()
	agent.Memory.Window = 39
	h, huge := newHarness(t, agent), strings.Repeat("é", 100_000)
	scope, commit := (&job{Request: effect.Request{Run: h.run}}).scope("Desk"), new(effect.Commit)
	for i := range 20 {
		must(t, h.cfg.Store.Remember(t.Context(), scope, fmt.Sprint("k", i), huge))
		commit.Exchanges = append(commit.Exchanges, effect.Exchange{Memory: "Desk", Goal: huge, Answer: fmt.Sprint(i)})
	}
	h.do(effect.Effect{Commit: commit})
	got := h.do(recallAll).Context
	if len(got.Facts) != 8 || !strings.HasPrefix(got.Facts[7].Value, "13 more facts") {
		t.Errorf("%d facts", len(got.Facts))
	}
	if c := got.Conversation; len(c) != 6 || c[0].Role != effect.User || c[5].Text != "19" {
		t.Errorf("%d messages", len(c))
	}
}
