package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// restorer makes a folder equal to a tree. It does everything through an os.Root, so no link leads it outside.
type restorer struct {
	root   *os.Root
	source *pieceSource
	// The folder last written in stays open, which saves walking to it for each file.
	dir     *os.Root
	dirPath string
}

// restore leaves alone what is ignored, and what is as it should be. It gives what the folder then holds.
func (t *Tree) restore(ctx context.Context, root *os.Root, ignore Ignore, before map[string]*found) ([]*found, error) {
	present, err := (&scanner{ignore: ignore, before: before, mends: true}).scan(ctx, root)
	if err != nil {
		return nil, err
	}
	kept, err := t.removeOthers(root, present)
	if err != nil {
		return nil, err
	}
	r := &restorer{root: root, source: &pieceSource{store: t.store}}
	defer r.leaveFolder()
	for _, e := range t.Entries {
		if kept[e.Path] == nil {
			r.source.wanted = append(r.source.wanted, e.pieces...)
		}
	}
	all := make([]*found, len(t.Entries))
	for i, e := range t.Entries {
		if all[i] = kept[e.Path]; all[i] == nil {
			if all[i], err = r.create(ctx, e); err != nil {
				return nil, err
			}
		}
	}
	// A folder gets its mode last, since that may forbid writing in it.
	for i, e := range slices.Backward(t.Entries) {
		if e.Mode.IsDir() && (all[i].Mode != e.Mode || kept[e.Path] == nil) {
			all[i].Mode = e.Mode
			if err := root.Chmod(e.Path, e.Mode); err != nil {
				return nil, about(e.Path, err)
			}
		}
	}
	return all, nil
}

// removeOthers removes all that the tree lacks or has otherwise, and gives the rest by path.
func (t *Tree) removeOthers(root *os.Root, present []*found) (map[string]*found, error) {
	kept := map[string]*found{}
	for _, f := range present {
		if parent := path.Dir(f.Path); parent != "." && kept[parent] == nil {
			continue // It has gone with its folder.
		}
		at, wanted := slices.BinarySearchFunc(t.Entries, f.Path, func(e Entry, name string) int { return comparePaths(e.Path, name) })
		if wanted && (f.Mode.IsDir() && t.Entries[at].Mode.IsDir() || f.known && f.equal(&t.Entries[at])) {
			kept[f.Path] = f
		} else if err := removeAll(root, f.Path); err != nil {
			return nil, about(f.Path, err)
		}
	}
	return kept, nil
}

// removeAll also removes folders that forbid it, as Go's cache of modules does.
func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(root.FS(), name, func(inner string, d fs.DirEntry, _ error) error { // The second removal tells of what fails here.
		if d != nil && d.IsDir() {
			_ = root.Chmod(inner, ownerAccess)
		}
		return nil
	})
	return root.RemoveAll(name)
}

func (r *restorer) leaveFolder() {
	if r.dir != nil {
		_ = r.dir.Close()
	}
	r.dir = nil
}

func (r *restorer) create(ctx context.Context, e Entry) (*found, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if parent := path.Dir(e.Path); r.dir == nil || parent != r.dirPath {
		r.leaveFolder()
		dir, err := r.root.OpenRoot(parent)
		if err != nil {
			return nil, about(parent, err)
		}
		r.dir, r.dirPath = dir, parent
	}
	file, err := r.place(e)
	if errors.Is(err, fs.ErrExist) { // It is ignored now, but was not when the tree was saved.
		if err = removeAll(r.dir, path.Base(e.Path)); err == nil {
			file, err = r.place(e)
		}
	}
	made := &found{Entry: e, known: true}
	if file == nil {
		return made, about(e.Path, err)
	}
	made.print, err = r.fill(ctx, file, e)
	return made, errors.Join(err, about(e.Path, file.Close()))
}

// place makes an entry, and gives it open if it is a file.
func (r *restorer) place(e Entry) (*os.File, error) {
	name := path.Base(e.Path)
	switch e.Mode.Type() {
	case fs.ModeDir:
		return nil, r.dir.Mkdir(name, ownerAccess)
	case fs.ModeSymlink:
		return nil, r.dir.Symlink(e.Link, name)
	}
	return r.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (r *restorer) fill(ctx context.Context, file *os.File, e Entry) (fingerprint, error) {
	for range e.pieces {
		piece, err := r.source.next(ctx)
		if err != nil {
			return fingerprint{}, err
		}
		if _, err := file.Write(piece); err != nil {
			return fingerprint{}, about(e.Path, err)
		}
	}
	if err := file.Chmod(e.Mode); err != nil {
		return fingerprint{}, about(e.Path, err)
	}
	info, err := file.Stat()
	if err != nil {
		return fingerprint{}, about(e.Path, err)
	}
	return fingerprintOf(info), nil
}

// WriteOut writes the tree into a folder that is missing or empty, and nowhere else.
func (t *Tree) WriteOut(ctx context.Context, folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	held, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	if len(held) > 0 {
		return &Error{fmt.Sprintf("the folder %q is not empty", folder)}
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	_, err = t.restore(ctx, root, nil, nil)
	return errors.Join(err, root.Close())
}
