package storetest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/store"
)

// Runs is a store.Runs on which everything is open until a test ends it.
type Runs struct {
	// Meanwhile, if set, happens once, between a question and the arrival of its answer.
	Meanwhile func()

	ended sync.Map
	mu    sync.Mutex
	woken []string
}

// End closes the run, or the execution, that has this ID.
func (s *Runs) End(id string) { s.ended.Store(id, true) }

// Woken gives the runs that were woken since it was last called.
func (s *Runs) Woken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	woken := strings.Join(s.woken, " ")
	s.woken = nil
	return woken
}

// Server gives the server's ID.
func (s *Runs) Server() string { return "test" }

// IsOpen knows a run by its first run ID.
func (s *Runs) IsOpen(_ context.Context, run store.Owner) (bool, error) {
	return s.answer(run.FirstRun), nil
}

// IsRunning knows an execution by its ID.
func (s *Runs) IsRunning(_ context.Context, _, execution string) (bool, error) {
	return s.answer(execution), nil
}

// Wake notes the run for Woken.
func (s *Runs) Wake(_ context.Context, run store.Owner) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.woken = append(s.woken, run.FirstRun)
	return nil
}

func (s *Runs) answer(id string) bool {
	_, ended := s.ended.Load(id)
	if meanwhile := s.Meanwhile; meanwhile != nil {
		s.Meanwhile = nil
		meanwhile()
	}
	return !ended
}

// desk is one session, and the server of its runs.
type desk struct {
	*testing.T
	*store.Store
	server *Runs
}

var deskScope = store.Scope{Memory: "Desk", Session: "s"}

func newDesk(t *testing.T, open Opener) desk { return desk{t, open.must(t), &Runs{}} }

// step is of the run "a" for the executions "a" and "a.2".
func (d desk) step(execution string, step int) store.Attempt {
	run, _, _ := strings.Cut(execution, ".")
	return store.Attempt{Owner: store.Owner{Workflow: run, FirstRun: run}, Execution: execution, Step: step, Runs: d.server}
}

func (d desk) place(began int64, memories ...string) store.Place {
	if memories == nil {
		memories = []string{"Desk"}
	}
	return store.Place{Server: d.server.Server(), Session: "s", Memories: memories, Began: began}
}

func (d desk) takes(by store.Attempt, place store.Place) (version int64) {
	d.Helper()
	version, err := d.Lock(d.Context(), by, place)
	ok(d.T, err)
	return version
}

func (d desk) waits(by store.Attempt, place store.Place, behind string) {
	d.Helper()
	_, err := d.Lock(d.Context(), by, place)
	if held, _ := errors.AsType[*store.HeldError](err); held == nil || held.By.Workflow != behind {
		d.Fatalf("%s got %v, want to wait behind %s", by.Workflow, err, behind)
	}
}

func (d desk) leaves(by store.Attempt, memories ...string) {
	d.Helper()
	ok(d.T, d.Leave(d.Context(), by, "s", d.place(0, memories...).Memories))
}

func (d desk) sweepWakes(want string) {
	d.Helper()
	err := d.Sweep(d.Context(), d.server, time.Now())
	expect(d.T, want)(d.server.Woken(), err)
}

func (d desk) isBehind(run, want string) {
	d.Helper()
	ahead, _, err := d.Ahead(d.Context(), run)
	expect(d.T, want)(ahead, err)
}

func line(t *testing.T, open Opener) {
	d := newDesk(t, open)
	d.takes(d.step("a", 1), d.place(1))
	d.takes(d.step("a", 1), d.place(1))
	for _, began := range []int64{5, 3, 4, 2} {
		d.waits(d.step(strconv.FormatInt(began, 10), 1), d.place(began), "a")
	}
	d.sweepWakes("")
	d.isBehind("5", "a")

	d.leaves(d.step("a", 2))
	ok(t, d.Advance(t.Context(), d.server, time.Now(), "s", []string{"Desk"}))
	expect(t, "2")(d.server.Woken(), nil)
	d.sweepWakes("") // a run that nobody serves is not woken again and again
	d.isBehind("2", "")
	d.isBehind("5", "2")
	d.waits(d.step("5", 3), d.place(5), "2")
	d.takes(d.step("2", 3), d.place(2))

	d.server.End("2")
	d.server.End("3")
	d.sweepWakes("4")
	d.leaves(d.step("4", 3))
	d.sweepWakes("5")
}

func lineOfSeveralMemories(t *testing.T, open Opener) {
	d := newDesk(t, open)
	d.takes(d.step("a", 1), d.place(1, "B"))
	d.waits(d.step("both", 1), d.place(2, "A", "B"), "a")
	d.waits(d.step("c", 1), d.place(3, "A"), "both")
	d.takes(d.step("other", 1), store.Place{Session: "other", Memories: []string{"A", "B"}})
	d.sweepWakes("")
	d.leaves(d.step("a", 2), "B")
	d.sweepWakes("both")
	d.takes(d.step("both", 3), d.place(2, "A", "B"))
}

func lineWithPollers(t *testing.T, open Opener) {
	d := newDesk(t, open)
	d.takes(d.step("a", 1), d.place(0))
	d.waits(d.step("new", 1), d.place(9), "a")
	d.waits(d.step("old1", 1), d.place(0), "a")
	d.waits(d.step("old2", 1), d.place(0), "a")
	d.server.End("a")
	d.sweepWakes("")
	d.takes(d.step("old2", 3), d.place(0))
	d.leaves(d.step("old2", 4))
	d.waits(d.step("new", 3), d.place(9), "old1")
	d.server.End("old1")
	d.sweepWakes("new")
}

func keptPlaces(t *testing.T, open Opener) {
	d := newDesk(t, open)
	keep := func(run string, began int64, patience time.Duration) {
		ok(t, d.KeepPlace(t.Context(), d.step(run, 0).Owner, d.place(began), time.Now().Add(patience)))
	}
	keep("late", 1, time.Hour)
	keep("never", 2, -time.Second)
	d.waits(d.step("c", 1), d.place(3), "late")
	d.sweepWakes("")
	d.takes(d.step("late", 1), d.place(1))
	d.leaves(d.step("late", 2))
	d.sweepWakes("c")
	keep("late", 1, time.Hour)
	keep("never", 2, time.Hour)
	d.takes(d.step("c", 3), d.place(3))
	d.waits(d.step("never", 1), d.place(2), "c")
}

func lineOfAnotherServer(t *testing.T, open Opener) {
	d := newDesk(t, open)
	elsewhere := d.place(1)
	elsewhere.Server = "another"
	d.takes(d.step("a", 1), elsewhere)
	d.waits(d.step("b", 1), elsewhere, "a")
	d.server.End("a")
	d.server.End("b")
	d.sweepWakes("")
	d.isBehind("b", "a")
}

func concurrentTurns(t *testing.T, open Opener) {
	const turns = 12
	d := newDesk(t, open)
	together(t, open, turns, func(i int, s *store.Store) error {
		run := strconv.Itoa(i)
		version, err := s.Lock(t.Context(), d.step(run, 1), d.place(int64(i)))
		for errors.As(err, new(*store.HeldError)) {
			time.Sleep(20 * time.Millisecond)
			version, err = s.Lock(t.Context(), d.step(run, 1), d.place(int64(i)))
		}
		state, readErr := s.State(t.Context(), deskScope)
		tally := "|"
		if state != nil {
			tally += string(state[0].Value)
		}
		return errors.Join(err, readErr, s.Commit(t.Context(), lastTurn(d.step(run, 2), &version, tally)))
	})
	d.holds(strings.Repeat("|", turns))
}
