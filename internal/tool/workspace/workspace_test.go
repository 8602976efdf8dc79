//go:build unix

package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB, url, home string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), url, home)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func newCopy(t testing.TB, s *store.Store, run string) *Copy {
	t.Helper()
	c, err := NewCopy(s, run, t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func emptyTree(t testing.TB, s *store.Store) string {
	t.Helper()
	tree, err := SaveTemplate(t.Context(), s, "run", "", nil)
	must(t, err)
	return tree
}

var ignoreCaches = Ignoring([]string{"cache"})

// change is a call that writes.
func change(t testing.TB, c *Copy, tree string, work func(dir string)) (string, error) {
	t.Helper()
	leave, err := c.Enter(t.Context(), tree, ignoreCaches, true)
	must(t, err)
	defer leave()
	work(c.Dir)
	return c.Save(t.Context(), ignoreCaches)
}

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

// contents describes a folder without this package's help.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		must(t, err)
		info, err := d.Info()
		must(t, err)
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			must(t, err)
			content = string(data)
		}
		all[strings.TrimPrefix(path, dir)] = info.Mode().String() + " " + content
		return nil
	}))
	delete(all, "")
	return all
}

func wantRestored(t *testing.T, c *Copy, tree string, want map[string]string) {
	t.Helper()
	leave, err := c.Enter(t.Context(), tree, ignoreCaches, false)
	must(t, err)
	defer leave()
	if got := contents(t, c.Dir); !maps.Equal(got, want) {
		t.Fatalf("the folder has\n%.60q\nwant\n%.60q", got, want)
	}
}

// scramble changes a folder as commands do. Many of its steps fail, as on a path through a file, which is no matter.
func scramble(t *testing.T, random *rand.Rand, dir string) {
	root, err := os.OpenRoot(dir)
	must(t, err)
	defer func() { must(t, root.Close()) }()
	name := func() string {
		parts := []string{"a", "a.b", "a b", "ü", "\xff"}
		path := parts[random.IntN(len(parts))]
		for random.IntN(2) == 0 {
			path += "/" + parts[random.IntN(len(parts))]
		}
		return path
	}
	for range 1 + random.IntN(8) {
		switch target := name(); random.IntN(8) {
		case 0:
			_ = root.MkdirAll(target, 0o755)
		case 1:
			_ = root.RemoveAll(target)
		case 2:
			_ = root.Symlink([]string{name(), "/nowhere", ".."}[random.IntN(3)], target)
		case 3:
			_ = root.Chmod(target, []fs.FileMode{0o500, 0o700, 0o755, 0o777}[random.IntN(4)])
		case 4:
			_ = root.Rename(name(), target)
		default:
			_ = root.WriteFile(target, noise(random, []int{0, 5, 5, 100_000}[random.IntN(4)]), 0o644)
		}
	}
}

func noise(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = "abcdefghijklmnopqrstuvwxyz ;(){\n"[random.IntN(32)]
	}
	return data
}

func TestAnyCopyRestoresAnyTreeExactly(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{"sqlite": func(*testing.T) string { return "" }, "postgres": func(t *testing.T) string { return pgtest.New(t).NewDatabase(t) }} {
		t.Run(name, func(t *testing.T) {
			s, random := openStore(t, url(t), t.TempDir()), rand.New(rand.NewPCG(1, 2))
			copies := []*Copy{newCopy(t, s, "run"), newCopy(t, s, "run")}
			trees := []string{emptyTree(t, s)}
			held := map[string]map[string]string{trees[0]: {}}
			for range 120 {
				c, from := copies[random.IntN(2)], trees[max(0, len(trees)-1-random.IntN(3))]
				wantRestored(t, c, from, held[from])
				if random.IntN(4) == 0 { // The call dies before it saves.
					leave, err := c.Enter(t.Context(), from, ignoreCaches, true)
					must(t, err)
					scramble(t, random, c.Dir)
					leave()
					continue
				}
				tree, err := change(t, c, from, func(dir string) { scramble(t, random, dir) })
				must(t, err)
				trees, held[tree] = append(trees, tree), contents(t, c.Dir)
				if again, err := SaveTemplate(t.Context(), s, "run", c.Dir, nil); err != nil || again != tree {
					t.Fatalf("the same files give the trees %s and %s (%v)", tree, again, err)
				}
			}
		})
	}
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	s := openStore(t, "", t.TempDir())
	c, tree := newCopy(t, s, "run"), emptyTree(t, s)
	for _, content := range []string{"1", "2", "3"} {
		var err error
		tree, err = change(t, c, tree, func(dir string) {
			write(t, dir, "f", content)
			must(t, os.Chtimes(filepath.Join(dir, "f"), time.Unix(1, 0), time.Unix(1, 0)))
		})
		must(t, err)
		wantRestored(t, newCopy(t, s, "run"), tree, contents(t, c.Dir))
	}
}

func TestNoLinkLeadsARestoreOutside(t *testing.T) {
	s, outside := openStore(t, "", t.TempDir()), t.TempDir()
	write(t, outside, "f", "theirs")
	before := contents(t, outside)
	c := newCopy(t, s, "run")
	linked, err := change(t, c, emptyTree(t, s), func(dir string) {
		must(t, os.Symlink(outside, filepath.Join(dir, "d")))
		must(t, os.Symlink(filepath.Join(outside, "f"), filepath.Join(dir, "g")))
	})
	must(t, err)
	withLinks := contents(t, c.Dir)
	plain, err := change(t, c, emptyTree(t, s), func(dir string) { write(t, dir, "d/f", "ours"); write(t, dir, "g", "ours") })
	must(t, err)
	withFiles := contents(t, c.Dir)
	wantRestored(t, c, linked, withLinks)
	wantRestored(t, c, plain, withFiles)

	link := &found{Entry: Entry{Path: "d", Mode: savedMode(fs.ModeSymlink), Link: outside}, known: true}
	for _, path := range []string{"d/f", "../f", filepath.Join(outside, "f"), "d"} {
		forged, _, err := (&saver{store: s}).save(t.Context(), []*found{link, {Entry: Entry{Path: path, Mode: 0o644}, known: true}}, "run")
		must(t, err)
		if _, err := c.Enter(t.Context(), forged, nil, false); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("a tree with %s gave %v", path, err)
		}
	}
	if !maps.Equal(contents(t, outside), before) {
		t.Errorf("the folder outside now has %q", contents(t, outside))
	}
}

func TestWhatIsIgnoredStaysAndIsNotSaved(t *testing.T) {
	s := openStore(t, "", t.TempDir())
	c, empty := newCopy(t, s, "run"), emptyTree(t, s)
	tree, err := change(t, c, empty, func(dir string) { write(t, dir, "cache/x", "1"); write(t, dir, "f", "2") })
	must(t, err)
	loaded, err := Load(t.Context(), s, tree)
	must(t, err)
	if len(loaded.Entries) != 1 {
		t.Errorf("it saved %+v", loaded.Entries)
	}
	want := contents(t, c.Dir)
	delete(want, "/f")
	wantRestored(t, c, empty, want)
	ignore := Ignoring([]string{"*.pyc", "/build/", "docs/**/tmp", "logs/**"})
	for path, ignored := range map[string]bool{"a/b.pyc": true, "build": true, "a/build": false, "docs/a/b/tmp": true, "tmp": false, "logs": false, "logs/a": true} {
		if ignore(path, true) != ignored || ignore("build", false) {
			t.Errorf("%s: want ignored to be %v", path, ignored)
		}
	}
}

func TestPastALimitTheLargestPathsAreNamedAndTheLastTreeStands(t *testing.T) {
	s := openStore(t, "", t.TempDir())
	c, empty := newCopy(t, s, "run"), emptyTree(t, s)
	c.limits = limits{entries: 30, bytes: 1000, fileBytes: 600}
	for want, sizes := range map[string][]int{`"app/deps" (101)`: make([]int, 100), `"app/deps/1"`: {500, 590}, `"app/deps/0" has`: {601}} {
		_, err := change(t, c, empty, func(dir string) {
			for i, size := range sizes {
				write(t, dir, fmt.Sprint("app/deps/", i), strings.Repeat("x", size))
			}
		})
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		wantRestored(t, c, empty, map[string]string{})
	}
}

func TestGarbageIsWhatNoRunOrSessionNeeds(t *testing.T) {
	s := openStore(t, "", t.TempDir())
	saved := map[string]string{}
	for _, run := range []string{"alive", "gone", "gone, but in a session"} {
		dir := t.TempDir()
		write(t, dir, "own", run)
		write(t, dir, "shared", "by all")
		var err error
		saved[run], err = SaveTemplate(t.Context(), s, run, dir, nil)
		must(t, err)
	}
	state := []store.Variable{{Name: "(workspace)", Value: fmt.Appendf(nil, "%q", saved["gone, but in a session"])}}
	must(t, s.Commit(t.Context(), store.Turn{Session: "s", Changes: map[string]store.Change{"Agent": {State: state}}}))
	g, err := s.FindGarbage(t.Context(), time.Now().Add(time.Minute), func(run string) (bool, error) { return run == "alive", nil })
	must(t, err)
	must(t, FindGarbage(t.Context(), s, g))
	must(t, s.Remove(t.Context(), g))
	for run, hash := range saved {
		tree, err := Load(t.Context(), s, hash)
		if err == nil {
			err = tree.WriteOut(t.Context(), t.TempDir())
		}
		if (err == nil) != (run != "gone") || g.Blobs != 3 {
			t.Errorf("%s: after %d pieces were collected, got %v", run, g.Blobs, err)
		}
	}
}

func TestSweepRemovesOnlyTheCopiesOfTheDead(t *testing.T) {
	s, parent := openStore(t, "", t.TempDir()), t.TempDir()
	var copies []*Copy
	for range 2 {
		c, err := NewCopy(s, "run", parent)
		must(t, err)
		write(t, c.Dir, "f", "")
		must(t, os.Chtimes(c.lock.Path(), time.Unix(1, 0), time.Unix(1, 0)))
		copies = append(copies, c)
	}
	must(t, copies[0].lock.Unlock())
	Sweep(parent)
	if left := slices.Sorted(maps.Keys(contents(t, parent))); len(left) != 4 || !strings.Contains(left[0], filepath.Base(copies[1].base)) {
		t.Errorf("it left %q", left)
	}
	must(t, copies[1].Close())
	if left := contents(t, parent); len(left) > 0 {
		t.Errorf("closing left %q", left)
	}
}

func FuzzDecodePage(f *testing.F) {
	f.Add(appendEntry(nil, &Entry{Path: "a", Mode: 0o644, Size: 1, pieces: make([]store.PieceHash, 1)}))
	f.Fuzz(func(t *testing.T, page []byte) {
		entries, err := decodePage(nil, page)
		if err != nil || checkShape(entries) != nil {
			return
		}
		for _, e := range entries {
			if !filepath.IsLocal(e.Path) {
				t.Errorf("it accepts the path %q", e.Path)
			}
		}
	})
}

func TestDotenvFilesAreToldFromTheirSamples(t *testing.T) {
	for name, secret := range map[string]bool{".env": true, "sub/.env.production": true, ".env.example": false, ".envrc": false} {
		if IsDotenv(name) != secret {
			t.Errorf("%s: want %v", name, secret)
		}
	}
}

func TestGitRefusesAPatchThatLacksABinaryChange(t *testing.T) {
	s := openStore(t, "", t.TempDir())
	c := newCopy(t, s, "run")
	first, err := change(t, c, emptyTree(t, s), func(dir string) { write(t, dir, "bin", "\x00\x01"); write(t, dir, "t", "text") })
	must(t, err)
	second, err := change(t, c, first, func(dir string) {
		write(t, dir, "bin", "\x00\x02")
		must(t, os.Chmod(filepath.Join(dir, "t"), 0o755))
		must(t, os.Chmod(dir, 0o500))
	})
	must(t, err)
	if info, err := os.Stat(c.Dir); err != nil || info.Mode().Perm() != ownerAccess {
		t.Errorf("the folder keeps a mode that no other copy has: %v (%v)", info, err)
	}
	from, err := Load(t.Context(), s, first)
	must(t, err)
	to, err := Load(t.Context(), s, second)
	must(t, err)
	patches, _, err := Patches(t.Context(), from, to)
	must(t, err)
	apply := exec.CommandContext(t.Context(), "git", "apply")
	apply.Dir, apply.Stdin = t.TempDir(), strings.NewReader(patches[0].Diff+patches[1].Diff)
	must(t, from.WriteOut(t.Context(), apply.Dir))
	if output, err := apply.CombinedOutput(); err == nil || !strings.Contains(string(output), "binary") {
		t.Errorf("git said %s (%v)", output, err)
	}
}
