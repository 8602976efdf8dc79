package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/orchard/orchard/internal/prepared"
)

const (
	sqliteFile        = "store.db"
	sqliteConnections = 8
	// sqlitePatience is how long to wait for another process that is writing.
	sqlitePatience = 30 * time.Second
)

func openSQLite(ctx context.Context, home string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(home, sqliteFile))
	if err != nil {
		return nil, err
	}
	d := dialect{
		types:           strings.NewReplacer("BYTES", "BLOB", "SERIAL_KEY", "INTEGER PRIMARY KEY"),
		hasMeta:         `SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = 'meta'`,
		beforeMigrating: `PRAGMA journal_mode = WAL`, // the file remembers it
		writers:         1,                           // waiting here is fairer and quicker than SQLite's polling
		ownFile:         true,
		connections:     sqliteConnections,
		silence:         4 * sqlitePatience,
		traffic:         noTraffic,
		passing:         func(error) bool { return false },
		explain:         func(err error) error { return explainSQLite(path, err) },
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, d.explain(err)
	}

	// The busy timeout does not cover the change to WAL, so processes take turns to open the file.
	turn := flock.New(path + ".lock")
	wait, cancel := context.WithTimeoutCause(ctx, sqlitePatience, errors.New("another process has been opening it for too long"))
	defer cancel()
	if _, err := turn.TryLockContext(wait, 2*time.Millisecond); err != nil {
		if wait.Err() != nil {
			err = context.Cause(wait)
		}
		return nil, d.explain(err)
	}
	defer func() { _ = turn.Unlock() }()

	if err := createPrivate(path); err != nil {
		return nil, d.explain(err)
	}
	return start(ctx, sql.OpenDB(prepared.Connector(sqliteURI(path))), d)
}

// createPrivate makes the file for its owner alone. It never opens one that
// exists, since closing that would drop the locks that SQLite holds on it.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func sqliteURI(path string) string {
	options := url.Values{
		"_txlock": {"immediate"},
		// On macOS only fullfsync makes the disk empty its cache. Other systems ignore it.
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", sqlitePatience.Milliseconds()), "synchronous(full)", "fullfsync(on)", "foreign_keys(on)", "secure_delete(on)"},
	}
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: options.Encode()}).String()
}

func explainSQLite(path string, err error) error {
	code := 0
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code = failure.Code() & 0xff // without the extended part
	}
	var cause string
	switch {
	case code == sqlite3.SQLITE_FULL, errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		cause = "cannot be written, because its disk is full; free some space, or move ORCH_HOME"
	case code == sqlite3.SQLITE_READONLY, code == sqlite3.SQLITE_CANTOPEN, errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		cause = "cannot be written, because it or its folder is read-only; set ORCH_HOME to a writable folder"
	case code == sqlite3.SQLITE_IOERR:
		cause = "cannot be read or written; its disk may be full"
	case code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_CORRUPT:
		cause = "is damaged, or is not an Orchard store"
	case code == sqlite3.SQLITE_BUSY:
		cause = "is locked by another process"
	default:
		return fmt.Errorf("the store %s: %w", path, err)
	}
	return fmt.Errorf("the store %s %s: %w", path, cause, err)
}
