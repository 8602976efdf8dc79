//go:build !noembed

package server

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	schema "go.temporal.io/server/schema/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// visibilityVersion is counted here, because Temporal changes SQLite's visibility
	// schema without raising its own number. A test says when to raise this one.
	visibilityVersion = "0.1"
	// currentStamp is written into the database, since Temporal checks no version on SQLite.
	currentStamp = schema.Version + "/" + visibilityVersion
)

var errBadVersion = errors.New("not a schema version")

// A version numbers one of Temporal's schemas, so that 0.10 comes after 0.9.
type version struct{ major, minor uint }

func parseVersion(text string) (version, error) {
	var v version
	_, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor)
	if err != nil || v.String() != text {
		return version{}, fmt.Errorf("%q is %w", text, errBadVersion)
	}
	return v, nil
}

func (v version) String() string { return fmt.Sprintf("%d.%d", v.major, v.minor) }

func (v version) compare(other version) int {
	return cmp.Or(cmp.Compare(v.major, other.major), cmp.Compare(v.minor, other.minor))
}

func (v version) follows(previous version) bool {
	return v == version{previous.major, previous.minor + 1} || v == version{previous.major + 1, 0}
}

// A stamp gives the versions of the two schemas that share the database.
type stamp struct{ main, visibility version }

func parseStamp(text string) (stamp, error) {
	mainText, visibilityText, _ := strings.Cut(text, "/")
	main, err := parseVersion(mainText)
	if err != nil {
		return stamp{}, err
	}
	visibility, err := parseVersion(visibilityText)
	return stamp{main, visibility}, err
}

func (s stamp) String() string { return s.main.String() + "/" + s.visibility.String() }

// newerThan reports whether either of the two schemas is newer.
func (s stamp) newerThan(other stamp) bool {
	return s.main.compare(other.main) > 0 || s.visibility.compare(other.visibility) > 0
}

// readStamp writes to the database only to roll back a transaction that a killed
// process left in a journal, which a read-only connection refuses to do.
func readStamp(path string) (stamp, error) {
	found, err := queryStamp(path, "ro")
	if sqliteCode(err) == sqlite3.SQLITE_READONLY {
		return queryStamp(path, "rw")
	}
	return found, err
}

func queryStamp(path, mode string) (stamp, error) {
	db, err := openDatabase(path, mode)
	if err != nil {
		return stamp{}, err
	}
	defer func() { _ = db.Close() }()
	var text string
	if err := db.QueryRow("SELECT version FROM orchard_schema").Scan(&text); err != nil {
		return stamp{}, err
	}
	return parseStamp(text)
}

func writeStamp(tx *sql.Tx, s stamp) error {
	_, err := tx.Exec("UPDATE orchard_schema SET version = ?", s.String())
	return err
}
