package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/orchard/orchard/internal/store"
)

const (
	lockSuffix = ".lock"
	allTurns   = 1 << 20
	// settling is how long a new copy is left alone by other workers, since its lock is made before it is taken.
	settling = 5 * time.Second
)

// Copy is one worker's folder for one run's workspace. It holds whichever tree the last call asked for.
type Copy struct {
	Dir  string // the workspace
	Temp string

	store  *store.Store
	run    string
	base   string
	lock   *flock.Flock // shows other workers that this one is alive
	turns  *semaphore.Weighted
	limits limits

	tree  string // empty while the folder may differ from every tree
	pages []store.PieceHash
	index map[string]*found // the files whose content is known
}

// CopiesIn gives the folder for a worker's copies, from its data folder if it has one.
func CopiesIn(home string) string {
	if home == "" {
		return filepath.Join(os.TempDir(), fmt.Sprint("orchard-workspaces-", os.Getuid()))
	}
	return filepath.Join(home, "workspaces")
}

// NewCopy makes an empty one beneath a folder that workers may share.
func NewCopy(s *store.Store, run, parent string) (*Copy, error) {
	base, err := filepath.Abs(filepath.Join(parent, strings.ToLower(rand.Text()[:16])))
	if err != nil {
		return nil, err
	}
	c := &Copy{
		Dir: filepath.Join(base, "workspace"), Temp: filepath.Join(base, "tmp"),
		store: s, run: run, base: base, lock: flock.New(base + lockSuffix), turns: semaphore.NewWeighted(allTurns), limits: stated,
	}
	if err := os.MkdirAll(parent, ownerAccess); err != nil {
		return nil, err
	}
	if !isOurs(parent) {
		return nil, fmt.Errorf("%s belongs to another user", parent)
	}
	if err := c.lock.Lock(); err != nil {
		return nil, err
	}
	return c, nil
}

// isOurs guards against a folder, or a link, that another user has put in the shared temporary one.
func isOurs(folder string) bool {
	info, err := os.Lstat(folder)
	return err == nil && ownerOf(info) == os.Geteuid()
}

// Close removes the folder.
func (c *Copy) Close() error { return remove(c.lock) }

func remove(held *flock.Flock) error {
	parent, err := os.OpenRoot(filepath.Dir(held.Path()))
	if err != nil {
		return errors.Join(err, held.Close())
	}
	name := filepath.Base(held.Path())
	err = errors.Join(removeAll(parent, strings.TrimSuffix(name, lockSuffix)), held.Close())
	if err == nil {
		err = parent.Remove(name)
	}
	return errors.Join(err, parent.Close())
}

// Sweep removes the copies of workers that have died.
func Sweep(parent string) {
	if !isOurs(parent) { // Most workers have never had a workspace.
		return
	}
	entries, _ := os.ReadDir(parent) // The next sweep tries again.
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasSuffix(entry.Name(), lockSuffix) || time.Since(info.ModTime()) < settling {
			continue
		}
		lock := flock.New(filepath.Join(parent, entry.Name()))
		if free, _ := lock.TryLock(); free {
			_ = remove(lock) // The next sweep tries again.
		}
	}
}

// Enter makes the folder hold a tree, and keeps it so until leave is called. A call that writes has the folder to itself,
// and unless it saves, the next call rolls its changes back.
func (c *Copy) Enter(ctx context.Context, tree string, ignore Ignore, writes bool) (leave func(), err error) {
	if !writes {
		if err := c.turns.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		if c.holds(tree) {
			return func() { c.turns.Release(1) }, nil
		}
		c.turns.Release(1)
	}
	if err := c.turns.Acquire(ctx, allTurns); err != nil {
		return nil, err
	}
	if !c.holds(tree) {
		if err := c.restore(ctx, tree, ignore); err != nil {
			c.turns.Release(allTurns)
			return nil, err
		}
	}
	if writes {
		c.tree = ""
		return func() { c.turns.Release(allTurns) }, nil
	}
	c.turns.Release(allTurns - 1)
	return func() { c.turns.Release(1) }, nil
}

// holds also sees whether somebody has removed the folder.
func (c *Copy) holds(tree string) bool {
	_, err := os.Lstat(c.Dir)
	return c.tree == tree && err == nil
}

func (c *Copy) restore(ctx context.Context, hash string, ignore Ignore) error {
	c.tree = ""
	// A fork, or a session's next turn, begins from a tree that another run has saved.
	if err := c.store.PutPieces(ctx, nil, hash, c.run); err != nil {
		return err
	}
	tree, err := Load(ctx, c.store, hash)
	if err != nil {
		return err
	}
	if err := c.prepareFolders(); err != nil {
		return about("", err)
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return about("", err)
	}
	defer func() { _ = root.Close() }()
	all, err := tree.restore(ctx, root, ignore, c.index)
	if err != nil {
		return err
	}
	now, err := c.now()
	if err == nil {
		c.remember(hash, tree.pages, all, now)
	}
	return err
}

// prepareFolders also empties the temporary one, so that a call which is made again does not find what it left there.
func (c *Copy) prepareFolders() error {
	if err := os.MkdirAll(c.Dir, ownerAccess); err != nil {
		return err
	}
	base, err := os.OpenRoot(c.base)
	if err != nil {
		return err
	}
	temp := filepath.Base(c.Temp)
	return errors.Join(base.Chmod(filepath.Base(c.Dir), ownerAccess), removeAll(base, temp), base.Mkdir(temp, ownerAccess), base.Close())
}

// now reads the file system's own clock, which may be coarser than the system's.
func (c *Copy) now() (int64, error) {
	if err := os.Chtimes(c.base, time.Time{}, time.Now()); err != nil {
		return 0, about("", err)
	}
	info, err := os.Lstat(c.base)
	if err != nil {
		return 0, about("", err)
	}
	return fingerprintOf(info).changed, nil
}

// remember leaves out a file that was changed in the clock's current tick, since a second change in it would not show.
func (c *Copy) remember(tree string, pages []store.PieceHash, all []*found, now int64) {
	if c.index == nil || len(c.index) > 2*len(all) {
		c.index = make(map[string]*found, len(all))
	}
	for _, f := range all {
		if f.Mode.IsRegular() && f.print.changed < now {
			c.index[f.Path] = f
		} else {
			delete(c.index, f.Path)
		}
	}
	c.tree, c.pages = tree, slices.Clone(pages)
}

// Save stores what a call that has entered to write has changed, and gives the tree's hash.
func (c *Copy) Save(ctx context.Context, ignore Ignore) (string, error) {
	now, err := c.now()
	if err != nil {
		return "", err
	}
	// The folder's own mode is in no tree, so it must not differ between this copy and another.
	if err := os.Chmod(c.Dir, ownerAccess); err != nil {
		return "", about("", err)
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return "", about("", err)
	}
	defer func() { _ = root.Close() }()
	all, err := scanToSave(ctx, root, ignore, c.index, c.limits)
	if err != nil {
		return "", err
	}
	writer := &saver{store: c.store, root: root, stored: c.storedPieces(all)}
	hash, pages, err := writer.save(ctx, all, c.run)
	if err == nil {
		c.remember(hash, pages, all, now)
	}
	return hash, err
}

// storedPieces are those that a save need not send again: the last tree's pages, and what the changed files held before.
func (c *Copy) storedPieces(all []*found) map[store.PieceHash]bool {
	stored := map[store.PieceHash]bool{}
	for _, page := range c.pages {
		stored[page] = true
	}
	for _, f := range all {
		if f.known || c.index[f.Path] == nil {
			continue
		}
		for _, piece := range c.index[f.Path].pieces {
			stored[piece] = true
		}
	}
	return stored
}
