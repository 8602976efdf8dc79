//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/runs/trace"
)

func TestTheConsoleOpensARunOfThreeThousandSteps(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": mockAgent("", `for i in 0..3000 { emit "note {i}." }
        receive "more"
        for i in 0..10 { emit "later {i}." }
        receive "end"`)}).with("ORCH_ROLLOVER_EVENTS=600")
	_, temporal := p.workerAndClient("--agents", ".")
	p.orch("start", "Probe", "-t", "go", "--id", "long").wantCode(0)
	eventually(t, "the run's wait", func() bool { time.Sleep(time.Second); return p.status("long").Status == "waiting" })

	cache := trace.NewCache(history.Source{Client: temporal})
	watchers := func() {
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				if got, err := cache.Whole(t.Context(), "long"); err != nil || len(got.Nodes) < 3000 || got.Partial {
					t.Errorf("a watcher got no whole trace: %v", err)
				}
			})
		}
		all.Wait()
	}
	if glance, err := cache.Glance(t.Context(), "long", 0); err != nil || glance.Partial == (len(glance.Nodes) > 3000) {
		t.Fatalf("a trace must be whole, or say that it is not: %v", err)
	}
	watchers()
	watchers()
	cold := cache.Replays()
	if cold < 4 || cold > 10 {
		t.Errorf("40 watchers of about 6 executions took %d replays", cold)
	}

	b := openConsole(t, p.startAPI().url, p.createToken("manager", "approve", ""))
	b.open("/runs/long")
	b.shows(stepsText, "note 2999.", "2802 to 3001 of 3001")
	b.shows(`document.querySelectorAll(".step").length + " rows"`, "200 rows")

	// New rows come in below, and what the reader looks at stays where it is.
	row := b.openStep("note 2900.")
	top := `"at " + Math.round(` + row + `.getBoundingClientRect().top / 5) + "."`
	before := b.shows(`(`+row+`.scrollIntoView(), `+top+`)`, "at ")
	p.orch("send", "long", "more", `"now"`).wantCode(0)
	b.shows(stepsText, "2802 to 3001 of 3012")
	b.shows(top, before)
	b.click("Oldest")
	b.shows(stepsText, "1 to 200 of 3012", "note 0.")
	b.click("Newest")
	b.shows(stepsText, "later 9.")

	eventually(t, "the new steps", func() bool {
		got, err := cache.Whole(t.Context(), "long")
		return err == nil && !got.Behind
	})
	watchers()
	if more := cache.Replays() - cold; more > 3 {
		t.Errorf("following took %d more replays", more)
	}
}

// BenchmarkRunPage opens a run of 3,000 model calls on a new API process. Making that run takes
// minutes, so it is kept in the data folder that ORCH_TEST_KEPT_HOME names, if any.
func BenchmarkRunPage(b *testing.B) {
	p := newProject(b, files{"main.orch": mockAgent("policy { max_steps: 3000, max_requests_per_run: 3000 }",
		`(0..3000).map((i) => gen "Say something about item {i} of the list", concurrency: 32).length`)})
	if kept := os.Getenv("ORCH_TEST_KEPT_HOME"); kept != "" {
		p = p.with("ORCH_HOME=" + kept)
	}
	if p.orch("status", "big").code != 0 {
		p.start("run", "main.orch", "-t", "go", "--id", "big").outlast().wantCode(0)
	}
	token := p.createToken(fmt.Sprint("bench-", time.Now().UnixNano()), "approve", "")
	// serve gives the CPU time of an API process that has been asked for what visit asks.
	serve := func(visit func(get func(path string) string)) time.Duration {
		server := p.startAPI()
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar}
		read := func(response *http.Response, err error) string {
			must(b, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			must(b, err)
			return string(page)
		}
		read(browser.PostForm(server.url+"/console/sign-in", url.Values{"token": {token}}))          //nolint:bodyclose // read closes it.
		visit(func(path string) string { return read(browser.Get(server.url + "/console" + path)) }) //nolint:bodyclose // read closes it.
		server.signal(syscall.SIGTERM).wait()
		return server.cmd.ProcessState.UserTime() + server.cmd.ProcessState.SystemTime()
	}
	report := func(d time.Duration, unit string) { b.ReportMetric(float64(d.Milliseconds()), unit) }
	openCold := func(get func(string) string) {
		began := time.Now()
		page := get("/runs/big")
		report(time.Since(began), "first-page-ms")
		for strings.Contains(page, "data-follows") {
			page = get("/runs/big?following")
		}
		report(time.Since(began), "all-steps-ms")
		if !strings.Contains(page, "of 300") {
			b.Fatalf("the page is %.3000s", page)
		}
	}
	const again = 50
	p.startAPI() // It keeps the embedded server up between the others.
	idle := serve(func(func(string) string) {})
	cold := serve(openCold)
	warm := serve(func(get func(string) string) {
		openCold(get)
		began := time.Now()
		for range again {
			get("/runs/big")
		}
		report(time.Since(began)/again, "warm-ms")
	})
	report(cold-idle, "cold-cpu-ms")
	report((warm-cold)/again, "warm-cpu-ms")
}
