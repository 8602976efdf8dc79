package activities

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

var recallAll = effect.Effect{Context: &effect.Context{}}

func TestTurnsTakeTurns(t *testing.T) {
	h, open := newHarness(t, desk()), map[string]bool{"run-a": true}
	h.cfg.IsOpen = func(_ context.Context, _, firstRun string) (bool, error) { return open[firstRun], nil }
	as := func(key string, e effect.Effect) effect.Result {
		h.run.Key = key
		return h.do(e)
	}
	owed, err := value.ParseMoney("$1.50")
	must(t, err)
	begin := effect.Effect{Begin: &effect.Begin{Memories: []string{"Desk"}}}
	commit := effect.Effect{Commit: &effect.Commit{
		State:     []effect.Variable{{Memory: "Desk", Name: "owed", Value: owed}},
		Exchanges: []effect.Exchange{{Memory: "Desk", Goal: "a\x00b", Answer: token}},
		Locked:    []string{"Desk"},
	}}

	if s := as("run-a-1", begin).Session; s.LockedBy != "" || s.State != nil {
		t.Fatalf("the first turn got %+v", s)
	}
	for range 2 {
		if failure := as("run-a-7", commit).Error; failure != nil {
			t.Fatal(failure)
		}
	}
	if s := as("run-b-1", begin).Session; s.LockedBy == "" || s.State != nil {
		t.Errorf("behind an open run: %+v", s)
	}
	open["run-a"] = false
	if s := as("run-b-2", begin).Session; s.LockedBy != "" || len(s.State) != 1 || s.State[0].Value.String() != "$1.50" {
		t.Errorf("behind a closed run: %+v", s)
	}
	wantFailure(t, as("run-a-9", commit).Error, "concurrency", "no longer holds")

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
