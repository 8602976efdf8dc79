package store

import (
	"context"
	"errors"
	"slices"
)

// An erasure gives loose pieces no grace, so it may take those of a tree that another run is still saving.
// Each side therefore checks the other: a sweep that no tree has been noted since it followed them,
// and a saver that there has been no sweep since it began.

// ErrSwept refuses a tree whose pieces may have been deleted while it was being saved. Save it again.
var ErrSwept = errors.New("loose pieces were deleted while the tree was being saved")

var errNewTrees = errors.New("runs keep saving workspaces too quickly for loose pieces to be told from theirs")

const (
	sweepsQuery = `SELECT sweeps FROM meta`
	treesQuery  = `SELECT count(*), coalesce(max(written), 0) FROM tree_uses`
)

// Sweeps counts how often pieces have been deleted with no grace.
func (s *Store) Sweeps(ctx context.Context) (int64, error) {
	counts, err := collect(ctx, s, column[int64], sweepsQuery)
	if len(counts) == 0 {
		return 0, err
	}
	return counts[0], nil
}

// treeStamp changes when a tree is noted.
type treeStamp struct{ count, latest int64 }

func (m *treeStamp) fields() []any { return []any{&m.count, &m.latest} }

// sweepPieces deletes every piece that no tree needs, and counts them in g.
func (s *Store) sweepPieces(ctx context.Context, g *Garbage, follow Follow) error {
	const batchSize, mostSetbacks = 2000, 100
	type piece struct {
		hash []byte
		size int64
	}
	loose, err := collect(ctx, s, func(p *piece) []any { return []any{&p.hash, &p.size} }, `SELECT hash, length(data) FROM pieces`)
	if err != nil {
		return err
	}
	needed, followed := map[PieceHash]bool{}, map[string]bool{}
	for setbacks := 0; len(loose) > 0; {
		stamp, err := s.followNewTrees(ctx, follow, needed, followed)
		if err != nil {
			return err
		}
		loose = slices.DeleteFunc(loose, func(p piece) bool { return needed[PieceHash(p.hash)] })
		batch := loose[:min(len(loose), batchSize)]
		if len(batch) == 0 {
			break
		}
		err = s.writeIdempotent(ctx, func(t *tx) error {
			t.lock(s.dialect.lockBars) // Every saver reads the bars first.
			var now treeStamp
			if t.scan(now.fields(), treesQuery); now != stamp {
				return errNewTrees
			}
			t.exec(`UPDATE meta SET sweeps = sweeps + 1`)
			hashes := make([]PieceHash, len(batch))
			for i, p := range batch {
				hashes[i] = PieceHash(p.hash)
			}
			among, args := hashList(hashes)
			t.exec(`DELETE FROM pieces WHERE hash IN `+among, args...)
			return nil
		})
		if errors.Is(err, errNewTrees) && setbacks < mostSetbacks {
			setbacks++
			continue
		}
		if err != nil {
			return err
		}
		for _, p := range batch {
			g.Blobs, g.Bytes = g.Blobs+1, g.Bytes+p.size
		}
		loose, setbacks = loose[len(batch):], 0
	}
	return nil
}

func (s *Store) followNewTrees(ctx context.Context, follow Follow, needed map[PieceHash]bool, followed map[string]bool) (treeStamp, error) {
	stamps, err := collect(ctx, s, (*treeStamp).fields, treesQuery)
	if err != nil {
		return treeStamp{}, err
	}
	trees, err := s.neededTrees(ctx, &Garbage{})
	if err != nil {
		return treeStamp{}, err
	}
	for _, tree := range trees {
		if followed[tree] {
			continue
		}
		if err := follow(tree, needed); err != nil {
			return treeStamp{}, err
		}
		followed[tree] = true
	}
	return stamps[0], nil
}
