package store

import (
	"errors"
	"testing"
)

func TestReleaseOnesStoreIsMigrated(t *testing.T) {
	ctx, home, scope := t.Context(), t.TempDir(), Scope{"Desk", "s"}
	all := migrations
	migrations = all[:1]
	t.Cleanup(func() { migrations = all })
	old := mustOpen(t, home,
		`INSERT INTO locks VALUES ('`+scope.id()+`', CAST('w' AS BLOB), CAST('old' AS BLOB))`,
		`INSERT INTO commits VALUES (CAST('old-2' AS BLOB), CAST('w' AS BLOB), 1)`,
		`INSERT INTO trigger_spend VALUES (CAST('Desk' AS BLOB), 4, -1, 0)`,
		`INSERT INTO trigger_reservations VALUES (CAST('Desk' AS BLOB), CAST('lost' AS BLOB), 3, 1), (CAST('Other' AS BLOB), CAST('lost' AS BLOB), 50, 1)`)
	migrations = all
	s := mustOpen(t, home)
	if spend, err := s.TriggerSpend(ctx, "Desk"); err != nil || spend.Spent != 7 || s.ID() != old.ID() {
		t.Fatalf("spend = %+v, %v, in store %s", spend, err, s.ID())
	}
	_, err := s.Lock(ctx, Attempt{Owner: Owner{"x", "new"}, Execution: "new", Step: 1}, Place{Session: "s", Memories: []string{"Desk"}, Began: 1})
	if !errors.As(err, new(*HeldError)) {
		t.Errorf("the old lock was not kept: %v", err)
	}

	holder := Owner{"w", "old"}
	if committed, err := s.Seal(ctx, Ending{Owner: holder, Execution: "old", CommitKey: "old-2"}); err != nil || !committed {
		t.Errorf("the old commit was not seen: %v", err)
	}
	for i, key := range []string{"old-2", "old-3"} {
		err := s.Commit(ctx, Turn{
			By: Attempt{Owner: holder, Execution: "old", Step: 2 + i}, Key: key, Session: "s", Locked: []string{"Desk"},
			Changes: map[string]Change{"Desk": {Messages: []Message{{"user", key}}}},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if said, err := s.Conversation(ctx, scope, 10); err != nil || len(said) != 1 || said[0].Text != "old-3" {
		t.Errorf("conversation = %v, %v; want only the turn that was not stored yet", said, err)
	}
}
