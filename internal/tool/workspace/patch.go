package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

// maxDiffBytes is the size above which a file is only said to differ.
const maxDiffBytes = 8 << 20

// Patch is the change of one file or link.
type Patch struct {
	Path   string `json:"path"`
	Change string `json:"change"` // added, changed or deleted
	Diff   string `json:"diff"`   // unified, with git's headers
}

// Patches words the changes between two trees as `git apply` reads them, so folders
// have none. It only counts the changes to git's own files and to commands' kept output.
func Patches(ctx context.Context, from, to *Tree) (patches []Patch, leftOut int, err error) {
	patches = []Patch{}
	for _, change := range Diff(from, to) {
		for _, part := range change.byType() {
			path := cmp.Or(part.Old, part.New).Path
			if names := strings.Split(path, "/"); slices.Contains(names, ".git") || names[0] == toolenv.OutputFolder {
				leftOut++
				continue
			}
			patch, err := part.patch(ctx, from, to)
			if err != nil {
				return nil, 0, err
			}
			patches = append(patches, patch)
		}
	}
	return patches, leftOut, nil
}

// byType splits a change of type into a deletion and an addition, and drops folders.
func (c Change) byType() []Change {
	parts := []Change{c}
	if c.Old != nil && c.New != nil && c.Old.Mode.Type() != c.New.Mode.Type() {
		parts = []Change{{Old: c.Old}, {New: c.New}}
	}
	return slices.DeleteFunc(parts, func(part Change) bool { return cmp.Or(part.Old, part.New).Mode.IsDir() })
}

func (c Change) patch(ctx context.Context, from, to *Tree) (Patch, error) {
	p := Patch{Path: cmp.Or(c.Old, c.New).Path, Change: "changed"}
	oldName, newName := quoted("a/"+p.Path), quoted("b/"+p.Path)
	p.Diff = fmt.Sprintf("diff --git %s %s\n", oldName, newName)
	switch {
	case c.Old == nil:
		p.Change, oldName = "added", "/dev/null"
		p.Diff += fmt.Sprintf("new file mode %o\n", gitMode(c.New.Mode))
	case c.New == nil:
		p.Change, newName = "deleted", "/dev/null"
		p.Diff += fmt.Sprintf("deleted file mode %o\n", gitMode(c.Old.Mode))
	case c.Old.Mode != c.New.Mode:
		p.Diff += fmt.Sprintf("old mode %o\nnew mode %o\n", gitMode(c.Old.Mode), gitMode(c.New.Mode))
	}
	if c.Old != nil && c.New != nil && c.Old.Link == c.New.Link && slices.Equal(c.Old.pieces, c.New.pieces) {
		return p, nil
	}
	before, wasText, err := from.text(ctx, c.Old)
	if err != nil {
		return p, err
	}
	after, isText, err := to.text(ctx, c.New)
	if wasText && isText {
		p.Diff += udiff.Unified(oldName, newName, before, after)
	} else {
		// Without an index line git would not know this for a change, and would apply the next one to this file.
		p.Diff += fmt.Sprintf("index %s..%s\nBinary files %s and %s differ\n", shortHash(c.Old), shortHash(c.New), oldName, newName)
	}
	return p, err
}

// shortHash is zeros for an entry that is missing, as in git.
func shortHash(e *Entry) string {
	var sum [sha256.Size]byte
	if e != nil {
		sum = sha256.Sum256(appendHashes([]byte(e.Link), e.pieces))
	}
	return hex.EncodeToString(sum[:4])
}

// text gives what a diff compares of an entry, which may be nil.
func (t *Tree) text(ctx context.Context, e *Entry) (text string, ok bool, err error) {
	switch {
	case e == nil:
		return "", true, nil
	case e.Size > maxDiffBytes:
		return "", false, nil
	case e.Mode&fs.ModeSymlink != 0:
		return e.Link, utf8.ValidString(e.Link), nil
	}
	data, err := t.Read(ctx, *e)
	return string(data), utf8.Valid(data) && !slices.Contains(data, 0), err
}

func gitMode(mode fs.FileMode) uint32 {
	if mode&fs.ModeSymlink != 0 {
		return 0o120000
	}
	return 0o100000 | uint32(mode.Perm())
}

// quoted spells an unusual name as git does, so that no name can pass for a line of the diff.
func quoted(name string) string {
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	if escaped.String() == name && !strings.Contains(name, " ") {
		return name
	}
	return `"` + escaped.String() + `"`
}
