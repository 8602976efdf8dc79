//go:build unix

package e2e

import (
	"debug/buildinfo"
	"fmt"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"
)

// TestNoDataRaceInAWorkerOrARun needs an orch with the race detector. Its Temporal server is Temporal's own, since
// compiling the embedded one for the detector would take many minutes.
func TestNoDataRaceInAWorkerOrARun(t *testing.T) {
	t.Parallel()
	built, err := buildinfo.ReadFile(binary)
	must(t, err)
	if !slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("set ORCH_TEST_BINARY to an orch built with -race -tags noembed, as the last step of .ci/run does")
	}
	p, world := newDeskProject(t)
	world.gate.open()
	// At its first race a process exits with 66, which every check of an exit code below then shows with the report.
	p = withDevServer(t, p).with("GORACE=halt_on_error=1 atexit_sleep_ms=0")

	worker := p.start("worker", "--agents", ".", "--allow-local-http")
	worker.says("worker started")
	runs := []*process{p.start("run", "main.orch", "--skill", "nested", "--id", "local", "--session", "own")}
	for i := range 4 {
		runs = append(runs, p.start("start", "Desk", "--skill", "nested", "--id", fmt.Sprint("shared-", i), "--wait"))
	}
	gated := p.start("start", "Desk", "--skill", "gated", "--id", "gated", "--wait")
	request := awaitRequest(p, worker, "may I")
	watcher := p.start("watch", "gated")
	p.orch("approve", request.Run, request.ID).wantCode(0)

	gated.wait().wantReply("1 re gated")
	watcher.wait().wantReply("1 re gated")
	for _, running := range runs {
		running.wait().wantReply("1 the oak has roots")
	}
	p.orch("audit", "local").wantCode(0)
	worker.signal(syscall.SIGTERM).wait().wantCode(0)
}
