package secret

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/orchard/orchard/internal/text"
)

const (
	defaultDotenv = ".env.local"
	maxDotenv     = 1 << 20
)

// readDotenv gives what the readable files set, and an error for the others.
func readDotenv(dir string, files []string) (map[string]string, error) {
	optional := len(files) == 0
	if optional {
		files = []string{defaultDotenv}
	}
	all := map[string]string{}
	var failures []error
	for _, file := range files {
		variables, err := readVariables(locate(dir, file))
		if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
			failures = append(failures, fmt.Errorf("the env file %s cannot be read: %w", file, err))
		}
		for name, setting := range variables {
			if _, set := all[name]; !set {
				all[name] = setting
			}
		}
	}
	return all, errors.Join(failures...)
}

func locate(dir, file string) string {
	file = filepath.FromSlash(file)
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

func readVariables(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxDotenv+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxDotenv:
		return nil, errors.New("it is larger than 1 MiB")
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return nil, errors.New("it is UTF-16; save it as UTF-8")
	}
	return parseDotenv(string(text.TrimBOM(data)))
}
