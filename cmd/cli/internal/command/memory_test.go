package command

import (
	"errors"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

const keeper = `agent Keeper {
    model { provider: mock, name: "echo" }
    memory { store: "team" }
    on message(text: str) -> str { return text }
}
`

func wantMemory(t *testing.T, args string, wantCode int, wantOut, wantErr string) {
	t.Helper()
	code, stdout, stderr := orch(t, "memory "+args)
	if code != wantCode || stdout != wantOut || !strings.Contains(stderr, wantErr) {
		t.Errorf("memory %s = %d, %q, %q; want %d, %q, %q", args, code, stdout, stderr, wantCode, wantOut, wantErr)
	}
}

const emptyTeam = `{"memory":"team","session":"default","facts":{},"state":{},"conversation":[],"other_sessions":[`

func TestMemoryWhereNothingHasRun(t *testing.T) {
	inFolder(t, map[string]string{"k.orch": keeper})
	wantMemory(t, "k.orch --json", 0, emptyTeam+"]}\n", "")
	wantMemory(t, "k.orch --delete", 0, "", "holds nothing")
	wantMemory(t, "Keeper", 1, "", `is named "Keeper"`)
	wantMemory(t, "absent.orch", 2, "", "absent.orch")
	wantMemory(t, "k.orch --force", 2, "", "--delete")
	wantMemory(t, "k.orch --session=", 2, "", "empty")
}

func TestMemoryShowsAndDeletes(t *testing.T) {
	inFolder(t, map[string]string{"k.orch": keeper})
	t.Setenv("ORCH_HOME", "data")
	ctx := t.Context()
	s, err := store.Open(ctx, "", "data")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	_, encoded, _ := orch(t, "compile k.orch")
	_, _, deployErr := s.Deploy(ctx, "Keeper", []byte(encoded))
	count, encodeErr := value.List([]value.Value{value.Int(1), value.Float(2.5)}).MarshalJSON()
	turn := store.Turn{Key: "1", By: store.Attempt{Owner: store.Owner{Workflow: "run-1", FirstRun: "a"}, Step: 1}, Session: "default", Locked: []string{"team"}, Changes: map[string]store.Change{"team": {
		State:    []store.Variable{{Name: "seen", Value: count}},
		Messages: []store.Message{{Role: "user", Text: "two\nlines"}},
	}}}
	_, lockErr := s.Lock(ctx, turn.By, store.Place{Session: "default", Memories: turn.Locked})
	turn.By.Step++
	if err := errors.Join(deployErr, encodeErr, lockErr, s.Commit(ctx, turn),
		s.Remember(ctx, store.Scope{Memory: "team", Session: "default"}, "colour", "\x1b[31mred"),
		s.Remember(ctx, store.Scope{Memory: "team", Session: "night"}, "k", "v")); err != nil {
		t.Fatal(err)
	}

	for _, target := range []string{"k.orch", "Keeper", "team"} {
		wantMemory(t, target, 0, "Memory of team, session default\n\nFacts (1)\n  colour = \\u001b[31mred\n\nState (1)\n  seen = [1,2.5]\n\n"+
			"Conversation (1)\n  user: two\n    lines\n", "Other sessions: night")
	}
	wantMemory(t, "team --delete", 1, "", "orch cancel run-1")
	wantMemory(t, "team --json", 0, `{"memory":"team","session":"default","facts":{"colour":"\u001b[31mred"},"state":{"seen":[1,2.5]},`+
		`"conversation":[{"role":"user","text":"two\nlines"}],"other_sessions":["night"]}`+"\n", "")
	wantMemory(t, "team --delete --force", 0, "Deleted session default of team.\n", "")
	turn.By.Step++
	if !errors.Is(s.Commit(ctx, turn), store.ErrLockLost) {
		t.Error("the run that held the lock saved its state again")
	}
	wantMemory(t, "team --json", 0, emptyTeam+`"night"]}`+"\n", "")
	wantMemory(t, "team --session night --delete --json", 0, `{"memory":"team","session":"night","deleted":true}`+"\n", "")
}
