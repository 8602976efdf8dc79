package store

import (
	"context"
	"regexp"
	"slices"
	"time"
)

// Claim notes that a run needs those of these blobs that exist.
func (s *Store) Claim(ctx context.Context, run string, hashes []string) error {
	hashes = slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !isDigest(hash) })
	slices.Sort(hashes) // Writers that take rows in one order cannot deadlock.
	return inBatches(ctx, s, "", slices.Compact(hashes), func(t *tx, hash string) {
		t.admit(run)
		t.exec(`INSERT INTO blob_uses (hash, run, written) SELECT hash, $2, $3 FROM blobs WHERE hash = $1
			ON CONFLICT DO NOTHING`, hash, []byte(run), time.Now().UnixMilli())
	})
}

// storedHash finds the field hash of a record or a map, in a value's stored form.
var storedHash = regexp.MustCompile(`"hash"[:,]"([0-9a-f]{64})"`)

// filesInState gives the hashes of the files that sessions' state keeps past their runs, but for some scopes.
func (s *Store) filesInState(ctx context.Context, except map[string]bool) ([]string, error) {
	scopes, err := collect(ctx, s, column[string], `SELECT DISTINCT scope FROM state`)
	if err != nil {
		return nil, err
	}
	var hashes []string
	for _, scope := range scopes { // one at a time, since all of the state may not fit in memory
		if except[scope] {
			continue
		}
		values, err := collect(ctx, s, column[[]byte], `SELECT data FROM state WHERE scope = $1`, scope)
		if err != nil {
			return nil, err
		}
		for _, stored := range values {
			for _, match := range storedHash.FindAllSubmatch(stored, -1) {
				hashes = append(hashes, string(match[1]))
			}
		}
	}
	return hashes, nil
}
