package activities

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

func TestRedactionWarnsAndIsNeverWrittenBack(t *testing.T) {
	calls := 0
	h := withProbe(t, func(_ context.Context, text string) (string, error) {
		calls++
		return text, nil
	})
	if warnings := h.do(probe(token)).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "env.T_TOKEN.reveal()") {
		t.Errorf("a redacted result warned %q", warnings)
	}
	if result := h.do(probe("«T_TOKEN»")); result.Warnings != nil || result.Error != nil {
		t.Errorf("a read whose result was not changed gave %+v", result)
	}
	write := func(text string) effect.Effect {
		e := probe(text)
		e.Tool.Writes = true
		return e
	}
	h.run.Revealed, calls = []string{"T_TOKEN"}, 0
	for _, text := range []string{"key=«T_TOKEN»", "key=%C2%ABT_TOKEN%C2%BB", `\\u00abT_TOKEN\\u00bb`, "a2V5PcKrVF9UT0tFTsK7"} {
		wantFailure(t, h.do(write(text)).Error, "secret", "«T_TOKEN»")
	}
	sealed := write("«T_TOKEN»")
	sealed.Tool.Sealed = value.Map(value.Entry{Key: "text", Value: value.Env("T_TOKEN")})
	if h.do(sealed).Error != nil || h.do(write("«BONJOUR»")).Error != nil || calls != 2 {
		t.Errorf("the tool ran %d times, want only for the secret and the quotation", calls)
	}
}

func TestAFileKeepsTheValueThatAMarkerStandsFor(t *testing.T) {
	h := newHarness(t, desk())
	const before = "workers=2\nkey=" + token
	must(t, os.WriteFile(filepath.Join(h.cfg.Workdir, "app.ini"), []byte(before), 0o600))
	write := func(path string) effect.Result {
		args := json.RawMessage(`{"path":"` + path + `","content":"workers=4\nkey=«T_TOKEN»"}`)
		return h.do(effect.Effect{Tool: &effect.ToolCall{Pack: "files", Tool: "write_file", Args: args, Writes: true}})
	}
	wantFailure(t, write("app.ini").Error, "secret", ".reveal()")
	if after, err := os.ReadFile(filepath.Join(h.cfg.Workdir, "app.ini")); string(after) != before {
		t.Errorf("the file holds %q, %v", after, err)
	}
	if report := write("report.txt"); report.Error != nil || len(report.Warnings) != 1 {
		t.Errorf("a new file gave %+v", report)
	}
}
