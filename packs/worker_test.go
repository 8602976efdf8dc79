//go:build unix

package packs_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/internal/files"
	"github.com/orchard/orchard/packs/internal/request"
	"github.com/orchard/orchard/packs/internal/shell"
	"github.com/orchard/orchard/packs/internal/web"
	"github.com/orchard/orchard/packs/skill"
)

type toolCall struct {
	tool skill.Skill
	args string
}

func (c toolCall) run(ctx context.Context, env toolenv.Env) (json.RawMessage, error) {
	return c.tool.Call(toolenv.With(ctx, env), json.RawMessage(c.args))
}

func TestOnlyLargeResultsWaitForRoom(t *testing.T) {
	env := toolenv.Env{Dir: t.TempDir(), Home: t.TempDir()}
	env.Egress.Local = true
	texts := map[string]string{"small": "a few words", "large": strings.Repeat("many words ", toolenv.Small/4)}
	for name, text := range texts {
		if err := os.WriteFile(filepath.Join(env.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, texts[r.URL.Path[1:]]) }))
	defer site.Close()
	calls := func(name string) []toolCall {
		return []toolCall{
			{files.Pack().Skills[0], `{"path":"` + name + `"}`},
			{request.Builtin(), `{"method":"GET","url":"` + site.URL + `/` + name + `"}`},
			{web.Pack().Skills[0], `{"url":"` + site.URL + `/` + name + `"}`},
			{shell.Builtin(), `{"command":"cat ` + name + `"}`},
		}
	}
	budget := toolenv.NewBudget()
	hog := budget.Lease()
	if err := hog.Take(t.Context(), 1<<40); err != nil {
		t.Fatal(err)
	}
	wantWhole := func(name string) {
		for _, c := range calls(name) {
			env.Room = budget.Lease()
			if got, err := c.run(t.Context(), env); !strings.Contains(string(got), texts[name]) {
				t.Errorf("%s, %s: %.80s, %v", c.tool.Name(), name, got, err)
			}
			env.Room.Release()
		}
	}

	wantWhole("small")
	for _, c := range calls("large") {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		env.Room = budget.Lease()
		if _, err := c.run(ctx, env); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s did not wait for room: %v", c.tool.Name(), err)
		}
		cancel()
	}
	hog.Release()
	wantWhole("large")
}

func TestOnlyTheCeilingMakesAWorkerUnable(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	defer site.Close()
	env := toolenv.Env{Ceiling: toolenv.Ceiling{NoLocalHTTP: true}, Settings: json.RawMessage(`{"searxng_url":"` + site.URL + `"}`)}
	for _, c := range []toolCall{
		{request.Builtin(), `{"method":"POST","url":"` + site.URL + `"}`},
		{request.Pack().Skills[0], `{"method":"GET","url":"` + site.URL + `"}`},
		{web.Pack().Skills[0], `{"url":"` + site.URL + `"}`},
		{web.Pack().Skills[1], `{"query":"pears"}`},
	} {
		for _, allowed := range []bool{true, false} {
			env.Egress.Local = allowed
			if _, err := c.run(t.Context(), env); err == nil || toolenv.Failure(err).Kind != "policy" || toolenv.IsUnable(err) != allowed {
				t.Errorf("%s, with allow_local_http: %t: %v", c.tool.Name(), allowed, err)
			}
		}
	}
}
