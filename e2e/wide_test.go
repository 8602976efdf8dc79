//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// peakBytes is the most memory that a process, which has ended, ever had.
func (p *process) peakBytes() float64 {
	peak := float64(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return peak
}

func TestLargeResultsAreTakenInAFewAtATime(t *testing.T) {
	t.Parallel()
	reads, size := sized(t, 6, 64), 8<<20-1<<17
	body := fmt.Sprintf(`(0..%d).map((i) => read_file("big.txt").content.length, concurrency: %[1]d).sum()`, reads)
	p := newProject(t, files{"big.txt": strings.Repeat("x", size), "main.orch": mockAgent("use files", body)})
	worker, _ := p.workerAndClient("--agents", ".")
	worker.says("worker started")
	p.start("start", "Probe", "-t", "go", "--id", "reader", "--wait").outlast().wantReply(fmt.Sprint(reads * size))
	worker.kill()
	t.Logf("the worker's peak was %.0f MiB", worker.peakBytes()/(1<<20))
	if f := p.footprint("reader"); worker.peakBytes() > 1<<30 || f.executions < int64(reads)/5+1 {
		t.Errorf("%d reads took %.0f bytes and %d executions", reads, worker.peakBytes(), f.executions)
	}
	p.orch("audit", "reader").wantCode(0)
}

func TestAWideMapGrowsTheStoreInAStraightLine(t *testing.T) {
	t.Parallel()
	if !atFullSize(t, "maps of 1,000 and 10,000 items") {
		return
	}
	var stored []float64
	for _, items := range []int{1000, 10_000} {
		body := fmt.Sprintf(`(0..%d).map((i) => gen "Sum up item {i}", concurrency: %[1]d).length`, items)
		p := newProject(t, files{"main.orch": mockAgent("policy { max_steps: 99999 }", body)})
		p.start("run", "main.orch", "-t", "go", "--id", "wide").outlast().wantReply(fmt.Sprint(items))
		stored = append(stored, float64(p.footprint("wide").storeBytes))
	}
	if ratio := stored[1] / stored[0]; ratio >= 13 {
		t.Errorf("ten times the items grew the store %.1f times", ratio)
	}
}

// The slow call outlasts the @timeout of the quick ones, which stand still while a rollover waits for it.
func TestARolloverThatWaitsFiresNoOtherTimeout(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(20 * time.Second)
		}
		_, _ = io.WriteString(w, "ok")
	}))
	t.Cleanup(api.Close)
	source := mockAgent(`policy { allow_local_http: true }
		@timeout(12s)
		tool quick() -> str { (0..12).map((i) => http.get("API/quick")).last() }`,
		`parallel { slow: http.get("API/slow"), quick: quick() }`)
	p := newProject(t, files{"main.orch": strings.ReplaceAll(source, "API", api.URL)}).with("ORCH_ROLLOVER_EVENTS=40")
	p.orch("run", "main.orch", "-t", "go", "--id", "held").wantReply(`{"quick":"ok","slow":"ok"}`)
	p.orch("audit", "held").wantCode(0)
}
