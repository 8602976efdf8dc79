//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/orchard/orchard/internal/testkit/releases"
)

// pastRelease is a release whose source and binary are made once, for all the tests that ask.
type pastRelease struct {
	releases.Release
	extract, build func() (path string, err error)
}

var pastReleases = sync.OnceValue(func() (all []*pastRelease) {
	for _, release := range releases.All {
		r := &pastRelease{Release: release}
		r.extract, r.build = sync.OnceValues(r.extractSource), sync.OnceValues(r.buildBinary)
		all = append(all, r)
	}
	return all
})

// forEachRelease runs a parallel subtest for each past release.
func forEachRelease(t *testing.T, test func(*testing.T, *pastRelease)) {
	forReleases(t, pastReleases(), test)
}

// forRelease1 is for a test of what only the first release lacks or leaves behind.
func forRelease1(t *testing.T, test func(*testing.T, *pastRelease)) {
	forReleases(t, pastReleases()[:1], test)
}

// forEachReleaseSince2 is for a test of what the first release did not have.
func forEachReleaseSince2(t *testing.T, test func(*testing.T, *pastRelease)) {
	forReleases(t, pastReleases()[1:], test)
}

func forReleases(t *testing.T, chosen []*pastRelease, test func(*testing.T, *pastRelease)) {
	for _, r := range chosen {
		t.Run("release "+r.Name, func(t *testing.T) {
			t.Parallel()
			r.Need(t)
			test(t, r)
		})
	}
}

func (r *pastRelease) source(t *testing.T) string {
	t.Helper()
	dir, err := r.extract()
	must(t, err)
	return dir
}

func (r *pastRelease) binary(t *testing.T) string {
	t.Helper()
	path, err := r.build()
	must(t, err)
	return path
}

func (r *pastRelease) extractSource() (string, error) {
	dir := filepath.Join(scratch, "release-"+r.Name)
	return dir, r.Extract(dir)
}

func (r *pastRelease) buildBinary() (string, error) {
	if given := os.Getenv("ORCH_TEST_RELEASE_" + r.Name); given != "" {
		return filepath.Abs(given)
	}
	dir, err := r.extract()
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "orch", "./cmd/orch")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building release %s: %w\n%s", r.Name, err, out)
	}
	return filepath.Join(dir, "orch"), nil
}
