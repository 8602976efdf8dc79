package home

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestPrepareLeavesOnlyAnIgnoreFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for range 2 {
		dir, err := Prepare("a/データ")
		if err != nil || !filepath.IsAbs(dir) {
			t.Fatalf("Prepare = %q, %v", dir, err)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || entries[0].Name() != ".gitignore" {
			t.Fatalf("folder holds %v", entries)
		}
	}
}

func TestPrepareDoesNotHideTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Prepare("."); err != nil || exists(".gitignore") {
		t.Fatalf("error %v, .gitignore written: %v", err, exists(".gitignore"))
	}
}

func TestPrepareNamesAFileInTheWay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{file, filepath.Join(file, "below")} {
		if _, err := Prepare(dir); err == nil || !strings.Contains(err.Error(), "a file is in the way") {
			t.Errorf("Prepare(%q) = %v", dir, err)
		}
	}
}

func TestExplain(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{syscall.ENOSPC: "full disk", syscall.EROFS: "is read-only", syscall.EACCES: "is read-only"} {
		err := Explain("d", &os.PathError{Op: "write", Path: "d/f", Err: errno})
		if !strings.Contains(err.Error(), want) || !errors.Is(err, errno) {
			t.Errorf("%v is explained as %v", errno, err)
		}
	}
}
