//go:build unix

package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

var noArgs = json.RawMessage("{}")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want %q in the error %.3000v", part, err)
		}
	}
}

func callContext(t *testing.T) context.Context {
	return toolenv.With(t.Context(), toolenv.Env{Dir: t.TempDir(), Egress: effect.Egress{Local: true}})
}

func scripted(t *testing.T, mode string) Server {
	script, err := filepath.Abs("testdata/server.sh")
	must(t, err)
	return Server{Alias: "s", Command: []string{"sh", script, mode}}
}

func connect(ctx context.Context, t *testing.T, server Server) *Client {
	t.Helper()
	c, err := Connect(ctx, server)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func wantCall(ctx context.Context, t *testing.T, c *Client, name, want string) {
	t.Helper()
	if got, err := c.Call(ctx, name, noArgs); err != nil || string(got) != want {
		t.Fatalf("%s gave %.200s, %v; want %.200s", name, got, err, want)
	}
}

func wantGone(ctx context.Context, t *testing.T) {
	t.Helper()
	started, _ := os.ReadFile(filepath.Join(toolenv.From(ctx).Dir, "started.txt")) // it may not have got that far
	for text := range strings.FieldsSeq(string(started)) {
		if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
			t.Errorf("the server %d is still running", pid)
		}
	}
}

func TestStdioSession(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "for-the-worker-alone")
	ctx, server := callContext(t), scripted(t, "")
	server.Env = []string{"TOKEN=given"}
	c := connect(ctx, t, server)
	if tools, err := c.Tools(ctx); err != nil || len(tools) != 4 || tools[3].Name != "s_token" {
		t.Fatalf("both pages gave %+v, %v", tools, err)
	}
	wantCall(ctx, t, c, "count", `"1"`)
	wantCall(ctx, t, c, "token", `"given|"`)
	wantCall(ctx, t, c, "flood", `"`+strings.Repeat("x", 2000000)+`"`)
	wantCall(ctx, t, c, "exact", `{"z":9007199254740993,"a":1}`)
	for name, want := range map[string]string{"fail": "no such row", "other": "unknown tool"} {
		_, err := c.Call(ctx, name, noArgs)
		if wantError(t, err, want); toolenv.IsTransient(err) || toolenv.IsInterrupted(err) {
			t.Errorf("an answer counts as none: %v", err)
		}
	}
	wantCall(ctx, t, c, "count", `"2"`)
	must(t, c.Close())
	wantGone(ctx, t)
}

func TestServerThatDoesNotStart(t *testing.T) {
	t.Parallel()
	ctx, mute := callContext(t), scripted(t, "mute")
	mute.Patience = 300 * time.Millisecond
	_, err := Connect(ctx, mute)
	wantError(t, err, "server s", "did not answer in 0.3 s")
	_, err = Connect(ctx, scripted(t, "crash"))
	wantError(t, err, "code 7", "no token")
	_, err = Connect(ctx, Server{Command: []string{"./absent"}})
	wantError(t, err, "./absent", "no such file")
	wantGone(ctx, t)
}

func TestListingThatDoesNotEnd(t *testing.T) {
	t.Parallel()
	ctx := callContext(t)
	_, err := connect(ctx, t, scripted(t, "endless")).Tools(ctx)
	wantError(t, err, "more than 1000 pages")
	c := connect(ctx, t, scripted(t, "stall"))
	c.server.Patience = 300 * time.Millisecond
	_, err = c.Tools(ctx)
	wantError(t, err, "did not list its tools", "0.3 s")
}

func TestHungServerHoldsNoCall(t *testing.T) {
	t.Parallel()
	ctx := callContext(t)
	c := connect(ctx, t, scripted(t, ""))
	for _, args := range []string{"{}", `{"fills_the_pipe":"` + strings.Repeat("x", 1<<20) + `"}`} {
		limited, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		_, err := c.Call(limited, "hang", json.RawMessage(args))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
	}
	_ = c.Close() // it may report the write that was cut off
	wantGone(ctx, t)
}

func TestLostServer(t *testing.T) {
	t.Parallel()
	ctx := callContext(t)
	for name, want := range map[string]string{"die": "out of luck", "huge": "more than 16 MiB"} {
		_, err := connect(ctx, t, scripted(t, "")).Call(ctx, name, noArgs)
		if wantError(t, err, want); !errors.Is(err, ErrReset) || !toolenv.IsInterrupted(err) {
			t.Errorf("%s is not an interruption: %v", name, err)
		}
	}
	c := connect(ctx, t, scripted(t, ""))
	wantCall(ctx, t, c, "leave", `"bye"`)
	_ = c.session.Wait() // it ends with the server
	_, err := c.Call(ctx, "count", noArgs)
	if wantError(t, err, "not made"); !errors.Is(err, ErrReset) || toolenv.IsInterrupted(err) {
		t.Errorf("a call that was never sent gave %v", err)
	}
}

func TestNamesAndTraits(t *testing.T) {
	long := strings.Repeat("n", 80)
	all := []listed{{Name: "a-b"}, {Name: "a_b"}, {Name: "a.b"}, {Name: "get-sum"}, {Name: "a_b"}, {Name: long + "1"}, {Name: long + "2"}, {Name: "木"}, {Name: "林"}}
	all[0].Annotations.ReadOnlyHint, all[1].Annotations.IdempotentHint = true, true
	tools, names := describe("s", all), map[string]bool{}
	for _, tool := range tools {
		if names[tool.Name] || len(tool.Name) > maxName || unsafeInName.MatchString(tool.Name) || !tool.External || tool.Host != "mcp:s" {
			t.Errorf("got %+v", tool)
		}
		names[tool.Name] = true
	}
	if len(tools) != 8 || tools[1].Name != "s_a_b" || tools[3].Name != "s_get_sum" || tools[3].Remote != "get-sum" {
		t.Errorf("got %+v", tools)
	}
	for i, want := range [][2]bool{{false, false}, {true, false}, {true, true}} {
		if got := [2]bool{tools[i].Writes, tools[i].NeverAgain}; got != want {
			t.Errorf("%s writes and is never-again: %v, want %v", tools[i].Remote, got, want)
		}
	}
	if got := string(objectSchema(json.RawMessage(`{"type":"object"}`))); got != `{"properties":{},"type":"object"}` {
		t.Errorf("got %s", got)
	}
}

func TestPartsThatAreNotText(t *testing.T) {
	got, err := readResult(t.Context(), json.RawMessage(`{"content":[{"type":"text","text":"a"},{"type":"image","mimeType":"image/png","data":"AAAAAA=="},
		{"type":"resource","resource":{"uri":"x:1","text":"b"}},{"type":"resource_link","uri":"x:2"}]}`))
	if want := `"a\n[image image/png, 4 bytes, not shown]\nb\n[resource_link x:2]"`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestStructuredContentThatRepeatsAnImageIsNotUsed(t *testing.T) {
	const image = `{"type":"image","mimeType":"image/png","data":"AAAAAA=="}`
	got, err := readResult(t.Context(), json.RawMessage(`{"content":[`+image+`],"structuredContent":{"content":[`+image+`]}}`))
	if want := `"[image image/png, 4 bytes, not shown]"`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestCommandLine(t *testing.T) {
	lookup := func(string) (string, error) { return `a "b; c`, nil }
	line := value.FromParts([]value.Part{{Text: ` run  'x y' "" z\ 木 C:\dir $HOME;| --key=`}, {Env: "KEY"}, {Text: "\r\nend"}})
	got, err := Declared(ir.MCPServer{Target: line}, lookup)
	if want := []string{"run", "x y", "", "z 木", `C:\dir`, "$HOME;|", `--key=a "b; c`, "end"}; err != nil || !slices.Equal(got.Command, want) {
		t.Errorf("got %q, %v", got.Command, err)
	}
	_, err = Declared(ir.MCPServer{Target: value.Str(`run "x`)}, lookup)
	wantError(t, err, "not closed")
}

func FuzzQuotedWordStaysWhole(f *testing.F) {
	f.Add(`a "b\ 'c`)
	f.Fuzz(func(t *testing.T, word string) {
		_, _ = split([]value.Part{{Text: word}}) // it must not panic
		words, err := split([]value.Part{{Text: `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + `"`}})
		if err != nil || len(words) != 1 || words[0].Str() != value.Str(word).Str() {
			t.Errorf("%q became %v, %v", word, words, err)
		}
	})
}
