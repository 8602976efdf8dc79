package command

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/packs/skill"
)

const shop = `agent Shop {
    model { provider: mock, name: "echo" }
    skill order(item: str, count: int) -> str { return "{count} {item}" }
}
`

// inFolder makes an empty folder, with these files and no settings, the current one.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"ORCH_HOME", "ORCH_STORE", "TEMPORAL_ADDRESS", "TEMPORAL_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", "absent.toml")
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// orch runs a command that must not need the data folder.
func orch(t *testing.T, line string, packs ...skill.Pack) (code int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	code = Execute(strings.Fields(line), Host{In: strings.NewReader(""), Out: &out, Err: &errOut, Packs: packs})
	if _, err := os.Stat(".orchard"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("orch %s made the data folder", line)
	}
	return code, out.String(), errOut.String()
}

func TestRefusals(t *testing.T) {
	inFolder(t, map[string]string{
		"shop.orch": shop, "twin.orch": shop, "lib.orch": "fn one() -> int { 1 }\n",
		"future.json": `{"version": 999}`, "cut.json": `{"version": 1, "files": [`,
	})
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"rnu", 2, "run"},
		{"run", 2, "orch run --help"},
		{"run shop.orch --tsak hi", 2, "--tsak"},
		{"run shop.orch hello", 2, "-t"},
		{"run shop.orch -t hi --skill order", 2, "not both"},
		{"run shop.orch --id one", 2, "--id"},
		{"run shop.orch -t hi --session=", 2, "--session is empty"},
		{"run shop.orch -t hi --id " + strings.Repeat("x", 256), 2, "255"},
		{"run shop.orch -t hi", 1, "no `on message` handler; its skills are order("},
		{"run shop.orch --skill odrer", 2, "order(item: str, count: int)"},
		{"run shop.orch --skill order item=tea", 2, "count"},
		{"run shop.orch --skill order item=tea count=many", 2, `argument "count"`},
		{"run shop.orch --skill order item=tea item=jam", 2, "twice"},
		{"run shop.orch --skill order colour=red", 2, "no such parameter"},
		{"run shop.orch --skill order tea", 2, "name=value"},
		{"run lib.orch -t hi", 2, "no agent"},
		{"run future.json -t hi", 2, "upgrade"},
		{"run cut.json -t hi", 2, "cut.json"},
		{"run . -t hi", 2, "directory"},
		{"dev --agents gone\x1b", 2, `gone\u001b`},
		{"compile shop.orch -o shop.orch", 2, "over"},
		{"worker --agents .", 2, "both have the agent Shop"},
		{"worker --workdir shop.orch", 2, "not a folder"},
		{"cancel gone", 1, "no run"},
		{"answer gone a3 -5 --by ops", 1, "no run"},
		{"send --json gone paid --x --id=7", 1, "no run"},
		{"steer gone -- --json", 1, "no run"},
		{"steer gone --json", 2, "accepts 2 arg(s)"},
		{"steer gone hi --by", 2, "needs an argument"},
		{"send gone paid 1 --id=", 2, "--id is empty"},
		{"approve gone a3 --set amount", 2, "name=value"},
		{"approve gone a3 --set a=1 --set a=2", 2, "twice"},
		{"run shop.orch -t hi --when-busy wait", 2, "queue, steer or reject"},
		{"run shop.orch --skill order --when-busy steer", 2, "not with a skill"},
		{"start Shop -t hi --when-busy reject", 2, "needs a session"},
		{"retry gone", 1, "no run"},
		{"retry", 2, "--agent"},
		{"retry one --agent Shop", 2, "not both"},
		{"retry one --at 0", 2, "orch trace"},
		{"retry --agent Shop --at 3", 2, "one run"},
		{"retry --status waiting", 2, "failed or canceled"},
		{"retry one --to=", 2, "--to"},
		{"retry one --to lib.orch", 2, "no agent"},
		{"retry --agent Desk --to shop.orch", 2, "has Shop"},
		{"upgrade one", 2, "--to"},
		{"upgrade one --to gone.orch", 2, "gone.orch"},
		{"upgrade --status failed --to latest", 2, "running or waiting"},
		{"deploy --rollback Shop --dry-run", 2, "go with files"},
		{"deploy --dry-run shop.orch", 0, "no runs"},
	} {
		if code, stdout, stderr := orch(t, c.line); code != c.code || stdout != "" || !strings.Contains(stderr, c.says) {
			t.Errorf("orch %s: exit %d, %q, %q; want exit %d and %q", c.line, code, stdout, stderr, c.code, c.says)
		}
	}
}

func TestNoRunsIsAnEmptyList(t *testing.T) {
	inFolder(t, nil)
	if code, stdout, stderr := orch(t, "runs --json"); code != 0 || stdout != "[]\n" {
		t.Errorf("exit %d, %q, %q", code, stdout, stderr)
	}
}

func TestCheckReportsEveryFile(t *testing.T) {
	inFolder(t, map[string]string{"shop.orch": shop, "bad.orch": strings.Replace(shop, "{item}", "{itme}", 1)})
	code, stdout, stderr := orch(t, "check bad.orch gone.orch shop.orch")
	if code != 2 || stdout != "✓ shop.orch is a valid Orchard 3.0 agent\n" || !strings.Contains(stderr, "bad.orch:3:") || !strings.Contains(stderr, "gone.orch") {
		t.Errorf("exit %d, %q, %q", code, stdout, stderr)
	}

	code, stdout, _ = orch(t, "check --json bad.orch shop.orch")
	var got []struct {
		OK          bool
		Diagnostics []struct{ Line int }
	}
	err := json.Unmarshal([]byte(stdout), &got)
	if err != nil || code != 2 || len(got) != 2 || got[0].OK || got[0].Diagnostics[0].Line != 3 || !got[1].OK || got[1].Diagnostics == nil {
		t.Errorf("exit %d, %s (%v)", code, stdout, err)
	}
}

func TestCompileWritesIRThatCompilesToItself(t *testing.T) {
	inFolder(t, map[string]string{"shop.orch": shop})
	_, printed, _ := orch(t, "compile shop.orch")
	if _, err := ir.Decode([]byte(printed)); err != nil {
		t.Fatal(err)
	}
	orch(t, "compile shop.orch -o shop.json")
	if _, again, stderr := orch(t, "compile shop.json"); again != printed {
		t.Errorf("got %s%s\nwant %s", again, stderr, printed)
	}
}

func TestACustomBuildKnowsItsPacks(t *testing.T) {
	inFolder(t, map[string]string{"shop.orch": strings.Replace(shop, "skill", "use stock\n skill", 1)})
	stock := skill.Pack{Name: "stock", Skills: []skill.Skill{
		skill.Func("count_stock", "Count the stock.", func(context.Context, struct{}) (int, error) { return 3, nil }),
	}}
	if code, _, stderr := orch(t, "check shop.orch", stock); code != 0 {
		t.Errorf("with the pack: exit %d, %s", code, stderr)
	}
	if code, _, _ := orch(t, "check shop.orch"); code != 2 {
		t.Errorf("without the pack: exit %d", code)
	}
}
