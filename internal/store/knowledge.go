package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
)

// Page is the last good copy of a knowledge URL.
type Page struct {
	Text    string
	Fetched time.Time
}

// PutPage sets the copy that has this key. Only the key's hash is kept, as a URL may hold a secret.
func (s *Store) PutPage(ctx context.Context, key string, page Page) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`INSERT INTO pages (id, data, fetched) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET data = excluded.data, fetched = excluded.fetched`,
			digest([]byte(key)), []byte(page.Text), page.Fetched.UnixMilli())
		return nil
	})
}

// Page gives the copy that has this key, and whether there is one.
func (s *Store) Page(ctx context.Context, key string) (Page, bool, error) {
	found, err := collect(ctx, s, func(p *Page) []any { return []any{&p.Text, (*millis)(&p.Fetched)} },
		`SELECT data, fetched FROM pages WHERE id = $1`, digest([]byte(key)))
	if len(found) == 0 {
		return Page{}, false, err
	}
	return found[0], true, nil
}

// PutVectors keeps a model's embeddings, by the hash of their text. One that is stored already stays.
// They are erased with the session of the run that first stored them. Those of knowledge have none.
func (s *Store) PutVectors(ctx context.Context, by Member, model string, vectors map[string][]byte) error {
	// A private session's name does not say whose it is, and its vectors may outlast the record of its run.
	session := by.Session
	if strings.HasPrefix(session, contract.PrivateSession("")) {
		session = contract.TenantOf(by.Run).Full(session)
	}
	return s.write(ctx, func(t *tx) error {
		t.admit(by.Run)
		// Writers that take rows in one order cannot deadlock.
		for _, hash := range slices.Sorted(maps.Keys(vectors)) {
			t.exec(`INSERT INTO vectors (model, hash, data, session) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				model, hash, notNull(vectors[hash]), []byte(session))
		}
		return nil
	})
}

// Vectors gives those of a model's embeddings that are stored, by hash.
func (s *Store) Vectors(ctx context.Context, model string, hashes []string) (map[string][]byte, error) {
	const batchSize = 500 // databases limit a statement's parameters
	type row struct {
		hash string
		data []byte
	}
	vectors := map[string][]byte{}
	for batch := range slices.Chunk(hashes, batchSize) {
		args, marks := []any{model}, make([]string, len(batch))
		for i, hash := range batch {
			args, marks[i] = append(args, hash), fmt.Sprint("$", i+2)
		}
		rows, err := collect(ctx, s, func(r *row) []any { return []any{&r.hash, &r.data} },
			`SELECT hash, data FROM vectors WHERE model = $1 AND hash IN (`+strings.Join(marks, ", ")+`)`, args...)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			vectors[r.hash] = r.data
		}
	}
	return vectors, nil
}
