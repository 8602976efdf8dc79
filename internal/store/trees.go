package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/ir"
)

// A workspace's tree is made of pieces, of which only its reader knows the form. Unlike a blob, a piece has no
// record of each run that needs it, since one tree has thousands: a run notes its trees, and gc follows them.

// PieceHash is the SHA-256 of a piece.
type PieceHash = [sha256.Size]byte

// Piece is content with its hash.
type Piece struct {
	Hash PieceHash
	Data []byte
}

// PiecesAtOnce is the most pieces that one call takes.
const PiecesAtOnce = 200

const (
	// freshFor is how long a piece that was written need not be written again. It is far less than gc's grace.
	freshFor = time.Hour
	// worthAsking is the size from which it is quicker to ask which pieces the store has than to send them all.
	worthAsking = 256 << 10
)

// PutPieces stores pieces. With a tree's hash, it notes in the same transaction that a run needs that tree.
func (s *Store) PutPieces(ctx context.Context, pieces []Piece, tree, run string) error {
	return s.putPieces(ctx, pieces, tree, run, nil)
}

// PutTree is PutPieces for a new tree's last pieces. It fails with ErrSwept unless Sweeps is still what it was before the first.
func (s *Store) PutTree(ctx context.Context, pieces []Piece, tree, run string, sweeps int64) error {
	return s.putPieces(ctx, pieces, tree, run, &sweeps)
}

func (s *Store) putPieces(ctx context.Context, pieces []Piece, tree, run string, sweeps *int64) error {
	pieces, err := s.withoutFresh(ctx, pieces)
	if err != nil || (len(pieces) == 0 && tree == "") {
		return err
	}
	// Writers that take rows in one order cannot deadlock.
	slices.SortFunc(pieces, func(a, b Piece) int { return bytes.Compare(a.Hash[:], b.Hash[:]) })
	pieces = slices.CompactFunc(pieces, func(a, b Piece) bool { return a.Hash == b.Hash })
	now := time.Now().UnixMilli()
	rows, args := make([]string, len(pieces)), []any{now}
	for i, piece := range pieces {
		args = append(args, piece.Hash[:], notNull(piece.Data))
		rows[i] = fmt.Sprintf("($1, $%d, $%d)", len(args)-1, len(args))
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.admit(run)
		var swept int64
		if sweeps != nil && t.scan(column(&swept), sweepsQuery) && swept != *sweeps {
			return ErrSwept
		}
		if len(pieces) > 0 {
			t.exec(`INSERT INTO pieces (written, hash, data) VALUES `+strings.Join(rows, ", ")+` ON CONFLICT (hash) DO UPDATE SET written = excluded.written`, args...)
		}
		if tree != "" {
			t.exec(`INSERT INTO tree_uses (run, tree, written) VALUES ($1, $2, $3) ON CONFLICT (run, tree) DO UPDATE SET written = excluded.written`, []byte(run), tree, now)
		}
		return nil
	})
}

func (s *Store) withoutFresh(ctx context.Context, pieces []Piece) ([]Piece, error) {
	size, hashes := 0, make([]PieceHash, len(pieces))
	for i, piece := range pieces {
		size, hashes[i] = size+len(piece.Data), piece.Hash
	}
	pieces = slices.Clone(pieces)
	if size < worthAsking {
		return pieces, nil
	}
	among, args := hashList(hashes)
	args = append(args, time.Now().Add(-freshFor).UnixMilli())
	fresh, err := collect(ctx, s, column[string], fmt.Sprintf(`SELECT hash FROM pieces WHERE hash IN %s AND written >= $%d`, among, len(args)), args...)
	return slices.DeleteFunc(pieces, func(p Piece) bool { return slices.Contains(fresh, string(p.Hash[:])) }), err
}

func hashList(hashes []PieceHash) (list string, args []any) {
	places := make([]string, len(hashes))
	for i := range hashes {
		places[i], args = fmt.Sprint("$", i+1), append(args, hashes[i][:])
	}
	return "(" + strings.Join(places, ", ") + ")", args
}

// Pieces gives the content of each hash, having checked it.
func (s *Store) Pieces(ctx context.Context, hashes []PieceHash) ([][]byte, error) {
	among, args := hashList(hashes)
	found, err := collect(ctx, s, column[[]byte], `SELECT data FROM pieces WHERE hash IN `+among, args...)
	if err != nil {
		return nil, err
	}
	byHash := make(map[PieceHash][]byte, len(found))
	for _, data := range found {
		byHash[sha256.Sum256(data)] = data
	}
	contents := make([][]byte, len(hashes))
	for i, hash := range hashes {
		var intact bool
		if contents[i], intact = byHash[hash]; !intact {
			return nil, fmt.Errorf("piece %x of the workspace is %w, or is damaged", hash, ErrNotFound)
		}
	}
	return contents, nil
}

// FindLoosePieces adds to garbage the pieces of no tree that a remaining run or session needs. follow gives those of one tree.
func (s *Store) FindLoosePieces(ctx context.Context, g *Garbage, follow Follow) error {
	type piece struct {
		hash []byte
		size int64
	}
	// Pieces are read before what refers to them, so that a new one cannot seem unused.
	old, err := collect(long(ctx), s, func(p *piece) []any { return []any{&p.hash, &p.size} }, `SELECT hash, length(data) FROM pieces WHERE written < $1`, g.before)
	if err != nil || len(old) == 0 {
		return err
	}
	trees, err := s.neededTrees(long(ctx), g)
	if err != nil {
		return err
	}
	needed := map[PieceHash]bool{}
	for _, tree := range trees {
		if err := follow(tree, needed); err != nil {
			return err
		}
	}
	for _, p := range old {
		if !needed[PieceHash(p.hash)] {
			g.pieces, g.Blobs, g.Bytes = append(g.pieces, p.hash), g.Blobs+1, g.Bytes+p.size
		}
	}
	return nil
}

func (s *Store) neededTrees(ctx context.Context, g *Garbage) (trees []string, err error) {
	type holder struct{ name, tree string }
	fields := func(h *holder) []any { return []any{&h.name, &h.tree} }
	// Sessions come first: a tree that one gives up meanwhile has been noted by the run that changed it.
	sessions, err := collect(ctx, s, fields, `SELECT scope, data FROM state WHERE name_hash = $1`, digest([]byte(ir.WorkspaceState)))
	if err != nil {
		return nil, err
	}
	runs, err := collect(ctx, s, fields, `SELECT run, tree FROM tree_uses`)
	if err != nil {
		return nil, err
	}
	goneRuns, goneScopes := setOf(g.runs), setOf(g.scopes)
	for _, session := range sessions {
		var tree string
		if err := json.Unmarshal([]byte(session.tree), &tree); err != nil {
			return nil, fmt.Errorf("a session's workspace is %w", ErrDamaged)
		}
		if tree != "" && !goneScopes[session.name] {
			trees = append(trees, tree)
		}
	}
	for _, run := range runs {
		if !goneRuns[run.name] {
			trees = append(trees, run.tree)
		}
	}
	return trees, nil
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
