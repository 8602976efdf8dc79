package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// fates says what an erasure does with each table. Whoever adds a table decides that here, and in Erase.
var fates = map[string]string{
	"blobs": "erased", "blob_uses": "erased", "pieces": "erased", "tree_uses": "erased", "vectors": "erased", "partials": "erased",
	"scopes": "erased", "facts": "erased", "state": "erased", "messages": "erased", "state_changes": "erased",
	"locks": "erased", "waiters": "erased", "marks": "erased", "commits": "erased",
	"runs": "erased", "members": "erased", "tenant_runs": "erased", "trigger_runs": "erased", "chat_answers": "erased",

	"meta": "no customer's", "servers": "no customer's", "agents": "no customer's", "deployments": "no customer's",
	"pages":         "a program's knowledge",
	"bars":          "hashes alone",
	"tokens":        "the operator's to revoke",
	"trigger_spend": "sums",
	"budgets":       "the operator's to remove",
	"reservations":  "sums",
	"spend":         "sums",
	"agent_spend":   "sums",
}

func TestErasureAccountsForEveryTable(t *testing.T) {
	tables, err := collect(t.Context(), mustOpen(t, t.TempDir()), column[string], `SELECT name FROM sqlite_master WHERE type = 'table'`)
	if err != nil || len(tables) == 0 {
		t.Fatalf("tables = %v, %v", tables, err)
	}
	for _, table := range tables {
		if fates[table] == "" {
			t.Errorf("nothing says what an erasure does with the table %s", table)
		}
	}
}

func TestErasureTakesReleaseOnesVectorsAndFreedBytes(t *testing.T) {
	const marker = "zq-marker"
	ctx, home := t.Context(), t.TempDir()
	s := mustOpen(t, home, `PRAGMA secure_delete = off`,
		`INSERT INTO vectors (model, hash, data) VALUES ('m', 'h', CAST('`+marker+`' AS BLOB))`,
		`INSERT INTO pages VALUES ('p', CAST('`+marker+`' AS BLOB), 0)`, `DELETE FROM pages`)
	if erased, err := s.Erase(ctx, Erasure{Name: "s", Sessions: []string{"s"}}, nil); err != nil || erased.Vectors != 1 {
		t.Fatalf("erased %+v, %v", erased, err)
	}
	for _, name := range []string{sqliteFile, sqliteFile + "-wal"} {
		if data, err := os.ReadFile(filepath.Join(home, name)); err != nil || bytes.Contains(data, []byte(marker)) {
			t.Errorf("%s holds the marker, or cannot be read: %v", name, err)
		}
	}
}
