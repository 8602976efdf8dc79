//go:build !noembed

package server

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
)

// draftSuffix marks a copy that is not yet whole.
const draftSuffix = ".new"

// copyDatabase writes db to one file at path, with what its write-ahead log holds.
// It renames a draft into place, so that a crash leaves either all of it or nothing.
func copyDatabase(db *sql.DB, path string) error {
	draft := path + draftSuffix
	if err := removeIfPresent(draft, draft+"-journal"); err != nil {
		return err
	}
	f, err := os.OpenFile(draft, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft) }()
	_, err = db.Exec("VACUUM INTO ?", "file:"+uriPath(draft))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// syncFolder makes a rename outlast a power cut. It ignores failures, since Windows
// and some file systems cannot sync a folder.
func syncFolder(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync()
		_ = f.Close()
	}
}

func removeIfPresent(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
