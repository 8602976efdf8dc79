package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Erasure is what to remove of one customer.
type Erasure struct {
	Name     string // the session that was asked for, or a tenant's prefix
	Sessions []string
	Runs     []string
	Owners   []Owner // each life of those runs
	// Expired are runs that Temporal no longer has and whose session is not on record. Any of them may be the customer's.
	Expired []string
}

// Erased measures the content that an erasure removes.
type Erased struct {
	Vectors int
	Blobs   int
	Bytes   int64 // of the blobs
}

// Follow adds the pieces of a workspace's tree to those that are needed.
type Follow = func(tree string, needed map[PieceHash]bool) error

// Measure changes nothing, and gives what Erase would.
func (s *Store) Measure(ctx context.Context, e Erasure, follow Follow) (Erased, error) {
	g, erased, err := s.findErased(long(ctx), e)
	if err != nil {
		return erased, err
	}
	g.before = math.MaxInt64
	err = s.FindLoosePieces(ctx, g, follow)
	return Erased{erased.Vectors, g.Blobs, g.Bytes}, err
}

// findErased gives as garbage what only the erasure's runs and sessions need, however young it is, but for pieces.
func (s *Store) findErased(ctx context.Context, e Erasure) (*Garbage, Erased, error) {
	g := &Garbage{before: time.Now().Add(-Grace).UnixMilli(), runs: slices.Concat(e.Runs, e.Expired)}
	g.erased = setOf(g.runs)
	var erased Erased
	type scope struct{ id, session string }
	scopes, err := collect(ctx, s, func(sc *scope) []any { return []any{&sc.id, &sc.session} }, `SELECT id, session FROM scopes`)
	if err != nil {
		return nil, erased, err
	}
	sessions := setOf(e.Sessions)
	for _, sc := range scopes {
		if sessions[sc.session] {
			g.scopes = append(g.scopes, sc.id)
		}
	}
	type share struct {
		session string
		known   bool
		vectors int
	}
	shares, err := collect(ctx, s, func(v *share) []any { return []any{&v.session, &v.known, &v.vectors} },
		`SELECT coalesce(session, ''), session IS NOT NULL, count(*) FROM vectors GROUP BY session`)
	if err != nil {
		return nil, erased, err
	}
	for _, v := range shares {
		if !v.known || sessions[v.session] {
			erased.Vectors += v.vectors
		}
	}
	err = s.findBlobs(ctx, g, nil)
	g.Blobs = len(g.blobs)
	return g, erased, err
}

// Erase removes what Bar has been given, once Temporal has none of those runs. If it is cut short, it can be done again.
func (s *Store) Erase(ctx context.Context, e Erasure, follow Follow) (Erased, error) {
	ctx = long(ctx)
	g, erased, err := s.findErased(ctx, e)
	if err != nil {
		return erased, err
	}
	if err := s.eraseMemory(ctx, g.scopes, e.Sessions); err != nil {
		return erased, err
	}
	if err := s.removeBlobs(ctx, g); err != nil {
		return erased, err
	}
	if err := s.eraseRuns(ctx, g.runs); err != nil {
		return erased, err
	}
	if err := s.sweepPieces(ctx, g, follow); err != nil {
		return erased, err
	}
	erased.Blobs, erased.Bytes = g.Blobs, g.Bytes
	if err := s.scrub(ctx); err != nil {
		return erased, err
	}
	return erased, s.finishErasure(ctx, e)
}

func (s *Store) eraseMemory(ctx context.Context, scopes, sessions []string) error {
	err := inBatches(ctx, s, "", scopes, func(t *tx, id string) {
		t.exec(`UPDATE scopes SET written = written WHERE id = $1`, id) // so that other writers wait
		t.deleteScope(id)
		for _, table := range []string{"state_changes", "locks", "waiters"} {
			t.exec(`DELETE FROM `+table+` WHERE scope = $1`, id)
		}
	})
	if err != nil {
		return err
	}
	err = s.forNames(ctx, sessions, `DELETE FROM vectors WHERE session IN`)
	if err != nil {
		return err
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		// Release 1 did not note whose a vector is. One that somebody else needs is made again.
		t.exec(`DELETE FROM vectors WHERE session IS NULL`)
		return nil
	})
}

func (s *Store) eraseRuns(ctx context.Context, runs []string) error {
	err := inBatches(ctx, s, "", runs, func(t *tx, run string) { t.forgetTenantRun(run, math.MaxInt64) })
	if err != nil {
		return err
	}
	return s.forNames(ctx, runs,
		`DELETE FROM tree_uses WHERE run IN`,
		`DELETE FROM partials WHERE run IN`,
		`DELETE FROM locks WHERE workflow IN`,
		`DELETE FROM waiters WHERE workflow IN`,
		`DELETE FROM marks WHERE workflow IN`,
		`DELETE FROM chat_answers WHERE run IN`,
		`DELETE FROM commits WHERE run IN`,
		`DELETE FROM runs WHERE workflow IN`,
		// The version of a session that stays must not go back.
		`UPDATE state_changes SET workflow = '', first_run = '' WHERE workflow IN`)
}

// finishErasure removes the names by which the erasure would be found again.
func (s *Store) finishErasure(ctx context.Context, e Erasure) error {
	if err := s.forNames(ctx, e.Runs, `DELETE FROM trigger_runs WHERE run IN`); err != nil {
		return err
	}
	err := inBatches(ctx, s, "", e.Runs, func(t *tx, run string) {
		t.exec(`UPDATE bars SET done = TRUE WHERE id = $1`, barOn(run))
		t.exec(`DELETE FROM members WHERE run = $1`, []byte(run))
	})
	if err != nil {
		return err
	}
	if err := s.forNames(ctx, e.Sessions, `DELETE FROM members WHERE session IN`); err != nil {
		return err
	}
	return s.emptyLog(ctx)
}

// forNames runs statements that end in IN, for some of the names at a time.
func (s *Store) forNames(ctx context.Context, names []string, statements ...string) error {
	const batchSize = 200
	for batch := range slices.Chunk(names, batchSize) {
		places, args := make([]string, len(batch)), make([]any, len(batch))
		for i, name := range batch {
			places[i], args[i] = fmt.Sprint("$", i+1), []byte(name)
		}
		err := s.writeIdempotent(ctx, func(t *tx) error {
			for _, statement := range statements {
				t.exec(statement+" ("+strings.Join(places, ", ")+")", args...)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
