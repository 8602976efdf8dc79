package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Absent reports whether Open would have to create the store's file.
func Absent(url, home string) bool {
	if url != "" {
		return false
	}
	_, err := os.Stat(filepath.Join(home, sqliteFile))
	return errors.Is(err, fs.ErrNotExist)
}
