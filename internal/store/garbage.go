package store

import (
	"context"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
)

// Grace covers what is written before its run can be seen, and hosts whose clocks differ.
const Grace = 24 * time.Hour

// runTraces has a row for each write that tells of a run.
const runTraces = `SELECT run, written FROM blob_uses
		UNION ALL SELECT run, written FROM tree_uses UNION ALL SELECT run, written FROM commits UNION ALL SELECT workflow, written FROM runs
	UNION ALL SELECT run, written FROM members WHERE length(origin) = 0`

// Garbage is what no run, deployment or memory needs.
type Garbage struct {
	Runs     int // that are gone
	Sessions int // the private ones of those runs
	Blobs    int
	Bytes    int64 // of the blobs

	before int64
	erased map[string]bool // runs whose blobs get no grace
	runs   []string
	scopes []string
	uses   []blobUse
	blobs  []string // each before its parent
	pieces [][]byte
}

type blobUse struct {
	hash, run string
	written   int64
}

// FindGarbage changes nothing. It leaves out all that was written since before,
// and asks whether each workflow that has been quiet since then still exists.
func (s *Store) FindGarbage(ctx context.Context, before time.Time, exists func(workflow string) (bool, error)) (*Garbage, error) {
	ctx = long(ctx) // its queries read whole tables
	g := &Garbage{before: before.UnixMilli()}
	quiet, err := collect(ctx, s, column[string], `SELECT run FROM (`+runTraces+`) AS traces
		WHERE length(run) > 0 GROUP BY run HAVING max(written) < $1`, g.before)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{}
	for _, run := range quiet {
		found, err := exists(run)
		if err != nil {
			return nil, err
		}
		if !found {
			gone[run], g.runs = true, append(g.runs, run)
		}
	}
	if err := s.findSessions(ctx, g, gone); err != nil {
		return nil, err
	}
	if err := s.findBlobs(ctx, g, gone); err != nil {
		return nil, err
	}
	g.Runs, g.Blobs = len(g.runs), len(g.blobs)
	return g, nil
}

// findSessions also spares the record of a run whose private session is still in use, for a later collection.
func (s *Store) findSessions(ctx context.Context, g *Garbage, gone map[string]bool) error {
	owners, err := collect(ctx, s, func(o *Owner) []any { return []any{&o.Workflow, &o.FirstRun} }, `SELECT workflow, first_run FROM runs`)
	if err != nil {
		return err
	}
	orphaned := map[string]string{}
	for _, owner := range owners {
		if gone[owner.Workflow] {
			orphaned[contract.PrivateSession(owner.FirstRun)] = owner.Workflow
		}
	}
	type scope struct {
		id, session string
		written     int64
	}
	scopes, err := collect(ctx, s, func(sc *scope) []any { return []any{&sc.id, &sc.session, &sc.written} }, `SELECT id, session, written FROM scopes`)
	if err != nil {
		return err
	}
	spared, sessions := map[string]bool{}, map[string]bool{}
	for _, sc := range scopes {
		if run := orphaned[sc.session]; run != "" && sc.written >= g.before {
			spared[run] = true
		}
	}
	for _, sc := range scopes {
		if run := orphaned[sc.session]; run != "" && !spared[run] {
			sessions[sc.session], g.scopes = true, append(g.scopes, sc.id)
		}
	}
	g.Sessions, g.runs = len(sessions), slices.DeleteFunc(g.runs, func(run string) bool { return spared[run] })
	return nil
}

func (s *Store) findBlobs(ctx context.Context, g *Garbage, gone map[string]bool) error {
	type blob struct {
		hash, parent string
		size         int64
	}
	// Blobs are read before what refers to them, so that a new one cannot seem unused.
	blobs, err := collect(ctx, s, func(b *blob) []any { return []any{&b.hash, &b.parent, &b.size} }, `SELECT hash, parent, length(data) FROM blobs`)
	if err != nil {
		return err
	}
	uses, err := collect(ctx, s, func(u *blobUse) []any { return []any{&u.hash, &u.run, &u.written} }, `SELECT hash, run, written FROM blob_uses`)
	if err != nil {
		return err
	}
	deployed, err := collect(ctx, s, column[string], `SELECT program FROM deployments`)
	if err != nil {
		return err
	}

	remembered, err := s.filesInState(ctx, setOf(g.scopes))
	if err != nil {
		return err
	}

	needs, lastClaimed := map[string]int{}, map[string]int64{}
	for _, use := range uses {
		if use.run != "" {
			lastClaimed[use.hash] = max(lastClaimed[use.hash], use.written)
		}
	}
	for _, use := range uses {
		// What was stored for no run in particular may be for one that no worker has seen yet.
		handedOver := use.run == "" && lastClaimed[use.hash] >= use.written
		if g.erased[use.run] || (use.written < g.before && (gone[use.run] || handedOver)) {
			g.uses = append(g.uses, use)
		} else {
			needs[use.hash]++
		}
	}
	for _, hash := range slices.Concat(deployed, remembered) {
		needs[hash]++
	}
	left := map[string]blob{}
	for _, b := range blobs {
		left[b.hash] = b
		needs[b.parent]++
	}
	for _, first := range blobs {
		for b, ok := left[first.hash]; ok && needs[b.hash] == 0; b, ok = left[b.parent] {
			delete(left, b.hash)
			needs[b.parent]--
			g.blobs, g.Bytes = append(g.blobs, b.hash), g.Bytes+b.size
		}
	}
	return nil
}

// Remove deletes garbage in short transactions. Whatever has come into use since it was found stays.
func (s *Store) Remove(ctx context.Context, g *Garbage) error {
	err := inBatches(ctx, s, "", g.scopes, func(t *tx, id string) {
		if t.exec(`UPDATE scopes SET written = written WHERE id = $1 AND written < $2`, id, g.before) {
			t.deleteScope(id)
			t.exec(`DELETE FROM state_changes WHERE scope = $1`, id)
		}
	})
	if err != nil {
		return err
	}
	err = s.removeBlobs(ctx, g)
	if err != nil {
		return err
	}
	err = inBatches(ctx, s, "", g.runs, func(t *tx, run string) {
		t.exec(`DELETE FROM tree_uses WHERE run = $1 AND written < $2`, []byte(run), g.before)
		t.exec(`DELETE FROM locks WHERE first_run IN (SELECT first_run FROM runs WHERE workflow = $1 AND written < $2)`, []byte(run), g.before)
		t.exec(`DELETE FROM waiters WHERE workflow = $1 AND first_run IN (SELECT first_run FROM runs WHERE workflow = $1 AND written < $2)`, []byte(run), g.before)
		t.exec(`DELETE FROM marks WHERE workflow = $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE workflow = $1 AND written >= $2)`, []byte(run), g.before)
		t.forgetTenantRun(run, g.before)
		t.forgetChatAnswers(run, g.before)
		// A fork's row stays, since it alone ties the fork's session to the original's.
		t.exec(`DELETE FROM members WHERE run = $1 AND length(origin) = 0 AND written < $2`, []byte(run), g.before)
		t.exec(`DELETE FROM commits WHERE run = $1 AND written < $2`, []byte(run), g.before)
		t.exec(`DELETE FROM runs WHERE workflow = $1 AND written < $2`, []byte(run), g.before)
	})
	if err != nil {
		return err
	}
	if err := s.removeOldBars(ctx); err != nil {
		return err
	}
	if err := s.closeAbandoned(ctx, time.Now()); err != nil {
		return err
	}
	// Pieces go last, so that a collection which is cut short leaves no tree on record that lacks some.
	return inBatches(ctx, s, "", g.pieces, func(t *tx, hash []byte) {
		t.exec(`DELETE FROM pieces WHERE hash = $1 AND written < $2`, hash, g.before)
	})
}

func (s *Store) removeBlobs(ctx context.Context, g *Garbage) error {
	err := inBatches(ctx, s, "", g.uses, func(t *tx, use blobUse) {
		t.exec(`DELETE FROM blob_uses WHERE hash = $1 AND run = $2 AND written = $3`, use.hash, []byte(use.run), use.written)
	})
	if err != nil {
		return err
	}
	return inBatches(ctx, s, s.dialect.lockBlobs, g.blobs, func(t *tx, hash string) {
		t.exec(`DELETE FROM blobs WHERE hash = $1 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE hash = $1)
			AND NOT EXISTS (SELECT 1 FROM blobs WHERE parent = $1) AND NOT EXISTS (SELECT 1 FROM deployments WHERE program = $1)`, hash)
	})
}

func inBatches[T any](ctx context.Context, s *Store, lock string, items []T, change func(*tx, T)) error {
	const batchSize = 100
	for batch := range slices.Chunk(items, batchSize) {
		err := s.writeIdempotent(ctx, func(t *tx) error {
			t.lock(lock)
			for _, item := range batch {
				change(t, item)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
