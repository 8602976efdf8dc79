package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	maxPathBytes = 4096
	maxLinks     = 40
)

type access string

const (
	reading access = "read"
	writing access = "write"
	// Only a workspace has these.
	editing  access = "edit"
	moving   access = "move"
	deleting access = "delete"
)

var errOutside = errors.New("it is outside the root folder")

// fence holds the rules for one root. They are applied to a path with its links
// followed. The os.Root then keeps the call inside even if the links change meanwhile.
type fence struct {
	folder    string      // the root: absolute, and with no links
	home      string      // the data folder likewise, or empty
	homeInfo  fs.FileInfo // nil if it does not exist
	secrets   []string    // the dotenv files, with no links
	workspace string      // the top of the workspace that holds the root, with no links, or empty
}

// place is a path that passed the fence.
type place struct {
	fence
	root *os.Root
	name string // from the root, with no links
}

func locate(ctx context.Context, root, path string, use access) (*place, error) {
	switch {
	case len(path) > maxPathBytes:
		return nil, fmt.Errorf("a path may have %d bytes at most", maxPathBytes)
	case strings.ContainsRune(path, 0):
		return nil, errors.New("a path cannot hold a NUL character")
	case use == writing && (path == "" || os.IsPathSeparator(path[len(path)-1])):
		return nil, errors.New("the path names no file")
	}
	env := toolenv.From(ctx)
	if env.Workspace != nil {
		return locateInWorkspace(env.Dir, root, path, use)
	}
	folder := root
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(env.Dir, root)
	}
	f, err := newFence(folder, env.Home, env.SecretFiles)
	if err != nil {
		return nil, fmt.Errorf("the root folder %q: %w", root, cause(err))
	}
	if filepath.IsAbs(path) {
		path = relative(path, folder, f.folder)
	}
	name, err := f.admit(path, use)
	if err == nil && use == writing {
		err = os.MkdirAll(f.folder, 0o777)
	}
	if err != nil {
		return nil, err
	}
	opened, err := os.OpenRoot(f.folder + string(filepath.Separator)) // the separator keeps a pipe from being opened
	if err != nil {
		return nil, fmt.Errorf("the root folder %q: %w", root, cause(err))
	}
	return &place{f, opened, name}, nil
}

func newFence(folder, home string, secrets []string) (f fence, err error) {
	for _, file := range secrets {
		if file, err = realPath(file); err != nil {
			return f, err
		}
		f.secrets = append(f.secrets, file)
	}
	if f.folder, err = realPath(folder); err != nil || home == "" {
		return f, err
	}
	if f.home, err = realPath(home); err != nil {
		return f, err
	}
	if info, err := os.Stat(f.home); err == nil {
		f.homeInfo = info
	}
	return f, nil
}

// relative gives an absolute path from the first of the folders that holds it, or else as it is.
func relative(path string, folders ...string) string {
	for _, folder := range folders {
		if name, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(name) {
			return name
		}
	}
	return path
}

// admit gives the name that a path leads to, if both are allowed.
func (f fence) admit(path string, use access) (string, error) {
	path = filepath.Clean(path)
	if f.workspace != "" {
		return f.admitInWorkspace(path, use)
	}
	if err := checkName(path, use); err != nil {
		return "", err
	}
	target, err := realPath(filepath.Join(f.folder, path))
	if err != nil {
		return "", err
	}
	name := relative(target, f.folder)
	if err := checkName(name, use); err != nil {
		return "", err
	}
	if f.holdsSecrets(target) {
		return "", errors.New("it is protected, since it holds secrets")
	}
	if f.inHome(target) {
		return "", errors.New("orch's data folder is protected")
	}
	return name, nil
}

// checkName ignores case, and dots and spaces at the end, as some file systems do.
func checkName(name string, use access) error {
	if !filepath.IsLocal(name) {
		return errOutside
	}
	name = strings.ToLower(filepath.ToSlash(name))
	if strings.Contains("/"+name, "/.env") {
		return errors.New("names that start with .env are protected, since they hold secrets")
	}
	if ext := filepath.Ext(strings.TrimRight(name, ". ")); use == writing && (ext == ".orch" || ext == ".orchmem") {
		return fmt.Errorf("%s files are protected from writing", ext)
	}
	return nil
}

// holdsSecrets reports a dotenv file, or anything in /proc, where a process's environment can be read.
func (f fence) holdsSecrets(path string) bool {
	return strings.HasPrefix(path, "/proc/") || slices.ContainsFunc(f.secrets, func(file string) bool {
		return strings.EqualFold(strings.TrimRight(path, ". "), file) || sameFile(path, file)
	})
}

func sameFile(a, b string) bool {
	second, err := os.Stat(b)
	if err != nil {
		return false
	}
	first, err := os.Stat(a)
	return err == nil && os.SameFile(first, second)
}

func (f fence) inHome(path string) bool {
	for f.home != "" {
		if f.homeInfo == nil {
			if strings.EqualFold(path, f.home) {
				return true
			}
		} else if info, err := os.Stat(path); err == nil && os.SameFile(info, f.homeInfo) {
			return true
		}
		parent := filepath.Dir(path)
		if parent == path {
			break
		}
		path = parent
	}
	return false
}

// realPath makes a path absolute and follows its links. Unlike
// filepath.EvalSymlinks, it also follows them to what does not exist yet.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	var done string
	var todo []string
	enter := func(path string) {
		if filepath.IsAbs(path) {
			volume := filepath.VolumeName(path)
			done, path = volume+string(filepath.Separator), path[len(volume):]
		}
		todo = append(strings.Split(filepath.ToSlash(path), "/"), todo...)
	}
	enter(path)
	for links := 0; len(todo) > 0; {
		next := filepath.Join(done, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		if err != nil { // not a link; any other trouble shows when it is opened
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return "", errors.New("it goes through too many symbolic links")
		}
		enter(target)
	}
	return done, nil
}
