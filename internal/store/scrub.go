package store

import (
	"context"
	"database/sql"
	"errors"
)

// mostRewritten is the size of the largest SQLite file that an erasure writes afresh, since other writers wait meanwhile.
const mostRewritten = 256 << 20

// scrub takes deleted bytes out of the store's file, where the store has one. SQLite zeroes what it deletes,
// but not what release 1 deleted, nor the copies that it leaves when it moves a row.
func (s *Store) scrub(ctx context.Context) error {
	if !s.dialect.ownFile {
		return nil
	}
	return s.read(ctx, func(ctx context.Context, conn *sql.Conn) error {
		var size int64
		err := conn.QueryRowContext(ctx, `SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()`).Scan(&size)
		if err == nil && size <= mostRewritten {
			_, err = conn.ExecContext(ctx, `VACUUM`)
		}
		return err
	})
}

// ErrLogInUse is the error of an erasure that has done all else.
var ErrLogInUse = errors.New("the store's write-ahead log may still hold deleted bytes, since another process kept reading it; it is removed when the last process closes the store")

// emptyLog drops the old pages that SQLite's write-ahead log holds.
func (s *Store) emptyLog(ctx context.Context) error {
	if !s.dialect.ownFile {
		return nil
	}
	busy, err := collect(ctx, s, func(busy *bool) []any { return []any{busy, new(int64), new(int64)} }, `PRAGMA wal_checkpoint(TRUNCATE)`)
	if err == nil && busy[0] {
		return ErrLogInUse
	}
	return err
}
