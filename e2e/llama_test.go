//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const llamaWindow = "768"

// startLlama starts llama.cpp's server, with one slot and one thread.
func startLlama(t *testing.T, p *project) *url.URL {
	program := need(t, "llama-server", "install llama.cpp from conda-forge")
	weights := os.Getenv("ORCH_TEST_GGUF")
	if weights == "" && os.Getenv("CI") != "true" {
		t.Skip("set ORCH_TEST_GGUF to the file that testdata/python/make_model.py writes")
	}
	template, err := filepath.Abs("testdata/llama/chat.jinja")
	must(t, err)
	address := &url.URL{Scheme: "http", Host: freeAddress(t)}
	host, port, err := net.SplitHostPort(address.Host)
	must(t, err)
	server := p.launch(p.command(program, "--model", weights, "--chat-template-file", template, "--host", host, "--port", port,
		"--ctx-size", llamaWindow, "--parallel", "1", "--threads", "1", "--offline", "--no-webui", "--no-warmup"))
	server.until("the model to load", func() bool {
		resp, err := http.Get(address.String() + "/health")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return address
}

// tap stands between orch and the real server, and keeps what each said.
type tap struct {
	url string

	mu        sync.Mutex
	exchanges []*tapped
}

type tapped struct {
	request string
	reply   transcript
}

// tapWriter copies a reply, and after each piece lets the test hold it.
type tapWriter struct {
	http.ResponseWriter
	to    *tapped
	after func()
}

func (w tapWriter) Write(piece []byte) (int, error) {
	_, _ = w.to.reply.Write(piece) // a buffer takes all
	n, err := w.ResponseWriter.Write(piece)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // the client may be gone
	w.after()
	return n, err
}

// tapping says what a tap does to the request of a number, counted from 0.
type tapping struct {
	adds  map[int]string // fields for its JSON
	holds map[int]bool   // its reply stops after the first piece, until the client is gone
}

func newTap(t *testing.T, server *url.URL, plan tapping) *tap {
	proxy, tp := httputil.NewSingleHostReverseProxy(server), &tap{}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses half a request
		exchange := &tapped{request: string(body)}
		tp.mu.Lock()
		number := len(tp.exchanges)
		tp.exchanges = append(tp.exchanges, exchange)
		tp.mu.Unlock()
		body = bytes.Replace(body, []byte("{"), []byte("{"+plan.adds[number]), 1)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(tapWriter{w, exchange, func() {
			if plan.holds[number] {
				<-r.Context().Done()
			}
		}}, r)
	}))
	t.Cleanup(front.Close)
	tp.url = front.URL
	return tp
}

func (tp *tap) all() []*tapped {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	return slices.Clone(tp.exchanges)
}

// streamed is what the server sent in one reply.
type streamed struct {
	pieces        []string
	callID        string
	input, output int64
}

func (e *tapped) read() (got streamed) {
	for line := range strings.Lines(e.reply.String()) {
		var chunk struct {
			Choices []struct {
				Delta struct {
					Content string
					Calls   []struct{ ID string } `json:"tool_calls"`
				}
			}
			Usage struct {
				Input  int64 `json:"prompt_tokens"`
				Output int64 `json:"completion_tokens"`
			}
		}
		_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data:")), &chunk) // other lines add nothing
		got.input, got.output = got.input+chunk.Usage.Input, got.output+chunk.Usage.Output
		for _, choice := range chunk.Choices {
			got.pieces = append(got.pieces, choice.Delta.Content)
			for _, call := range choice.Delta.Calls {
				got.callID += call.ID
			}
		}
	}
	return got
}

// wantUsage holds a run's usage to the server's own counts.
func (tp *tap) wantUsage(t *testing.T, run report) {
	t.Helper()
	var input, output int64
	for _, exchange := range tp.all() {
		got := exchange.read()
		input, output = input+got.input, output+got.output
	}
	const dollarsPerMillion = 1_000_000 // in trillionths of a dollar for a token
	if u := run.Usage; input == 0 || u.InputTokens != input || u.OutputTokens != output || int64(u.Spend) != (input+output)*dollarsPerMillion {
		t.Errorf("the server counted %d and %d tokens, and the run %+v", input, output, u)
	}
}

func (tp *tap) agent(members string) files {
	return files{"main.orch": fmt.Sprintf(`type Answer { city: Capital, coastal: bool }
enum Capital { paris, rome }
agent Small {
    model {
        provider: openai, name: "smol", base_url: "%s/v1", api_key: "none", max_tokens: 64, temperature: 0
        pricing { input_per_mtok: 1, output_per_mtok: 1 }
    }
    %s
}
`, tp.url, members)}
}

// The model is too small to choose a tool or to stop, so these make the server's grammar do it.
const (
	mustCall   = `"tool_choice":"required","parallel_tool_calls":false,`
	mustAnswer = `"tool_choice":"none","stop":[".","\n",","],`
)

// TestARealModelServer tests the protocol, and nothing that depends on the model's wit.
func TestARealModelServer(t *testing.T) {
	t.Parallel()
	home := newProject(t, nil)
	server := startLlama(t, home)
	const question = "What is the capital of France? Answer in one sentence."
	run := func(t *testing.T, tp *tap, members string) report {
		return decode[report](home.neighbour(t, tp.agent(members)).orch("run", "main.orch", "-t", question, "--json").wantCode(0))
	}

	t.Run("gen streams and is counted", func(t *testing.T) {
		tp := newTap(t, server, tapping{adds: map[int]string{0: mustAnswer}})
		got := run(t, tp, `on message(text: str) -> str { return gen text }`)
		pieces := slices.DeleteFunc(tp.all()[0].read().pieces, func(piece string) bool { return piece == "" })
		var text string
		if json.Unmarshal(got.Result, &text) != nil || len(pieces) < 2 || text != strings.Join(pieces, "") {
			t.Errorf("got %s from %q", got.Result, pieces)
		}
		tp.wantUsage(t, got)
	})

	t.Run("a type is kept by the grammar", func(t *testing.T) {
		tp := newTap(t, server, tapping{})
		got := run(t, tp, `on message(text: str) -> Answer { return gen as Answer text }`)
		var answer struct {
			City    string
			Coastal *bool
		}
		if json.Unmarshal(got.Result, &answer) != nil || !slices.Contains([]string{"paris", "rome"}, answer.City) || answer.Coastal == nil {
			t.Errorf("got %s", got.Result)
		}
		if sent := tp.all(); len(sent) != 1 || !strings.Contains(sent[0].request, `"strict":true`) {
			t.Errorf("made %d requests, of which the first is %s", len(sent), sent[0].request)
		}
	})

	// Naming the call leads the model to it, and not to task_complete.
	const delegates = `on message(text: str) -> str { return delegate "Reply with <tool_call>\{\"name\": \"look\"" with { tools: [look] } }`

	t.Run("a delegation survives kill -9", func(t *testing.T) {
		tp := newTap(t, server, tapping{adds: map[int]string{0: mustCall, 1: mustAnswer, 2: mustAnswer}, holds: map[int]bool{1: true}})
		p := home.neighbour(t, tp.agent(`use files
    tool look(city: Capital) -> str { append_file("log.txt", "looked;"); return "sunny" }
    `+delegates))
		running := p.start("run", "main.orch", "-t", "go", "--id", "killed")
		running.until("the second reply", func() bool { return len(tp.all()) > 1 && tp.all()[1].reply.String() != "" })
		running.kill()
		got := decode[report](p.orch("resume", "killed", "--json").wantCode(0))
		sent := tp.all()
		if len(sent) != 3 || sent[1].request != sent[2].request || p.read("log.txt") != "looked;" || got.Usage.Unconfirmed == 0 {
			t.Fatalf("after %d requests: %+v", len(sent), got)
		}
		if id := sent[0].read().callID; id == "" || !strings.Contains(sent[2].request, `"content":"sunny","tool_call_id":"`+id+`"`) {
			t.Errorf("the call %q has no result in %s", id, sent[2].request)
		}
	})

	t.Run("an overflow is compacted", func(t *testing.T) {
		tp := newTap(t, server, tapping{adds: map[int]string{0: mustCall, 2: mustAnswer, 3: mustAnswer, 4: mustAnswer}})
		got := run(t, tp, `tool look(city: Capital) -> str { var s = ""; repeat 800 { s += "sunny and mild " }; return s }
    `+delegates)
		sent := tp.all()
		if len(sent) < 3 || !strings.Contains(sent[1].reply.String(), `"n_ctx":`+llamaWindow) || !strings.Contains(sent[len(sent)-1].request, "[cut to fit") {
			t.Fatalf("after %d requests: %+v", len(sent), got)
		}
		tp.wantUsage(t, got)
	})
}
