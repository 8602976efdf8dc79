package triggers

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func TestAWriteFinishesOnceItStopsChanging(t *testing.T) {
	f, now := folder{path: t.TempDir()}, time.Now()
	put := func(name, text string) {
		if err := os.WriteFile(filepath.Join(f.path, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{".hidden", "a.TMP", "b.crdownload", "c~", "~$d.docx", "#e#"} {
		put(name, "x")
	}
	for i, step := range []struct {
		text string
		want int
	}{{"half", 0}, {"half and more", 0}, {"", 1}, {"again", 0}, {"", 1}} {
		if step.text != "" {
			put("report.txt", step.text)
		}
		now = now.Add(settleTime)
		if got, err := f.finished(now); err != nil || len(got) != step.want {
			t.Fatalf("scan %d gave %v, %v", i, got, err)
		}
	}
}

func TestThePathSuitsTheFilesPack(t *testing.T) {
	workdir := t.TempDir()
	for settings, want := range map[string]string{`null`: "inbox", `{"root": "./"}`: "inbox", `{"root": "inbox"}`: filepath.Join(workdir, "inbox")} {
		parsed, err := value.ParseJSON([]byte(settings))
		if err != nil {
			t.Fatal(err)
		}
		agent := &ir.Agent{Handlers: []ir.Handler{{On: ir.OnFile, Folder: "./inbox/"}}, Packs: []ir.PackUse{{Pack: ir.Pack{Name: "files"}, Settings: parsed}}}
		if _, told := folderOf(agent, workdir); told != want {
			t.Errorf("with %s the handler is told %s, want %s", settings, told, want)
		}
	}
}

func TestTimings(t *testing.T) {
	for cron, want := range map[string][]string{"0 9 ? * 1": {"0 9 * * 1"}, "0 9 1 * 1": {"0 9 1 * *", "0 9 * * 1"}, "@daily": {"@daily"}} {
		if got := cronStrings(cron); !slices.Equal(got, want) {
			t.Errorf("%s became %q", cron, got)
		}
	}
	for ms, want := range map[int64]string{1: "every 1s", 1000: "every 1s", 1500: "every 2s"} {
		if got := Timing(&ir.Handler{EveryMS: ms}); got != want {
			t.Errorf("%d ms became %s", ms, got)
		}
	}
}
