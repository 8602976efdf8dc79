//go:build unix

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binary is the absolute path of the orch under test.
var binary string

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if given := os.Getenv("ORCH_TEST_BINARY"); given != "" {
		if binary, err = filepath.Abs(given); err != nil {
			return 0, err
		}
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "orch-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil { // one test runs it as another user
		return 0, err
	}
	binary = filepath.Join(dir, "orch")
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/orch").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building orch: %w\n%s", err, out)
	}
	return m.Run(), nil
}

// noteSources looks at every source file. The go command cannot see what the binary is
// made of, but it does forget a cached result when a file that a test looked at changes.
var noteSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		_, _ = os.Stat(path)
		return err
	})
})
