package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/sqldump"
)

// frozenDir has each released migration, and from schema 2 on a store with a row in every table.
const frozenDir = "../../testdata/stores"

var (
	frozenAt     = time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC)
	frozenScope  = Scope{"Desk", "s"}
	frozenBudget = policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Month, Max: 500}
	frozenAnswer = ChatAnswer{Message: "message", Run: "holder", Request: "a3"}
	frozenPiece  = Piece{Hash: sha256.Sum256([]byte("oak")), Data: []byte("oak")}
	frozenToken  = Token{Name: "site", Role: "run", Tenant: "acme"}
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func migrationText(version int) string { return strings.Join(migrations[version-1], ";\n") + ";\n" }

func attemptOf(run string, step int) Attempt {
	return Attempt{Owner: Owner{run, run + "-first"}, Execution: run + "-first", Step: step}
}

// TestRecordStore freezes the schema. It never writes over a file.
func TestRecordStore(t *testing.T) {
	if os.Getenv("ORCH_RECORD_RELEASE") == "" {
		t.Skip("set ORCH_RECORD_RELEASE to the number of a new release to freeze it")
	}
	home := t.TempDir()
	fillEveryTable(t, mustOpen(t, home))
	dump, err := sqldump.Dump(filepath.Join(home, "store.db"))
	succeed(t, err, os.MkdirAll(frozenDir, 0o755))
	for _, table := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(dump, -1) {
		if !strings.Contains(dump, "INSERT INTO "+table[1]+" VALUES") {
			t.Fatalf("fillEveryTable leaves %s empty", table[1])
		}
	}
	texts := map[string]string{fmt.Sprintf("schema-%d.sql", len(migrations)): dump}
	for i := range migrations {
		texts[fmt.Sprintf("migration-%d.sql", i+1)] = migrationText(i + 1)
	}
	for name, text := range texts {
		if _, err := os.Stat(filepath.Join(frozenDir, name)); err != nil {
			succeed(t, os.WriteFile(filepath.Join(frozenDir, name), []byte(text), 0o644))
		}
	}
}

func fillEveryTable(t *testing.T, s *Store) {
	ctx, holder := t.Context(), attemptOf("holder", 1)
	deployed, _, err := s.Deploy(ctx, "Desk", []byte(`{"program": 1}`))
	succeed(t, err)
	place := Place{Server: "server", Session: "s", Memories: []string{"Desk"}, Began: 1}
	charge := Charge{Tenant: "acme", Agent: "Desk", Model: "mock/echo", Triggered: true}
	change := Change{State: []Variable{{"turns", []byte("1")}}, Messages: []Message{{"user", "hello"}}}
	succeed(t,
		s.AddServer(ctx, Server{ID: "server", Name: "a server"}),
		s.BeginRun(ctx, holder.Owner, "s", deployed.Program),
		errorOf(s.Lock(ctx, holder, place)),
		s.Commit(ctx, Turn{By: attemptOf("holder", 2), Key: "holder-2", Session: "s", Locked: place.Memories, Changes: map[string]Change{"Desk": change}}),
		s.Remember(ctx, frozenScope, "colour", "green"),
		s.UpdatePartials(ctx, frozenAt, "writer", []Partial{{Run: "holder", Step: 3, Text: "half a re"}}, nil),
		s.PutPage(ctx, "page", Page{Text: "a page", Fetched: frozenAt}),
		s.PutVectors(ctx, Member{Run: "holder", Session: "s"}, "model", map[string][]byte{"passage": {1, 2, 3, 4}}),
		s.PutPieces(ctx, []Piece{frozenPiece}, "tree", "holder"),
		errorOf(s.AddToken(ctx, frozenToken, "a secret")),
		s.NoteTenantRun(ctx, "@acme:mail"),
		s.NoteChatAnswer(ctx, frozenAnswer),
		s.Bar(ctx, Erasure{Name: "gone", Runs: []string{"erased"}}),
		s.SetBudget(ctx, frozenBudget),
		errorOf(s.Reserve(ctx, frozenAt, Reservation{Charge: charge, ID: "settled", Least: 1, Most: 100})),
		s.Settle(ctx, "settled", Bill{Answered: true, Tokens: policy.Tokens{Input: 10, Output: 5}, Cost: 70}),
		errorOf(s.Reserve(ctx, frozenAt, Reservation{Charge: charge, ID: "open", Least: 1, Most: 100})),
		s.StopTriggers(ctx, "Desk", "holder", 150, 0),
	)
	place.Began++
	wantError(t, s.Join(ctx, attemptOf("waiter", 1), place), "locked by run holder")
}

func TestReleasedMigrationsNeverChange(t *testing.T) {
	for i := range migrations {
		frozen, err := os.ReadFile(filepath.Join(frozenDir, fmt.Sprintf("migration-%d.sql", i+1)))
		if errors.Is(err, os.ErrNotExist) && i == len(migrations)-1 {
			continue // The last may be of a release to come.
		}
		succeed(t, err)
		if !slices.Equal(strings.Fields(string(frozen)), strings.Fields(migrationText(i+1))) {
			t.Errorf("migration %d has changed, but users' stores have had it already: add another", i+1)
		}
	}
}

func TestFrozenStoresOpenWhole(t *testing.T) {
	dumps, err := filepath.Glob(filepath.Join(frozenDir, "schema-*.sql"))
	succeed(t, err)
	if len(dumps) == 0 {
		t.Fatal("no store is frozen")
	}
	for _, dump := range dumps {
		t.Run(filepath.Base(dump), func(t *testing.T) {
			home := t.TempDir()
			succeed(t, sqldump.Load(dump, filepath.Join(home, "store.db")))
			s := mustOpen(t, home)
			wantFrozenRows(t, s)
			wantFrozenClaims(t, s)
		})
	}
}

func wantFrozenRows(t *testing.T, s *Store) {
	ctx := t.Context()
	read := func(got any, err error) string {
		t.Helper()
		succeed(t, err)
		return fmt.Sprint(got)
	}
	deployed, err := s.Current(ctx, "Desk")
	succeed(t, err)
	program, err := s.Program(ctx, deployed.Program)
	succeed(t, err)
	page, _, err := s.Page(ctx, "page")
	succeed(t, err)
	token, err := s.TokenOf(ctx, "a secret")
	if err != nil || token == nil {
		t.Fatalf("the token is lost: %v", err)
	}
	for _, c := range [][2]string{
		{string(program), `{"program": 1}`},
		{read(s.Servers(ctx)), "[{server a server}]"},
		{read(s.HasRun(ctx, "holder")), "true"},
		{read(s.Facts(ctx, frozenScope)), "[{colour green}]"},
		{read(s.State(ctx, frozenScope)), "[{turns [49]}]"},
		{read(s.Version(ctx, "s", []string{"Desk"})), "1"},
		{read(s.Conversation(ctx, frozenScope, 10)), "[{user hello}]"},
		{read(s.Partials(ctx, frozenAt, "holder")), "[{holder 3 0 half a re}]"},
		{page.Text, "a page"},
		{read(s.Vectors(ctx, "model", []string{"passage"})), "map[passage:[1 2 3 4]]"},
		{read(s.Pieces(ctx, []PieceHash{frozenPiece.Hash})), fmt.Sprint([][]byte{frozenPiece.Data})},
		{token.Name + " " + token.Role + " " + token.Tenant, "site run acme"},
		{read(s.TenantsWithRun(ctx, "mail")), "[acme]"},
		{read(s.ChatAnswerOf(ctx, "message")), fmt.Sprint(&frozenAnswer)},
		{read(s.Budgets(ctx)), fmt.Sprint([]policy.Budget{frozenBudget})},
		{read(s.TriggerSpend(ctx, "Desk")), fmt.Sprint(TriggerSpend{Spent: 170, StoppedAt: 150, Stops: 1})},
	} {
		if c[0] != c[1] {
			t.Errorf("the store has %s, want %s", c[0], c[1])
		}
	}
}

// wantFrozenClaims checks the rows that only show in what the store refuses.
func wantFrozenClaims(t *testing.T, s *Store) {
	ctx := t.Context()
	if ahead, inLine, err := s.Ahead(ctx, "waiter"); err != nil || !inLine || ahead != "holder" {
		t.Errorf("the waiter is behind %q: %v, %v", ahead, inLine, err)
	}
	if _, err := s.PutBlob(ctx, Blob{Data: []byte("late"), Run: "erased"}); err == nil {
		t.Error("an erased run may write again")
	}
	reserve := func(amount policy.Money) error {
		return errorOf(s.Reserve(ctx, frozenAt, Reservation{Charge: Charge{Tenant: "acme", Agent: "Desk"}, ID: "new", Least: amount, Most: amount}))
	}
	if over, within := reserve(331), reserve(330); over == nil || within != nil {
		t.Errorf("with 70 spent and 100 reserved of 500, reserving 331 gave %v and 330 gave %v", over, within)
	}
}
