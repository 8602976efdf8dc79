package store

import (
	"context"
	"time"
)

// Inherit keeps all the blobs that one run uses for another too.
func (s *Store) Inherit(ctx context.Context, from, run string) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.admit(from)
		t.exec(`INSERT INTO blob_uses (hash, run, written) SELECT hash, $1, $2 FROM blob_uses WHERE run = $3 ON CONFLICT DO NOTHING`,
			[]byte(run), time.Now().UnixMilli(), []byte(from))
		return nil
	})
}

// CopySession gives a new session what one of the same memory holds now.
func (s *Store) CopySession(ctx context.Context, from Scope, session string) error {
	return s.write(ctx, func(t *tx) error {
		to := t.touch(Scope{from.Memory, session})
		for _, table := range []string{"facts", "state"} {
			t.exec(`INSERT INTO `+table+` (scope, name_hash, name, data) SELECT $1, name_hash, name, data FROM `+table+` WHERE scope = $2`, to, from.id())
		}
		t.exec(`INSERT INTO messages (scope, role, data) SELECT $1, role, data FROM messages WHERE scope = $2 ORDER BY id`, to, from.id())
		return nil
	})
}
