// Package home prepares the folder in which Orchard keeps its data.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const ignoreAll = "# Orchard's local data does not belong in version control.\n*\n"

// Prepare makes dir, private to the user, checks that it can be written to, and
// returns its absolute path. Any number of processes may call it at once.
func Prepare(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the data folder's name is empty; set ORCH_HOME to a folder")
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("find the data folder %s: %w", dir, err)
	}
	if err := os.MkdirAll(abs, 0o700); err != nil {
		return "", Explain(abs, err)
	}
	if err := probe(abs); err != nil {
		return "", Explain(abs, err)
	}
	return abs, nil
}

// probe writes a real file, since permission bits say nothing of a full disk or
// a read-only mount. That file becomes the .gitignore if one is wanted.
func probe(dir string) error {
	f, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.WriteString(ignoreAll)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	ignore := filepath.Join(dir, ".gitignore")
	if exists(ignore) || holdsUsersWork(dir) {
		return nil
	}
	if err := os.Rename(f.Name(), ignore); err != nil && !exists(ignore) {
		return err
	}
	return nil
}

// holdsUsersWork reports whether ignoring all of dir would hide a project from git.
func holdsUsersWork(dir string) bool {
	cwd, err := os.Getwd()
	return err == nil && cwd == dir || exists(filepath.Join(dir, ".git"))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Explain words a failure to write inside the data folder dir: its cause, and the way out.
func Explain(dir string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("the data folder %s is on a full disk; free some space or set ORCH_HOME to another folder: %w", dir, err)
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the data folder %s is read-only; make it writable or set ORCH_HOME to another folder: %w", dir, err)
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrExist):
		return fmt.Errorf("a file is in the way of the data folder %s; move it or set ORCH_HOME to another folder: %w", dir, err)
	}
	return fmt.Errorf("cannot write to the data folder %s; set ORCH_HOME to another folder: %w", dir, err)
}
