package prepared

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbers gives one connection to a table of 1, 2 and 3.
func numbers(t *testing.T) *sql.Conn {
	db := sql.OpenDB(Connector(filepath.Join(t.TempDir(), "test.db")))
	conn, err := db.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() {
		must(t, conn.Close())
		must(t, db.Close())
	})
	_, err = conn.ExecContext(t.Context(), `CREATE TABLE numbers (n INTEGER PRIMARY KEY); INSERT INTO numbers VALUES (1), (2), (3)`)
	must(t, err)
	return conn
}

func number(t *testing.T, conn *sql.Conn, query string, args ...any) (n int) {
	t.Helper()
	must(t, conn.QueryRowContext(t.Context(), query, args...).Scan(&n))
	return n
}

func cached(t *testing.T, conn *sql.Conn) (idle map[string]statement) {
	must(t, conn.Raw(func(inner any) error {
		idle = inner.(*cachingConn).idle
		return nil
	}))
	return idle
}

const above = `SELECT n FROM numbers WHERE n > ? ORDER BY n`

func TestAStatementIsCompiledOnceAndStartsAfresh(t *testing.T) {
	conn := numbers(t)
	number(t, conn, above, 0)
	first := cached(t, conn)[above]
	if got := number(t, conn, above, 2); got != 3 {
		t.Errorf("got %d, want 3", got)
	}
	if first == nil || cached(t, conn)[above] != first {
		t.Error("the statement was compiled again")
	}
}

func TestAQueryRunsWhileItsOwnRowsAreOpen(t *testing.T) {
	conn := numbers(t)
	outer, err := conn.QueryContext(t.Context(), above, 0)
	must(t, err)
	defer func() { must(t, outer.Close()) }()
	var got []int
	for outer.Next() {
		var n int
		must(t, outer.Scan(&n))
		got = append(got, n, number(t, conn, above, 2))
	}
	must(t, outer.Err())
	if want := []int{1, 3, 2, 3, 3, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStatementOutlivesAFailureAndAChangeOfSchema(t *testing.T) {
	conn := numbers(t)
	const insert = `INSERT INTO numbers (n) VALUES (?)`
	if _, err := conn.ExecContext(t.Context(), insert, 1); err == nil {
		t.Fatal("a key was taken twice")
	}
	_, err := conn.ExecContext(t.Context(), `ALTER TABLE numbers ADD COLUMN other DEFAULT 7`)
	must(t, err)
	_, err = conn.ExecContext(t.Context(), insert, 4)
	must(t, err)
	if got := number(t, conn, `SELECT other FROM numbers WHERE n = 4`); got != 7 {
		t.Errorf("got %d, want 7", got)
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	conn := numbers(t)
	for i := range 3 * maxStatements {
		if got := number(t, conn, fmt.Sprint("SELECT ", i)); got != i {
			t.Fatalf("got %d, want %d", got, i)
		}
		if size := len(cached(t, conn)); size > maxStatements {
			t.Fatalf("it holds %d statements", size)
		}
	}
}
