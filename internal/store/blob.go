package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Blob is content to keep under its SHA-256, with what tells how long it is needed.
type Blob struct {
	Data   []byte
	Run    string // the ID of the workflow that needs it, if any
	Parent string // the hash of a blob that it refers to, if any
}

// PutBlob stores a blob, or notes one more use of it, and gives its hash.
func (s *Store) PutBlob(ctx context.Context, blob Blob) (string, error) {
	hash := digest(blob.Data)
	return hash, s.writeIdempotent(ctx, func(t *tx) error {
		t.admit(blob.Run)
		t.putBlob(hash, blob)
		return nil
	})
}

// PutBlobs is PutBlob for many, in few transactions.
func (s *Store) PutBlobs(ctx context.Context, blobs []Blob) ([]string, error) {
	const batchSize = 64 // other writers get their turn between batches
	hashes, order := make([]string, len(blobs)), make([]int, len(blobs))
	for i, blob := range blobs {
		hashes[i], order[i] = digest(blob.Data), i
	}
	// Writers that take rows in one order cannot deadlock.
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(hashes[a], hashes[b]) })
	for batch := range slices.Chunk(order, batchSize) {
		err := s.writeIdempotent(ctx, func(t *tx) error {
			for n, i := range batch {
				if n == 0 || blobs[i].Run != blobs[batch[n-1]].Run {
					t.admit(blobs[i].Run)
				}
				t.putBlob(hashes[i], blobs[i])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (t *tx) putBlob(hash string, blob Blob) {
	t.exec(`INSERT INTO blobs (hash, parent, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, hash, blob.Parent, notNull(blob.Data))
	t.useBlob(hash, blob.Run)
}

func (t *tx) useBlob(hash, run string) {
	t.exec(`INSERT INTO blob_uses (hash, run, written) VALUES ($1, $2, $3)
		ON CONFLICT (hash, run) DO UPDATE SET written = excluded.written`, hash, []byte(run), time.Now().UnixMilli())
}

// Blob gives the content with this hash, having checked it.
func (s *Store) Blob(ctx context.Context, hash string) ([]byte, error) {
	return s.content(ctx, "blob", hash)
}

// PutProgram stores encoded IR without deploying it, and gives its hash.
func (s *Store) PutProgram(ctx context.Context, encoded []byte) (string, error) {
	return s.PutBlob(ctx, Blob{Data: encoded})
}

// Program gives the encoded IR with this hash.
func (s *Store) Program(ctx context.Context, hash string) ([]byte, error) {
	return s.content(ctx, "program", hash)
}

func (s *Store) content(ctx context.Context, kind, hash string) ([]byte, error) {
	if !isDigest(hash) {
		return nil, fmt.Errorf("%s %.80q is %w", kind, hash, ErrNotFound)
	}
	found, err := collect(ctx, s, column[[]byte], `SELECT data FROM blobs WHERE hash = $1`, hash)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%s %s is %w", kind, hash, ErrNotFound)
	case digest(found[0]) != hash:
		return nil, fmt.Errorf("%s %s is %w: its content does not match its hash", kind, hash, ErrDamaged)
	}
	return found[0], nil
}
