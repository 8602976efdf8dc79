package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/store"
)

// A root is rootHeader and the hashes of its pages. A page is entries, each of them its path, mode, size, link and hashes.
// A number is a varint, and a text or a list of hashes follows its length in bytes.
const (
	rootHeader     = "orchard tree 1\n"
	entriesPerPage = 48 // on average
)

var errBadTree = fmt.Errorf("the workspace's tree is %w, or a newer orch wrote it", store.ErrDamaged)

func endsPage(entryPath string) bool {
	return crc32.ChecksumIEEE([]byte(entryPath))%entriesPerPage == 0
}

func appendHashes(data []byte, hashes []store.PieceHash) []byte {
	for i := range hashes {
		data = append(data, hashes[i][:]...)
	}
	return data
}

func encodeRoot(pages []store.PieceHash) []byte { return appendHashes([]byte(rootHeader), pages) }

func appendEntry(page []byte, e *Entry) []byte {
	page = append(binary.AppendUvarint(page, uint64(len(e.Path))), e.Path...)
	page = binary.AppendUvarint(page, uint64(e.Mode))
	page = binary.AppendUvarint(page, uint64(e.Size))
	page = append(binary.AppendUvarint(page, uint64(len(e.Link))), e.Link...)
	return appendHashes(binary.AppendUvarint(page, uint64(len(e.pieces)*sha256.Size)), e.pieces)
}

// decoder reads zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.rest, d.failed = nil, true
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) bytes() (data []byte) {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	data, d.rest = d.rest[:length], d.rest[length:]
	return data
}

func decodeHashes(data []byte) (hashes []store.PieceHash, err error) {
	if len(data)%sha256.Size != 0 {
		return nil, errBadTree
	}
	for hash := range slices.Chunk(data, sha256.Size) {
		hashes = append(hashes, store.PieceHash(hash))
	}
	return hashes, nil
}

func decodeRoot(root []byte) ([]store.PieceHash, error) {
	hashes, ours := bytes.CutPrefix(root, []byte(rootHeader))
	if !ours {
		return nil, errBadTree
	}
	return decodeHashes(hashes)
}

func decodePage(entries []Entry, page []byte) ([]Entry, error) {
	for d := (decoder{rest: page}); len(d.rest) > 0; {
		var e Entry
		var err error
		e.Path = string(d.bytes())
		e.Mode = fs.FileMode(d.number())
		e.Size = int64(d.number())
		e.Link = string(d.bytes())
		e.pieces, err = decodeHashes(d.bytes())
		if err != nil || d.failed {
			return nil, errBadTree
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// checkShape wants each entry to stand in a folder of the tree, so that none is ever written through a link.
func checkShape(entries []Entry) error {
	folders := map[string]bool{".": true}
	for i, e := range entries {
		plain := e.Path == path.Clean(e.Path) && !path.IsAbs(e.Path) && e.Path != "." && path.Base(e.Path) != ".." && !strings.Contains(e.Path, "\x00")
		if !plain || !folders[path.Dir(e.Path)] || e.Mode != savedMode(e.Mode) || !isSaved(e.Mode) || (i > 0 && comparePaths(entries[i-1].Path, e.Path) >= 0) {
			return errBadTree
		}
		if e.Mode.IsDir() {
			folders[e.Path] = true
		}
	}
	return nil
}

// isSaved is false for pipes, sockets and devices.
func isSaved(mode fs.FileMode) bool {
	return mode.IsRegular() || mode.Type() == fs.ModeDir || mode.Type() == fs.ModeSymlink
}

// savedMode leaves out setuid and the like, and a link's permissions, which differ between systems and mean nothing.
func savedMode(mode fs.FileMode) fs.FileMode {
	if mode.Type() == fs.ModeSymlink {
		return fs.ModeSymlink | fs.ModePerm
	}
	return mode.Type() | mode.Perm()
}
