package embedded

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver of the server's database
)

// EmptyLog drops the old pages that the write-ahead log of the server's database holds, and with them the last
// copies of deleted rows, which the server zeroes. The database is never vacuumed, since that may renumber
// the rows to which its full-text indexes point.
func (f Folder) EmptyLog(ctx context.Context) error {
	path, err := filepath.Abs(f.Database())
	if err != nil {
		return err
	}
	// The server cannot write while this waits, so it gives up well before the server would.
	options := url.Values{"mode": {"rw"}, "_pragma": {"busy_timeout(5000)", "synchronous(full)", "fullfsync(on)"}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var busy bool
	err = db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int64), new(int64))
	if err == nil && busy {
		return errors.New("the server kept using it")
	}
	return err
}
