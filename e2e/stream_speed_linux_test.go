package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/runs/live"
)

// residentMiB reads a field of the process's status, such as VmRSS.
func (p *process) residentMiB(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(p.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	must(p.t, err)
	return kib / 1024
}

// clockModel writes the time of writing, as a word every 20 ms, for four seconds.
func clockModel(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for range 200 {
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":\"%d \"}}]}\n\n", time.Now().UnixMicro())
		_ = http.NewResponseController(w).Flush()
		time.Sleep(20 * time.Millisecond)
	}
	_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
}

// wordDelays follows a run to the end of its reply, and gives how long each word took to arrive, in a preview or else in the record.
func wordDelays(ctx context.Context, c apiClient, run string, waiting func()) (delays []time.Duration) {
	text := ""
	for e := range c.events(ctx, run, "") {
		replied := e.Kind == live.Model && e.Outcome == live.OK
		switch {
		case e.Outcome == live.Waits:
			waiting()
		case e.Kind == live.Text:
			text += e.Text
		case replied:
			text = e.Text
		}
		for _, word := range strings.Fields(text[:strings.LastIndex(text, " ")+1])[len(delays):] {
			micros, _ := strconv.ParseInt(word, 10, 64)
			delays = append(delays, time.Since(time.UnixMicro(micros)))
		}
		if replied {
			break
		}
	}
	return delays
}

// BenchmarkStreams opens 500 streams on a new API process, and then lets some of their runs call the model.
func BenchmarkStreams(b *testing.B) {
	const streams = 500
	model := httptest.NewServer(http.HandlerFunc(clockModel))
	defer model.Close()
	for _, c := range []struct{ runs, writing int }{{1, 1}, {streams, 20}} {
		b.Run(fmt.Sprint(c.runs, " runs"), func(b *testing.B) {
			p := newProject(b, files{"main.orch": fmt.Sprintf(`agent Clock {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "none" }
    on message(text: str) -> str {
        receive "go"
        return gen text
    }
}
`, model.URL)})
			starter, _ := p.serveAPI()
			starting := starter.as("page", "run", "")
			for i := range c.runs {
				starting.post("/v1/agents/Clock/runs", fmt.Sprintf(`{"message": "go", "id": "r%d"}`, i)).want(http.StatusCreated)
			}
			follow([]apiClient{starting}, fmt.Sprint("r", c.runs-1), "", false).await(starting, 1, live.Receive, live.Waits)
			server := p.startAPI()
			watching := server.withToken(starting.token)
			watching.get("/v1/runs/r0").want(http.StatusOK)
			idle := server.residentMiB("VmRSS")

			var waiting, written sync.WaitGroup
			delays := make([][]time.Duration, streams)
			waiting.Add(streams)
			for i := range streams {
				read := func() {
					arrived := sync.OnceFunc(waiting.Done)
					defer arrived()
					delays[i] = wordDelays(b.Context(), watching, fmt.Sprint("r", i%c.runs), arrived)
				}
				if i%c.runs < c.writing {
					written.Go(read)
				} else {
					go read()
				}
			}
			waiting.Wait()
			if b.Failed() {
				b.Fatalf("the API said: %.2000s", server.stderr.String())
			}
			for i := range c.writing {
				starting.post(fmt.Sprintf("/v1/runs/r%d/events/go", i), `{"value": "now"}`).want(http.StatusOK)
			}
			written.Wait()
			all := slices.Concat(delays...)
			slices.Sort(all)
			b.ReportMetric(server.residentMiB("VmHWM")-idle, "peak-MiB-more")
			b.ReportMetric(float64(all[len(all)/2].Milliseconds()), "median-ms")
			b.ReportMetric(float64(all[len(all)*95/100].Milliseconds()), "p95-ms")
		})
	}
}
