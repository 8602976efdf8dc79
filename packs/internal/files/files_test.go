//go:build unix

package files

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error %v, want %q", err, want)
	}
}

// setUp makes a root that holds the files given, and in which "data" is the data folder.
func setUp(t *testing.T, files map[string]string) (context.Context, string) {
	t.Helper()
	dir := t.TempDir()
	root := filepath.Join(dir, "root")
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o666))
		}
	}
	env := toolenv.Env{Dir: dir, Home: filepath.Join(root, "data"), Settings: json.RawMessage(`{"root":"root"}`)}
	return toolenv.With(t.Context(), env), root
}

func TestWriteAppendRead(t *testing.T) {
	ctx, root := setUp(t, nil)
	_, err := readFile(ctx, readArgs{Path: "a"})
	refused(t, err, `the root folder "root"`)
	wrote, err := writeFile(ctx, contents{"a/б.txt", "é\r\n"})
	must(t, err)
	if wrote != (written{"a/б.txt", 4}) {
		t.Errorf("wrote %v", wrote)
	}
	_, err = appendFile(ctx, contents{"a/../a/б.txt", "more"})
	must(t, err)
	got, err := readFile(ctx, readArgs{Path: filepath.Join(root, "a/б.txt")})
	must(t, err)
	info, err := fileInfo(ctx, pathArgs{"a/б.txt"})
	must(t, err)
	if got.Content != "é\r\nmore" || info.Type != "file" || info.Size != 8 || info.Modified == 0 {
		t.Errorf("read %q, %v", got.Content, info)
	}
	_, err = readFile(ctx, readArgs{Path: "nope"})
	refused(t, err, `cannot read "nope": no such file`)
}

func TestFence(t *testing.T) {
	ctx, root := setUp(t, map[string]string{
		".env": "k", "sub/.ENV.local": "k", "main.orch": "p", "data/store": "d", "../diary": "o",
		"to-env": "-> .env", "to-new-env": "-> sub/../.env.new", "to-data": "-> data", "up": "-> ..",
		"to-new-outside": "-> ../new", "to-program": "-> main.orch", "loop": "-> loop",
	})
	for path, want := range map[string]string{
		".env": "protected", "sub/.ENV.local": "protected", "sub/../.env": "protected", ".env.d/x": "protected",
		"to-env": "protected", "to-new-env": "protected",
		"data": "data folder", "data/store": "data folder", "to-data/new/file": "data folder",
		"../diary": "outside", "up/diary": "outside", "to-new-outside": "outside", filepath.Join(root, "../diary"): "outside",
		"loop": "too many", "a\x00": "NUL", strings.Repeat("a/", 3000): "bytes at most",
	} {
		_, err := readFile(ctx, readArgs{Path: path})
		refused(t, err, want)
		_, err = fileInfo(ctx, pathArgs{path})
		refused(t, err, want)
		_, err = listDir(ctx, listArgs{&path})
		refused(t, err, want)
		_, err = writeFile(ctx, contents{path, "x"})
		refused(t, err, want)
		_, err = appendFile(ctx, contents{path, "x"})
		refused(t, err, want)
	}
	for _, path := range []string{"main.orch", "NEW.Orch", "a.orchmem", "a.orch.", "a.orch/.", "to-program"} {
		_, err := writeFile(ctx, contents{path, "x"})
		refused(t, err, "protected from writing")
		_, err = appendFile(ctx, contents{path, "x"})
		refused(t, err, "protected from writing")
	}
	if got, err := readFile(ctx, readArgs{Path: "main.orch"}); err != nil || got.Content != "p" {
		t.Errorf("the program reads as %v, %v", got, err)
	}
}

func TestDataFolderIsProtectedBeforeItExists(t *testing.T) {
	ctx, _ := setUp(t, nil)
	_, err := writeFile(ctx, contents{"Data/store", "x"})
	refused(t, err, "data folder")
}

func TestListDir(t *testing.T) {
	ctx, _ := setUp(t, map[string]string{"b": "", "a/x": "", ".env": "", "data/x": "", "in": "-> a", "out": "-> .."})
	got, err := listDir(ctx, listArgs{new(".")})
	must(t, err)
	if want := []entry{{"a", "dir"}, {"b", "file"}, {"in", "dir"}, {"out", "other"}}; !slices.Equal(got.Entries, want) {
		t.Errorf("got %v, want %v", got.Entries, want)
	}
}

func TestWriteKeepsLinkAndMode(t *testing.T) {
	ctx, root := setUp(t, map[string]string{"real": "old", "link": "-> real"})
	path := filepath.Join(root, "real")
	must(t, os.Chmod(path, 0o770))
	_, err := writeFile(ctx, contents{"link", "new"})
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if data, _ := os.ReadFile(path); string(data) != "new" || info.Mode() != 0o770 {
		t.Errorf("the file holds %q with mode %v", data, info.Mode())
	}
	must(t, os.Chmod(path, 0o444))
	_, err = writeFile(ctx, contents{"real", "x"})
	refused(t, err, "read-only")
}

func TestWriteIsAtomic(t *testing.T) {
	const size = 1 << 16
	ctx, root := setUp(t, map[string]string{"f": strings.Repeat("-", size)})
	var group sync.WaitGroup
	for _, letter := range strings.Split("abcdefgh", "") {
		group.Go(func() {
			if _, err := writeFile(ctx, contents{"f", strings.Repeat(letter, size)}); err != nil {
				t.Error(err)
			}
			if got, err := readFile(ctx, readArgs{Path: "f"}); err != nil || got.Content == "" || strings.Count(got.Content, got.Content[:1]) != size {
				t.Errorf("a torn read of %d bytes: %v", len(got.Content), err)
			}
		})
	}
	group.Wait()
	if left, _ := os.ReadDir(root); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestPipesNeverHang(t *testing.T) {
	ctx, root := setUp(t, map[string]string{"f": ""})
	must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o666))
	_, err := readFile(ctx, readArgs{Path: "pipe"})
	refused(t, err, "not a regular file")
	_, err = writeFile(ctx, contents{"pipe", "x"})
	refused(t, err, "not a regular file")
	_, err = appendFile(ctx, contents{"pipe", "x"})
	refused(t, err, "not a regular file")
	_, err = listDir(ctx, listArgs{new("pipe")})
	refused(t, err, "not a folder")
	_, err = readFile(ctx, readArgs{Path: "pipe/x"})
	refused(t, err, "not a directory")
	_, err = writeFile(ctx, contents{"pipe/x/y", "x"})
	refused(t, err, "not a directory")
	_, err = readFile(toolenv.With(ctx, toolenv.Env{Dir: filepath.Join(root, "pipe")}), readArgs{Path: "x"})
	refused(t, err, "not a directory")
}

func TestSizeLimit(t *testing.T) {
	ctx, root := setUp(t, map[string]string{"big": ""})
	must(t, os.Truncate(filepath.Join(root, "big"), maxBytes))
	_, err := readFile(ctx, readArgs{Path: "big"})
	must(t, err)
	must(t, os.Truncate(filepath.Join(root, "big"), maxBytes+1))
	_, err = readFile(ctx, readArgs{Path: "big"})
	refused(t, err, "16 MiB")
	_, err = writeFile(ctx, contents{"big", strings.Repeat("x", maxBytes+1)})
	refused(t, err, "16 MiB")
}

func TestEncodings(t *testing.T) {
	for _, data := range []string{"é€", "\uFEFFé€", "\xe9\x80", "é\x80", "\xff\xfe\xe9\x00\xac\x20", "\xfe\xff\x00\xe9\x20\xac", "\xff\xfe\x00\x00\xe9\x00\x00\x00\xac\x20\x00\x00"} {
		if got, err := fileText([]byte(data)); err != nil || got != "é€" {
			t.Errorf("%q reads as %q, %v", data, got, err)
		}
	}
	for data, want := range map[string]string{"": "", "a": "a", "\xe9": "é", "\xff\xfe": "", "\x00\x00\xfe\xff\x00\x00\x00a": "a"} {
		if got, err := fileText([]byte(data)); err != nil || got != want {
			t.Errorf("%q reads as %q, %v", data, got, err)
		}
	}
	_, err := fileText([]byte("\x89PNG\x00"))
	refused(t, err, "binary")
}

func TestFilesOfSecretsAreProtected(t *testing.T) {
	ctx, root := setUp(t, map[string]string{"keys.txt": "A=1", "alias": "-> keys.txt", "plain": "x"})
	env := toolenv.From(ctx)
	env.SecretFiles = []string{filepath.Join(root, "keys.txt"), filepath.Join(root, "later.txt")}
	ctx = toolenv.With(ctx, env)
	must(t, os.Link(filepath.Join(root, "keys.txt"), filepath.Join(root, "hard")))
	for _, path := range []string{"keys.txt", "KEYS.TXT", "alias", "hard", "later.txt"} {
		_, err := readFile(ctx, readArgs{Path: path})
		refused(t, err, "holds secrets")
		_, err = writeFile(ctx, contents{path, "B=2"})
		refused(t, err, "holds secrets")
	}
	_, err := readFile(ctx, readArgs{Path: "plain"})
	must(t, err)
	env.Settings = json.RawMessage(`{"root":"/"}`)
	_, err = readFile(toolenv.With(ctx, env), readArgs{Path: "/proc/self/environ"})
	refused(t, err, "holds secrets")
}
