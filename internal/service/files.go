package service

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ExistingFolder gives the absolute path of a folder that the user named.
func ExistingFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", refuse(Invalid, "cannot use the folder %s: %w", dir, PathCause(err))
	}
	if !info.IsDir() {
		return "", refuse(Invalid, "%s is not a folder", dir)
	}
	return filepath.Abs(dir)
}

// ReadAtMost reads the start of a file that may be of any size.
func ReadAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, errors.Join(err, f.Close())
}

// PathCause drops the operation and path from an error, for a message that names the file itself.
func PathCause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
