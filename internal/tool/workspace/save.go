package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/restic/chunker"

	"github.com/orchard/orchard/internal/store"
)

// Where files are cut decides a tree's hash, so these never change.
const (
	cutPolynomial = chunker.Pol(0x3DA3358B4DC173)
	uncutBytes    = 32 << 10 // a file of this size or less is one piece
	leastPiece    = 8 << 10
	largestPiece  = 128 << 10
	cutBits       = 13
)

const batchBytes = 4 << 20

// saver writes one tree.
type saver struct {
	store  *store.Store
	root   *os.Root
	run    string
	stored map[store.PieceHash]bool // pieces of the tree before, which its use keeps in the store
	batch  []store.Piece
	bytes  int
	cutter *chunker.Chunker
	buffer []byte
}

// save stores the entries that a scan has found, and notes that a run needs their tree.
func (s *saver) save(ctx context.Context, all []*found, run string) (hash string, pages []store.PieceHash, err error) {
	s.run = run
	unread := slices.DeleteFunc(slices.Clone(all), func(f *found) bool { return f.known })
	for {
		hash, pages, err = s.saveOnce(ctx, all)
		if !errors.Is(err, store.ErrSwept) {
			return hash, pages, err
		}
		s.batch, s.bytes = s.batch[:0], 0
		for _, f := range unread {
			f.known = false
		}
	}
}

func (s *saver) saveOnce(ctx context.Context, all []*found) (hash string, pages []store.PieceHash, err error) {
	sweeps, err := s.store.Sweeps(ctx)
	if err != nil {
		return "", nil, err
	}
	var page []byte
	for i, f := range all {
		if !f.known {
			if err := s.readFile(ctx, f); err != nil {
				return "", nil, err
			}
		}
		page = appendEntry(page, &f.Entry)
		if endsPage(f.Path) || i == len(all)-1 {
			if pages, err = s.add(ctx, pages, page); err != nil {
				return "", nil, err
			}
			page = page[:0]
		}
	}
	root, err := s.add(ctx, nil, encodeRoot(pages))
	if err != nil {
		return "", nil, err
	}
	hash = hex.EncodeToString(root[0][:])
	return hash, pages, s.store.PutTree(ctx, s.batch, hash, s.run, sweeps)
}

// add puts a copy of a piece in the batch, and appends its hash to a list.
func (s *saver) add(ctx context.Context, hashes []store.PieceHash, data []byte) ([]store.PieceHash, error) {
	hash := sha256.Sum256(data)
	if s.stored[hash] {
		return append(hashes, hash), nil
	}
	if len(s.batch) == store.PiecesAtOnce || s.bytes > batchBytes {
		if err := s.store.PutPieces(ctx, s.batch, "", s.run); err != nil {
			return nil, err
		}
		s.batch, s.bytes = s.batch[:0], 0
	}
	s.batch = append(s.batch, store.Piece{Hash: hash, Data: bytes.Clone(data)})
	s.bytes += len(data)
	return append(hashes, hash), nil
}

func (s *saver) readFile(ctx context.Context, f *found) error {
	file, err := s.root.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may have become a pipe since the scan.
	if err != nil {
		return about(f.Path, err)
	}
	defer func() { _ = file.Close() }()
	next := s.piecesOf(io.LimitReader(file, f.Size), f.Size)
	for f.Size, f.pieces = 0, nil; ctx.Err() == nil; {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			f.known = true
			return nil
		}
		if err != nil {
			return about(f.Path, err)
		}
		f.Size += int64(len(piece))
		if f.pieces, err = s.add(ctx, f.pieces, piece); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// piecesOf gives a function that reads the next piece, which is valid until the one after it.
func (s *saver) piecesOf(file io.Reader, size int64) func() ([]byte, error) {
	s.buffer = slices.Grow(s.buffer[:0], largestPiece)
	if size <= uncutBytes {
		return func() ([]byte, error) {
			n, err := io.ReadFull(file, s.buffer[:uncutBytes])
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = nil
			}
			return s.buffer[:n], err
		}
	}
	if s.cutter == nil {
		s.cutter = chunker.New(file, cutPolynomial)
	}
	s.cutter.Reset(file, cutPolynomial, chunker.WithBoundaries(leastPiece, largestPiece), chunker.WithAverageBits(cutBits))
	return func() ([]byte, error) {
		chunk, err := s.cutter.Next(s.buffer)
		return chunk.Data, err
	}
}

// scanToSave lists what is saved of a folder, unless that is too much.
func scanToSave(ctx context.Context, root *os.Root, ignore Ignore, before map[string]*found, within limits) ([]*found, error) {
	all, err := (&scanner{ignore: ignore, before: before, most: 2 * within.entries}).scan(ctx, root)
	if err != nil {
		return nil, err
	}
	if int64(len(all)) <= 2*within.entries { // Otherwise the scan is not whole, and must fail.
		all = slices.DeleteFunc(all, func(f *found) bool { return !isSaved(f.Mode) })
	}
	return all, within.check(all)
}

// SaveTemplate stores a folder as a run's first tree, and gives its hash. With no folder, the tree is empty.
func SaveTemplate(ctx context.Context, s *store.Store, run, folder string, ignore Ignore) (hash string, err error) {
	writer := &saver{store: s}
	var all []*found
	if folder != "" {
		if writer.root, err = os.OpenRoot(folder); err != nil {
			return "", about("", err)
		}
		defer func() { _ = writer.root.Close() }()
		if all, err = scanToSave(ctx, writer.root, ignore, nil, stated); err != nil {
			return "", err
		}
	}
	hash, _, err = writer.save(ctx, all, run)
	return hash, err
}
