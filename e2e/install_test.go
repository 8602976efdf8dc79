//go:build unix

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/testkit/releases"
)

// TestInstalledOutsideTheCheckout installs the last commit in both of the manual's ways, and deletes its source.
func TestInstalledOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	releases.All[0].Need(t) // Without git history there is nothing to clone.
	need(t, "sha256sum", "install coreutils")
	checkout, err := filepath.Abs("..")
	must(t, err)
	source, installed := t.TempDir(), t.TempDir()
	dist := filepath.Join(source, "dist")
	env := os.Environ()
	run := func(dir, program string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}

	run(source, "git", "clone", "--quiet", "--depth=1", "file://"+checkout, ".")
	// With a release's own flags, Go would compile the Temporal server again, which takes minutes.
	flags, cgo := run(source, "go", "env", "GOFLAGS"), run(source, "go", "env", "CGO_ENABLED")
	env = append(env, "GOFLAGS=-trimpath=false "+flags, "CGO_ENABLED="+cgo, "GOBIN="+installed)
	run(source, "go", "install", "./cmd/orch")

	name := "orch_v0.0.1-test_" + runtime.GOOS + "_" + runtime.GOARCH
	run(source, filepath.Join(source, "scripts", "release"), "v0.0.1-test", runtime.GOOS+"/"+runtime.GOARCH)
	run(dist, "sha256sum", "--check", name+".tar.gz.sha256")
	run(installed, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	must(t, os.RemoveAll(source))

	t.Run("from git", func(t *testing.T) {
		beginInAnEmptyFolder(newProject(t, nil).using(filepath.Join(installed, "orch")))
	})
	t.Run("from the archive", func(t *testing.T) {
		p := newProject(t, nil).using(filepath.Join(installed, name, "orch"))
		p.orch("version").wantPrinted("orch v0.0.1-test ")
		p.orch("check", filepath.Join(installed, name, "examples", "hello.orch")).wantCode(0)
		beginInAnEmptyFolder(p)
	})
}

func beginInAnEmptyFolder(p *project) {
	p.orch("new", "desk").wantCode(0)
	if got := p.orch("run", "desk.orch", "-t", "hello").wantCode(0); strings.TrimSpace(got.stdout) == "" {
		p.t.Errorf("want a reply from %s", got)
	}
	p.orch("test").wantCode(0).wantPrinted("passed")

	dev := p.start("dev", "--ui", freeAddress(p.t))
	dev.says("deployed Desk")
	api := p.awaitAPI(dev)
	api.as("site", "run", "").get("/v1/agents").want(http.StatusOK, `"Desk"`)
	dev.says("Temporal server")
	ui := regexp.MustCompile(`Temporal UI: +(\S+)`).FindStringSubmatch(dev.stdout.String())
	if ui == nil {
		p.t.Fatalf("dev printed %q", dev.stdout.String())
	}
	apiClient{t: p.t, url: ui[1]}.get("/").want(http.StatusOK, "<html")
	dev.signal(syscall.SIGINT).wait().wantCode(0)
}
