//go:build unix

package e2e

import (
	"flag"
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

// scratch is a folder for what several tests share. It lasts until all have ended.
var scratch string

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (code int, err error) {
	if err := chooseTests(); err != nil {
		return 0, err
	}
	if scratch, err = os.MkdirTemp("", "orch-e2e-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chmod(scratch, 0o755); err != nil { // one test runs the binary as another user
		return 0, err
	}
	if binary, err = findOrBuild(); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// chooseTests leaves all but the smoke tests out of a short run, unless -run names others.
func chooseTests() error {
	flag.Parse()
	if !testing.Short() || flag.Lookup("test.run").Value.String() != "" {
		return nil
	}
	return flag.Set("test.run", "^TestSmoke")
}

func findOrBuild() (string, error) {
	if given := os.Getenv("ORCH_TEST_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	path := filepath.Join(scratch, "orch")
	if out, err := exec.Command("go", "build", "-o", path, "../cmd/orch").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building orch: %w\n%s", err, out)
	}
	return path, nil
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
