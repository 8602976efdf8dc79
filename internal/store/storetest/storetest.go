// Package storetest is the suite that the store must pass on every database.
package storetest

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/orchard/orchard/internal/store"
)

// Opener opens one more connection to the same database.
type Opener func() (*store.Store, error)

// awkward is text that a database may mangle or refuse.
var awkward = "a\x00b\xff'\"%_ 日本語" + strings.Repeat("long", 4000)

// Run runs each test on an empty database from create.
func Run(t *testing.T, create func(*testing.T) Opener) {
	for name, test := range map[string]func(*testing.T, Opener){
		"FirstOpen": firstOpen, "Blobs": blobs, "Deployments": deployments, "Facts": facts,
		"Partials": partials, "ChatAnswers": chatAnswers, "Pages": pages, "Vectors": vectors, "Garbage": garbage,
		"TriggerSpend": triggerSpend, "ConcurrentReservations": concurrentReservations,
		"Tokens": tokens, "TenantRuns": tenantRuns,
		"Budgets": budgets, "BudgetWindows": budgetWindows, "Ledger": ledger, "AbandonedReservations": abandonedReservations,
		"Copies": copies, "Commit": commit, "ConcurrentTurns": concurrentTurns,
		"Line": line, "LineOfSeveralMemories": lineOfSeveralMemories, "LineWithPollers": lineWithPollers,
		"LineOfAnotherServer": lineOfAnotherServer, "KeptPlaces": keptPlaces, "ForcedDeletion": forcedDeletion,
		"CommitAfterReset": commitAfterReset, "StaleTurns": staleTurns, "StaleFacts": staleFacts, "Seals": seals,
		"Erasure": erasure, "Bars": bars, "SweptTrees": sweptTrees,
	} {
		t.Run(name, func(t *testing.T) { test(t, create(t)) })
	}
}

func (open Opener) must(t *testing.T) *store.Store {
	t.Helper()
	s, err := open()
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}

// expect gives a check for the results of a call.
func expect[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		ok(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

// together runs work n times at once, each on a connection of its own.
func together(t *testing.T, open Opener, n int, work func(i int, s *store.Store) error) {
	t.Helper()
	failures := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			s, err := open()
			if err == nil {
				err = errors.Join(work(i, s), s.Close())
			}
			failures[i] = err
		})
	}
	group.Wait()
	ok(t, errors.Join(failures...))
}

func firstOpen(t *testing.T, open Opener) {
	ids := make([]string, 8)
	together(t, open, len(ids), func(i int, s *store.Store) error {
		ids[i] = s.ID()
		_, _, err := s.DeployIfNew(t.Context(), "Desk", []byte("v1"))
		return err
	})
	s := open.must(t)
	for _, id := range ids {
		ok(t, s.Expect(id))
	}
	if s.Expect("") == nil {
		t.Error("the store has no ID")
	}
	versions, err := s.Deployments(t.Context())
	expect(t, 1)(len(versions), err)
}

func blobs(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	const emptySHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	_, err := s.Blob(ctx, emptySHA256)
	is(t, err, store.ErrNotFound)
	_, err = s.Program(ctx, awkward)
	is(t, err, store.ErrNotFound)

	expect(t, emptySHA256)(s.PutBlob(ctx, store.Blob{}))
	empty, err := s.Blob(ctx, emptySHA256)
	expect(t, 0)(len(empty), err)
	hash, err := s.PutBlob(ctx, store.Blob{Data: []byte(awkward), Run: "one"})
	ok(t, err)
	expect(t, hash)(s.PutBlob(ctx, store.Blob{Data: []byte(awkward), Run: "two"}))
	expect(t, []byte(awkward))(open.must(t).Blob(ctx, hash))
}

func deployments(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	leaves := func(version int, changed bool) func(store.Deployment, bool, error) {
		return func(d store.Deployment, did bool, err error) {
			t.Helper()
			expect(t, version)(d.Version, err)
			expect(t, changed)(did, nil)
			expect(t, d)(s.Current(ctx, d.Agent))
		}
	}
	_, err := s.Current(ctx, "Desk")
	is(t, err, store.ErrNotFound)
	_, err = s.Rollback(ctx, "Desk")
	is(t, err, store.ErrNotFound)

	leaves(1, true)(s.Deploy(ctx, "Desk", []byte("a")))
	leaves(1, false)(s.Deploy(ctx, "Desk", []byte("a")))
	if _, err := s.Rollback(ctx, "Desk"); err == nil {
		t.Error("rolled back past the first version")
	}
	leaves(2, true)(s.DeployIfNew(ctx, "Desk", []byte("b")))
	leaves(2, false)(s.DeployIfNew(ctx, "Desk", []byte("a")))
	previous, err := s.Rollback(ctx, "Desk")
	ok(t, err)
	expect(t, []byte("a"))(s.Program(ctx, previous.Program))
	leaves(1, false)(s.DeployIfNew(ctx, "Desk", []byte("b")))
	leaves(3, true)(s.Deploy(ctx, "Desk", []byte("b")))
	leaves(1, true)(s.Deploy(ctx, "Clerk", []byte("b")))

	agents, err := s.Agents(ctx)
	expect(t, 2)(len(agents), err)
	expect(t, "Clerk Desk")(agents[0].Agent+" "+agents[1].Agent, nil)
	versions, err := s.Deployments(ctx)
	var current []bool
	for _, d := range versions {
		current = append(current, d.Current)
	}
	expect(t, []bool{true, false, false, true})(current, err)
}

func facts(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	mine, lookalike := store.Scope{Memory: "Desk", Session: awkward}, store.Scope{Memory: "Deska", Session: awkward[1:]}
	for _, f := range [][2]string{{"b", "old"}, {awkward, awkward}, {"B", ""}, {"b", "007"}, {"", "nameless"}} {
		ok(t, s.Remember(ctx, mine, f[0], f[1]))
	}
	expect(t, true)(s.SetFact(ctx, store.Attempt{}, mine, "", nil))
	expect(t, false)(s.SetFact(ctx, store.Attempt{}, lookalike, "b", nil))
	expect(t, []store.Fact{{Key: "B"}, {Key: awkward, Value: awkward}, {Key: "b", Value: "007"}})(s.Facts(ctx, mine))
	expect(t, []store.Fact(nil))(s.Facts(ctx, lookalike))
	expect(t, []string{awkward})(s.Sessions(ctx, "Desk"))
	ok(t, s.DeleteMemory(ctx, mine, false))
	expect(t, []store.Fact(nil))(s.Facts(ctx, mine))
	expect(t, []string(nil))(s.Sessions(ctx, "Desk"))
}

func copies(t *testing.T, open Opener) {
	s, ctx, from, to := open.must(t), t.Context(), store.Scope{Memory: "Desk", Session: "a"}, store.Scope{Memory: "Desk", Session: "b"}
	ok(t, s.Remember(ctx, from, "k", awkward))
	ok(t, s.CopySession(ctx, from, to.Session))
	ok(t, s.Remember(ctx, from, "k", "later"))
	expect(t, []store.Fact{{Key: "k", Value: awkward}})(s.Facts(ctx, to))
}

// New opens an empty SQLite store that lasts as long as the test.
func New(t testing.TB) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), "", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}
