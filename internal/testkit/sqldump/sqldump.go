// Package sqldump keeps a SQLite database as text, for the fixtures of releases.
package sqldump

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// Dump gives the statements that make the database at a path again.
func Dump(path string) (string, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return "", err
	}
	r := &reader{db: db}
	statements := r.column(`SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_*' ORDER BY rowid`)
	for _, table := range r.column(`SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid`) {
		values := strings.Join(r.column(`SELECT 'quote(' || name || ')' FROM pragma_table_info($1)`, table), ` || ', ' || `)
		statements = append(statements, r.column(fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s`, table, values))...)
	}
	return strings.Join(statements, ";\n") + ";\n", errors.Join(r.err, db.Close())
}

// Load makes a database at a path from the file of a dump.
func Load(dump, path string) error {
	statements, err := os.ReadFile(dump)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.Exec("BEGIN;" + string(statements) + "COMMIT")
	return errors.Join(err, db.Close())
}

// reader gathers the errors of its queries.
type reader struct {
	db  *sql.DB
	err error
}

func (r *reader) column(query string, args ...any) (texts []string) {
	rows, err := r.db.Query(query, args...)
	if err != nil {
		r.err = errors.Join(r.err, err)
		return nil
	}
	for rows.Next() {
		var text string
		r.err = errors.Join(r.err, rows.Scan(&text))
		texts = append(texts, text)
	}
	r.err = errors.Join(r.err, rows.Err(), rows.Close())
	return texts
}
