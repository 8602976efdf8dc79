// Package workspace saves a folder to the store by content, and makes any folder equal to what was saved.
//
// A tree is a list of entries, cut into pages, whose hashes make its root. Pages end where the paths say,
// and files are cut where their content says, so a small change stores little however large the folder is.
package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/orchard/orchard/internal/store"
)

// Entry is a file, a folder or a symbolic link.
type Entry struct {
	Path string      // with slashes
	Mode fs.FileMode // its type and its permissions
	Size int64       // of a file
	Link string      // a link's target

	pieces []store.PieceHash
}

func (e *Entry) equal(other *Entry) bool {
	return e.Mode == other.Mode && e.Link == other.Link && slices.Equal(e.pieces, other.pieces)
}

// Tree is a folder as it was saved.
type Tree struct {
	Hash    string
	Entries []Entry // each folder, then what it holds, by name

	store *store.Store
	pages []store.PieceHash
}

// comparePaths orders paths as a tree has them.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Load reads a tree's entries from the store.
func Load(ctx context.Context, s *store.Store, hash string) (*Tree, error) {
	_, pages, err := loadRoot(ctx, s, hash)
	if err != nil {
		return nil, err
	}
	t := &Tree{Hash: hash, store: s, pages: pages}
	if t.Entries, err = loadPages(ctx, s, pages); err != nil {
		return nil, err
	}
	return t, checkShape(t.Entries)
}

func loadRoot(ctx context.Context, s *store.Store, hash string) (root store.PieceHash, pages []store.PieceHash, err error) {
	sum, err := hex.DecodeString(hash)
	if err != nil || len(sum) != sha256.Size {
		return root, nil, fmt.Errorf("the workspace's tree %.80q is %w", hash, store.ErrNotFound)
	}
	root = store.PieceHash(sum)
	data, err := s.Pieces(ctx, []store.PieceHash{root})
	if err != nil {
		return root, nil, err
	}
	pages, err = decodeRoot(data[0])
	return root, pages, err
}

func loadPages(ctx context.Context, s *store.Store, pages []store.PieceHash) (entries []Entry, err error) {
	source := &pieceSource{store: s, wanted: pages}
	for range pages {
		page, err := source.next(ctx)
		if err != nil {
			return nil, err
		}
		if entries, err = decodePage(entries, page); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// FindGarbage adds to garbage the pieces of the trees that nothing needs.
func FindGarbage(ctx context.Context, s *store.Store, g *store.Garbage) error {
	return s.FindLoosePieces(ctx, g, Follower(ctx, s))
}

// Follower reads trees for one search of the store.
func Follower(ctx context.Context, s *store.Store) store.Follow {
	read := map[store.PieceHash]bool{}
	return func(tree string, needed map[store.PieceHash]bool) error { return follow(ctx, s, tree, needed, read) }
}

// follow marks the pieces of a tree as needed, and reads no page twice.
func follow(ctx context.Context, s *store.Store, hash string, needed, read map[store.PieceHash]bool) error {
	root, pages, err := loadRoot(ctx, s, hash)
	if errors.Is(err, store.ErrNotFound) { // Nothing can be restored from it, so it keeps nothing.
		return nil
	}
	if err != nil {
		return err
	}
	needed[root] = true
	pages = slices.DeleteFunc(pages, func(page store.PieceHash) bool { return read[page] })
	entries, err := loadPages(ctx, s, pages)
	for _, page := range pages {
		needed[page], read[page] = true, true
	}
	for _, e := range entries {
		for _, piece := range e.pieces {
			needed[piece] = true
		}
	}
	return err
}

// pieceSource gives pieces in order, and holds one batch of them at a time.
type pieceSource struct {
	store  *store.Store
	wanted []store.PieceHash
	ready  [][]byte
}

func (p *pieceSource) next(ctx context.Context) (piece []byte, err error) {
	if len(p.ready) == 0 {
		n := min(len(p.wanted), store.PiecesAtOnce)
		if p.ready, err = p.store.Pieces(ctx, p.wanted[:n]); err != nil {
			return nil, err
		}
		p.wanted = p.wanted[n:]
	}
	piece, p.ready = p.ready[0], p.ready[1:]
	return piece, nil
}

// Read gives a file's content.
func (t *Tree) Read(ctx context.Context, e Entry) ([]byte, error) {
	var content bytes.Buffer
	source := &pieceSource{store: t.store, wanted: e.pieces}
	for range e.pieces {
		piece, err := source.next(ctx)
		if err != nil {
			return nil, err
		}
		content.Write(piece)
	}
	return content.Bytes(), nil
}

// Change is an entry that differs between two trees. Old or New is nil if that tree lacks it.
type Change struct{ Old, New *Entry }

// Diff lists the changes from one tree to another, in their order.
func Diff(from, to *Tree) (changes []Change) {
	before, after := from.Entries, to.Entries
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || (len(before) > 0 && comparePaths(before[0].Path, after[0].Path) < 0):
			changes, before = append(changes, Change{Old: &before[0]}), before[1:]
		case len(before) == 0 || before[0].Path != after[0].Path:
			changes, after = append(changes, Change{New: &after[0]}), after[1:]
		default:
			if !before[0].equal(&after[0]) {
				changes = append(changes, Change{&before[0], &after[0]})
			}
			before, after = before[1:], after[1:]
		}
	}
	return changes
}
