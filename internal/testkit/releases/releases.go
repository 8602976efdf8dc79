// Package releases gives tests the source of each past release, from git history.
package releases

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Release is a commit that users have run.
type Release struct {
	Name   string
	Commit string
}

// All are the releases with which this build must stay compatible. A new release is one more row.
var All = []Release{
	{Name: "1", Commit: "3bbbc6fb0e101656eda0207b0bece9b24fa5e0a0"},
	{Name: "2", Commit: "43bb6b40ca17191acd140b3180808e2529e08710"},
}

// Need skips the test, or in CI fails it, unless git history has the release.
func (r Release) Need(t testing.TB) {
	t.Helper()
	_, err := git(".", "cat-file", "-e", r.Commit+"^{commit}")
	if err == nil {
		return
	}
	advice := fmt.Sprintf("release %s is not in git history; use a full clone, or run git fetch --unshallow: %v", r.Name, err)
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

// Extract writes the release's files into a folder.
func (r Release) Extract(dir string) error {
	// Below the top of the checkout, git would archive only the current folder.
	top, err := git(".", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	archive, err := git(strings.TrimSpace(string(top)), "archive", "--format=tar", r.Commit)
	if err != nil {
		return err
	}
	reader := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := writeFile(filepath.Join(dir, header.Name), reader); err != nil {
			return err
		}
	}
}

func writeFile(path string, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func git(dir string, args ...string) ([]byte, error) {
	var complaint strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return out, nil
}
