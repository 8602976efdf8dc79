//go:build unix

package workspace

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// repository writes files of 20 KB on average, a hundred to a folder.
func repository(t testing.TB, files int) (dir string, names []string) {
	dir = t.TempDir()
	random := rand.New(rand.NewPCG(3, 4))
	for i := range files {
		names = append(names, fmt.Sprintf("pkg%d/part%d/file%d.go", i/1000, i/100, i))
		write(t, dir, names[i], string(noise(random, 1000+random.IntN(38_000))))
	}
	return dir, names
}

func addLine(t testing.TB, path string, n int) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, slices.Insert(data, len(data)/2, fmt.Appendf(nil, "// edit %d\n", n)...), 0o644))
}

// storeSize is that of a store that is closed, and so has no log.
func storeSize(t testing.TB, home string) (size int64) {
	must(t, filepath.Walk(home, func(_ string, info fs.FileInfo, err error) error {
		size += info.Size()
		return err
	}))
	return size
}

// growth gives what a hundred edits add to a store.
func growth(t testing.TB, dir string, names []string) int64 {
	home := t.TempDir()
	s := openStore(t, "", home)
	tree, err := SaveTemplate(t.Context(), s, "run", dir, nil)
	must(t, err)
	must(t, s.Close())
	before := storeSize(t, home)
	s = openStore(t, "", home)
	c := newCopy(t, s, "run")
	for n := range 100 {
		tree, err = change(t, c, tree, func(dir string) { addLine(t, filepath.Join(dir, names[n*97%len(names)]), n) })
		must(t, err)
	}
	must(t, s.Close())
	return storeSize(t, home) - before
}

func TestEditsOfALargeFileOrInALargeFolderStoreLittle(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "large", string(noise(rand.New(rand.NewPCG(5, 6)), 1<<20)))
	for i := range 2000 {
		write(t, dir, fmt.Sprint("small", i), "")
	}
	if grown := growth(t, dir, []string{"large", "small7"}); grown > 5_000_000 {
		t.Errorf("a hundred edits stored %d bytes", grown)
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// BenchmarkBesideGit saves one-line edits and restores a tree of 10,000 files and 200 MB, in turns with git. It reports medians.
func BenchmarkBesideGit(b *testing.B) {
	dir, names := repository(b, 10_000)
	grown := growth(b, dir, names)
	s := openStore(b, "", b.TempDir())
	tree, err := SaveTemplate(b.Context(), s, "run", dir, nil)
	must(b, err)
	git := func(args ...string) {
		command := exec.CommandContext(b.Context(), "git", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("git %v: %v\n%s", args, err, output)
		}
	}
	git("init", "-q")
	git("add", "-A")
	times := map[string][]time.Duration{}
	measure := func(name string, work func()) { times[name] = append(times[name], timed(work)) }
	var c *Copy
	for range 3 {
		c = newCopy(b, s, "run")
		measure("restore", func() { must(b, c.restore(b.Context(), tree, nil)) })
		measure("checkout", func() { git("checkout-index", "-a", "--prefix="+b.TempDir()+"/") })
	}
	for n := 0; b.Loop(); n++ {
		name := names[n*97%len(names)]
		addLine(b, filepath.Join(c.Dir, name), n)
		addLine(b, filepath.Join(dir, name), n)
		measure("save", func() {
			tree, err = change(b, c, tree, func(string) {})
			must(b, err)
		})
		measure("git", func() { git("add", "-A"); git("write-tree") })
	}
	median := func(name string) float64 {
		return slices.Sorted(slices.Values(times[name]))[len(times[name])/2].Seconds()
	}
	b.ReportMetric(median("save")*1000, "save-ms")
	b.ReportMetric(median("save")/median("git"), "save/git")
	b.ReportMetric(median("restore")*1000, "restore-ms")
	b.ReportMetric(median("restore")/median("checkout"), "restore/checkout")
	b.ReportMetric(float64(grown)/1e6, "MB/100-edits")
}
