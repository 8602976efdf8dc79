package storetest

import (
	"errors"
	"fmt"
	"testing"

	"github.com/orchard/orchard/internal/store"
)

// lastTurn sets the one state variable, and says the same in the conversation.
func lastTurn(by store.Attempt, version *int64, text string) store.Turn {
	return store.Turn{
		By: by, Key: fmt.Sprint(by.FirstRun, "-", by.Step), Session: "s", Locked: []string{"Desk"}, Version: version, Release: true,
		Changes: map[string]store.Change{"Desk": {
			State: []store.Variable{{Name: "v", Value: []byte(text)}}, Messages: []store.Message{{Role: "user", Text: text}},
		}},
	}
}

func (d desk) commit(by store.Attempt, version int64, text string) error {
	return d.Commit(d.Context(), lastTurn(by, &version, text))
}

func (d desk) holds(text string) {
	d.Helper()
	expect(d.T, []store.Variable{{Name: "v", Value: []byte(text)}})(d.State(d.Context(), deskScope))
}

func (d desk) changedBy(run string, err error) {
	d.Helper()
	if changed, _ := errors.AsType[*store.ChangedError](err); changed == nil || changed.By.Workflow != run {
		d.Fatalf("error = %v, want a change by %s", err, run)
	}
}

func commit(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	change := store.Change{
		State:    []store.Variable{{Name: "seen", Value: []byte(awkward)}},
		Messages: []store.Message{{Role: "user", Text: ""}, {Role: "assistant", Text: awkward}, {Role: "user", Text: "last"}},
	}
	turn := lastTurn(d.step("a", 9), nil, "")
	turn.Changes["Desk"] = change
	is(t, d.Commit(ctx, turn), store.ErrLockLost)
	expect(t, []store.Variable(nil))(d.State(ctx, deskScope))

	d.takes(d.step("a", 1), d.place(1))
	ok(t, d.Commit(ctx, turn))
	d.takes(d.step("b", 1), d.place(2))
	ok(t, d.Commit(ctx, turn))
	expect(t, change.State)(d.State(ctx, deskScope))
	expect(t, change.Messages)(d.Conversation(ctx, deskScope, 10))
	expect(t, change.Messages[1:])(d.Conversation(ctx, deskScope, 2))
	expect(t, []store.Message(nil))(d.Conversation(ctx, store.Scope{Memory: "Desk", Session: "other"}, 10))
}

func commitAfterReset(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	read := d.takes(d.step("a", 1), d.place(1))
	for i, text := range []string{"first", "second", "first"} {
		ok(t, d.commit(d.step(fmt.Sprint("a.", i), 5), read, text))
		d.holds(text)
	}
	expect(t, []store.Message{{Role: "user", Text: "first"}, {Role: "user", Text: "second"}})(d.Conversation(ctx, deskScope, 10))
	ok(t, d.CheckUnchanged(ctx, d.step("a", 0).Owner, "s", []string{"Desk"}, read))

	later := d.takes(d.step("b", 1), d.place(2))
	if err := d.commit(d.step("a.3", 5), read, "lost"); !errors.As(err, new(*store.HeldError)) {
		t.Fatalf("a commit under another's lock gave %v", err)
	}
	ok(t, d.commit(d.step("b", 2), later, "b's"))
	d.changedBy("b", d.commit(d.step("a.3", 5), read, "lost"))
	d.holds("b's")

	// The run's own later changes do not hide the other's.
	again := d.takes(d.step("a.4", 1), d.place(1))
	ok(t, d.commit(d.step("a.4", 5), again, "third"))
	ok(t, d.commit(d.step("a.5", 5), again, "fourth"))
	d.changedBy("b", d.CheckUnchanged(ctx, d.step("a", 0).Owner, "s", []string{"Desk"}, read))
}

func staleTurns(t *testing.T, open Opener) {
	d := newDesk(t, open)
	read := d.takes(d.step("a", 1), d.place(1))
	ok(t, d.commit(d.step("a", 5), read, "kept"))
	is(t, d.commit(d.step("a", 3), read, "an earlier step"), store.ErrStale)
	_, err := d.Lock(t.Context(), d.step("a", 1), d.place(1))
	is(t, err, store.ErrStale)

	read = d.takes(d.step("b", 1), d.place(2))
	d.server.End("b")
	d.takes(d.step("b.2", 1), d.place(2))
	is(t, d.commit(d.step("b", 5), read, "from before the reset"), store.ErrStale)
	d.leaves(d.step("b", 6))
	d.waits(d.step("c", 1), d.place(3), "b")

	// The run is reset while a sweep that has seen it closed is paused.
	d.server.Meanwhile = func() { d.takes(d.step("b.3", 1), d.place(2)) }
	d.sweepWakes("")
	d.server.End("b.3")
	d.sweepWakes("c")
	is(t, d.commit(d.step("b.3", 5), read, "after its end"), store.ErrStale)
	d.holds("kept")
}

func seals(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	read := d.takes(d.step("a", 1), d.place(1))
	onStart := lastTurn(d.step("a", 2), &read, "on start")
	onStart.Release = false
	ok(t, d.Commit(ctx, onStart))
	expect(t, false)(d.Seal(ctx, store.Ending{Owner: onStart.By.Owner, Execution: "a", CommitKey: onStart.Key}))
	is(t, d.commit(d.step("a", 5), read, "too late"), store.ErrStale)

	read = d.takes(d.step("b", 1), d.place(2))
	ok(t, d.commit(d.step("b", 5), read, "in time"))
	b := d.step("b", 0).Owner
	expect(t, true)(d.Seal(ctx, store.Ending{Owner: b, Execution: "b"}))
	expect(t, true)(d.Seal(ctx, store.Ending{Owner: b, Execution: "b.rolled", Previous: "b"}))
	expect(t, false)(d.Seal(ctx, store.Ending{Owner: b, Execution: "b.reset"}))
	d.holds("in time")
}

func forcedDeletion(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	read := d.takes(d.step("a", 1), d.place(1))
	d.waits(d.step("b", 1), d.place(2), "a")
	if err := d.DeleteMemory(ctx, deskScope, false); !errors.As(err, new(*store.HeldError)) {
		t.Fatalf("a deletion under a run's lock gave %v", err)
	}
	ok(t, d.DeleteMemory(ctx, deskScope, true))
	d.changedBy("orch-memory-delete", d.commit(d.step("a", 5), read, "the old state"))
	d.sweepWakes("b")
}

func staleFacts(t *testing.T, open Opener) {
	d, ctx := newDesk(t, open), t.Context()
	set := func(execution string, step int, value *string) (bool, error) {
		return d.SetFact(ctx, d.step(execution, step), deskScope, "k", value)
	}
	leaves := func(execution string, step int, value, want string) {
		t.Helper()
		if _, err := set(execution, step, &value); !errors.Is(err, store.ErrStale) {
			ok(t, err)
		}
		expect(t, []store.Fact{{Key: "k", Value: want}})(d.Facts(ctx, deskScope))
	}
	leaves("a", 2, "one", "one")
	for range 2 {
		expect(t, true)(set("a", 3, nil))
	}
	leaves("a", 5, "two", "two")
	expect(t, false)(set("a", 3, nil))
	leaves("a", 4, "an earlier step", "two")
	leaves("b", 1, "another run's", "another run's")
	leaves("a", 5, "two", "another run's")

	d.server.End("a")
	leaves("a.2", 2, "after a reset", "after a reset")
	leaves("a", 9, "from before the reset", "after a reset")

	// The worker is paused just after it has heard that its execution is running.
	d.server.Meanwhile = func() {
		d.server.End("b")
		leaves("c", 1, "meanwhile", "meanwhile")
	}
	leaves("b", 2, "paused", "meanwhile")
}
