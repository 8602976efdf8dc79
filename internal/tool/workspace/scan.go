package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	ownerAccess = 0o700
	maxDepth    = 500
)

// found is an entry on disk. Its pieces are known only while its fingerprint shows that it has not changed.
type found struct {
	Entry
	print fingerprint
	known bool
}

// fingerprint changes when a file does. No program can set a file's time of change back.
type fingerprint struct {
	size, modified, changed int64
	inode                   uint64
}

// scanner lists a folder without following a link, and reads no file.
type scanner struct {
	ignore Ignore
	before map[string]*found
	// mends gives the owner full access to each folder, as a restore needs.
	mends bool
	most  int64 // entries, past which it goes into no further folder; 0 for no limit

	seen    atomic.Int64
	workers chan struct{}
}

func (s *scanner) scan(ctx context.Context, root *os.Root) ([]*found, error) {
	s.workers = make(chan struct{}, runtime.GOMAXPROCS(0))
	return s.folder(ctx, root, "")
}

// folder lists what a folder holds, at any depth. prefix is its path with a slash, or empty.
func (s *scanner) folder(ctx context.Context, dir *os.Root, prefix string) ([]*found, error) {
	if strings.Count(prefix, "/") > maxDepth {
		return nil, &Error{fmt.Sprintf("folders may nest at most %d deep, and %.100q does more", maxDepth, prefix)}
	}
	children, err := s.children(dir, prefix)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	if seen := s.seen.Add(int64(len(children))); s.most > 0 && seen > s.most {
		return children, nil
	}
	held := make([][]*found, len(children))
	var group errgroup.Group
	for i, child := range children {
		if !child.Mode.IsDir() {
			continue
		}
		descend := func() (err error) {
			held[i], err = s.descend(ctx, dir, child.Path[len(prefix):], child)
			return err
		}
		select {
		case s.workers <- struct{}{}:
			group.Go(func() error {
				defer func() { <-s.workers }()
				return descend()
			})
		default:
			err = cmp.Or(err, descend())
		}
	}
	err = cmp.Or(group.Wait(), err)
	all := make([]*found, 0, len(children))
	for i, child := range children {
		all = append(append(all, child), held[i]...)
	}
	return all, err
}

func (s *scanner) descend(ctx context.Context, parent *os.Root, name string, folder *found) ([]*found, error) {
	if s.mends && folder.Mode&ownerAccess != ownerAccess {
		folder.Mode |= ownerAccess
		if err := parent.Chmod(name, folder.Mode); err != nil {
			return nil, about(folder.Path, err)
		}
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return nil, about(folder.Path, err)
	}
	all, err := s.folder(ctx, dir, folder.Path+"/")
	return all, errors.Join(err, dir.Close())
}

func (s *scanner) children(dir *os.Root, prefix string) ([]*found, error) {
	opened, err := dir.Open(".")
	if err != nil {
		return nil, about(prefix, err)
	}
	infos, err := opened.Readdir(-1)
	if err := errors.Join(err, opened.Close()); err != nil {
		return nil, about(prefix, err)
	}
	children := make([]*found, 0, len(infos))
	for _, info := range infos {
		name := prefix + info.Name()
		if s.ignore != nil && s.ignore(name, info.IsDir()) {
			continue
		}
		child := s.recognise(name, info)
		if child.Mode.Type() == fs.ModeSymlink {
			if child.Link, err = dir.Readlink(info.Name()); err != nil {
				return nil, about(name, err)
			}
		}
		children = append(children, child)
	}
	slices.SortFunc(children, func(a, b *found) int { return strings.Compare(a.Path, b.Path) })
	return children, nil
}

func (s *scanner) recognise(name string, info fs.FileInfo) *found {
	mode := savedMode(info.Mode())
	if !mode.IsRegular() {
		return &found{Entry: Entry{Path: name, Mode: mode}, known: true}
	}
	now := fingerprintOf(info)
	if last := s.before[name]; last != nil && last.print == now && last.Mode == mode {
		return last
	}
	return &found{Entry: Entry{Path: name, Mode: mode, Size: info.Size()}, print: now}
}

// Error is a fault of the folder's, and not of the store's.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

// about names a path of the workspace in an error, and not the worker's own folder.
func about(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	} else if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	if err == nil {
		return nil
	}
	return &Error{fmt.Sprintf("%.200q: %v", cmp.Or(name, "."), err)}
}
