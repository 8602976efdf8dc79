//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/store"
)

const liveReply = "key «LIVE_KEY» and the end"

// streamingProject has a model whose first answer breaks off, and whose second splits a secret. Each waits midway for proceed.
func streamingProject(t *testing.T) (p *project, proceed chan struct{}) {
	const key = "sk-live-0123456789abcdef"
	proceed = make(chan struct{}, 2)
	var attempts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(pieces ...string) {
			for _, piece := range pieces {
				text, _ := json.Marshal(piece)
				_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%s}}]}\n\n", text)
				_ = http.NewResponseController(w).Flush()
			}
		}
		first := attempts.Add(1) == 1
		if first {
			send("false \x1b[2J", "start")
		} else {
			send("key "+key[:9], key[9:]+" and")
		}
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
		if first {
			panic(http.ErrAbortHandler)
		}
		send(" the end")
		_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	return newProject(t, files{"main.orch": fmt.Sprintf(`agent Talker {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: env.LIVE_KEY }
    on message(text: str) -> str {
        emit "begun"
        let said = gen text
        for i in 0..20 { emit "note {i}" }
        return said
    }
}
`, server.URL)}).with("LIVE_KEY="+key, "ORCH_ROLLOVER_EVENTS=10"), proceed
}

func TestWatchShowsAFleetWorkersText(t *testing.T) {
	t.Parallel()
	p, proceed := streamingProject(t)
	p.start("worker", "--agents", ".", "--allow-env", "LIVE_KEY").says("worker started")
	p.orch("start", "Talker", "-t", "go", "--id", "talk").wantCode(0)
	watcher := p.start("watch", "talk")
	for _, text := range []string{"2Jstart", "key «LIVE_KEY» and"} {
		watcher.says(text)
		proceed <- struct{}{}
	}
	watcher.wait().wantReply(liveReply).wantStderr("replaced")
}

func TestWatchShowsAnotherProcessesText(t *testing.T) {
	t.Parallel()
	p, proceed := streamingProject(t)
	running := p.start("run", "main.orch", "-t", "go", "--id", "talk")
	running.says("begun")
	plain, lines, leaving := p.start("watch", "talk"), p.start("watch", "talk", "--json"), p.start("watch", "talk")
	for _, watcher := range []*process{plain, lines, leaving} {
		watcher.says(`false \u001b[2Jstart`)
	}
	leaving.signal(syscall.SIGINT).wait().wantCode(130)
	proceed <- struct{}{}
	plain.says("key «LIVE_KEY» and")
	proceed <- struct{}{}

	if quiet := running.wait().wantReply(liveReply); strings.Contains(running.stderr.String(), "key ") {
		t.Errorf("run showed text off a terminal: %s", quiet)
	}
	plain.wait().wantReply(liveReply).wantStderr("replaced", "| "+liveReply, "note 19")
	lines.wait().wantCode(0)
	texts := map[int]string{}
	for line := range strings.Lines(lines.stdout.String()) {
		var e live.Event
		must(t, json.Unmarshal([]byte(line), &e))
		switch e.Kind {
		case live.Text:
			texts[e.Step] += e.Text
		case live.Replaced:
			delete(texts, e.Step)
		}
	}
	all := ""
	for _, text := range texts {
		all += text
	}
	if all != liveReply {
		t.Errorf("the JSON lines add up to %q", all)
	}
	if shown := plain.stderr.String() + lines.stdout.String(); strings.Contains(shown, "sk-live") || strings.Contains(shown, "\x1b") {
		t.Errorf("watch showed %q", shown)
	}

	s, err := store.Open(t.Context(), "", p.home)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	if left, err := s.Partials(t.Context(), time.Now(), "talk"); err != nil || len(left) > 0 {
		t.Errorf("the store still has %v, %v", left, err)
	}
	p.orch("watch", "talk").wantReply(liveReply)
	p.orch("watch", "nothing").wantError(1, "there is no run")
}
