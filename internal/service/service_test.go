package service

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/storetest"
)

const shop = `agent Shop {
    model { provider: mock, name: "echo" }
    memory { store: "team" }
    skill order(item: str, count: int = 1) -> str { return "{count} {item}" }
    skill hours() -> str { return "all day" }
    on message(text: str) -> str { return text }
}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open gives a service in a new current folder that has these files, and none of the developer's settings.
func open(t *testing.T, files map[string]string) *Service {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, name := range []string{"ORCH_HOME", "ORCH_STORE", "ORCH_TASK_QUEUE", "TEMPORAL_ADDRESS", "TEMPORAL_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", "absent.toml")
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	s, err := Open(Config{})
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func load(t *testing.T, s *Service, path string) *Program {
	t.Helper()
	loaded := s.Load(path)
	if loaded.Program == nil {
		t.Fatal(loaded.Messages())
	}
	return loaded.Program
}

func errorOf[T any](_ T, err error) error { return err }

func TestASettingWinsOverItsVariable(t *testing.T) {
	if s := open(t, nil); s.Home != ".orchard" || s.Queue != "orchard" {
		t.Errorf("the defaults are %+v", s.Config)
	}
	t.Setenv("ORCH_HOME", "data")
	t.Setenv("ORCH_TASK_QUEUE", "night")
	s, err := Open(Config{Queue: "day"})
	must(t, err)
	if s.Home != "data" || s.Queue != "day" {
		t.Errorf("got %+v", s.Config)
	}
}

func TestRefusalsHaveKindsAndMakeNoFolder(t *testing.T) {
	s := open(t, map[string]string{"shop.orch": shop, "mute.orch": strings.Replace(shop, "on message", "skill say", 1)})
	ctx, p := t.Context(), load(t, s, "shop.orch")
	for _, c := range []struct {
		err  error
		kind Kind
		says string
	}{
		{errorOf(p.Message("\xff")), Invalid, "not valid UTF-8"},
		{errorOf(p.Message(strings.Repeat("x", MaxMessage+1))), Invalid, "16 MiB"},
		{errorOf(load(t, s, "mute.orch").Message("hi")), Invalid, "no `on message` handler"},
		{errorOf(p.Call("odrer", nil)), Invalid, "its skills are order(item: str, count: int), hours()"},
		{errorOf(p.Call("order", nil)), Invalid, "item"},
		{errorOf(p.Call("order", []byte(`{"item": "tea", "count": "many"}`))), Invalid, "count"},
		{errorOf(p.Call("order", []byte(`{"item":`))), Invalid, "The skill is order("},
		{errorOf(p.CallWithWords("order", []string{"item=tea", "item=jam"})), Invalid, "twice"},
		{errorOf(s.Prepare(ctx, p, Request{ID: "a\nb"})), Invalid, "control character"},
		{errorOf(s.Prepare(ctx, p, Request{Session: strings.Repeat("x", 256)})), Invalid, "255 bytes"},
		{errorOf(s.Memory(ctx, store.Scope{Memory: "team"})), Invalid, "empty"},
		{errorOf(s.Scan("shop.orch")), Invalid, "not a folder"},
		{errorOf(s.Deployed(ctx, "Shop")), NotFound, "no agent is deployed"},
		{errorOf(s.Rollback(ctx, "Shop")), NotFound, `unknown agent "Shop"`},
		{errorOf(s.Fork(ctx, ForkRequest{Original: "gone", Step: 1})), NotFound, `"gone"`},
		{errorOf(s.MemoryName(ctx, "team")), NotFound, `"team"`},
	} {
		if c.err == nil || KindOf(c.err) != c.kind || !strings.Contains(c.err.Error(), c.says) {
			t.Errorf("got %v of kind %d, want %q of kind %d", c.err, KindOf(c.err), c.says, c.kind)
		}
	}
	if _, err := os.Stat(s.Home); !errors.Is(err, fs.ErrNotExist) {
		t.Error("the data folder was made")
	}
}

func TestInputIsJSON(t *testing.T) {
	p := load(t, open(t, map[string]string{"shop.orch": shop}), "shop.orch")
	message, messageErr := p.Message(`a "b"`)
	empty, emptyErr := p.Call("hours", []byte("null"))
	typed, typedErr := p.CallWithWords("order", []string{"item=7", "count=7"})
	must(t, errors.Join(messageErr, emptyErr, typedErr))
	got := []string{string(message.JSON), string(empty.JSON), string(typed.JSON), typed.Skill}
	if want := []string{`"a \"b\""`, "{}", `{"count":7,"item":"7"}`, "order"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIRMayBeginWithAByteOrderMark(t *testing.T) {
	s := open(t, map[string]string{"shop.orch": shop})
	encoded := load(t, s, "shop.orch").Encoded
	must(t, os.WriteFile("shop.json", append([]byte("\uFEFF"), encoded...), 0o600))
	if again := load(t, s, "shop.json").Encoded; !slices.Equal(again, encoded) {
		t.Errorf("got %s\nwant %s", again, encoded)
	}
}

func TestScanPassesOverOnlyCustomBuildsAndHiddenNames(t *testing.T) {
	s := open(t, map[string]string{
		".hidden/bad.orch": "agent {",
		"custom/bad.orch":  "agent {",
		"custom/main.go":   "package main\nimport orch \"github.com/orchard/orchard/cmd/cli\"\nfunc main() { orch.Main() }\n",
		"server/main.go":   "package main\n// This is no cli.Main() of its own.\nfunc main() {}\n",
		"server/shop.orch": shop,
	})
	found, err := s.Scan(".")
	must(t, err)
	if found.Broken || len(found.Programs) != 1 || !slices.Equal(found.Messages, []string{"passing over custom, whose main.go makes it a build of its own"}) {
		t.Errorf("got %+v", found)
	}
}

func TestEachFileToDeployNeedsAnAgentOfItsOwn(t *testing.T) {
	s := open(t, map[string]string{"shop.orch": shop, "twin.orch": shop, "lib.orch": "fn one() -> int { 1 }\n"})
	found := s.LoadForDeploy([]string{"shop.orch", "twin.orch", "lib.orch"})
	want := []string{"error: shop.orch and twin.orch both have the agent Shop", "error: lib.orch has no agent to deploy"}
	if !found.Broken || !slices.Equal(found.Messages, want) {
		t.Errorf("got %q, want %q", found.Messages, want)
	}
}

func TestALockedSessionIsDeletedOnlyByForce(t *testing.T) {
	s := open(t, nil)
	ctx, scope := t.Context(), store.Scope{Memory: "team", Session: "ada"}
	db, err := store.Open(ctx, "", s.Home)
	must(t, err)
	must(t, db.Remember(ctx, scope, "colour", "red"))
	must(t, errorOf(db.Lock(ctx, store.Attempt{Owner: store.Owner{Workflow: "run-1", FirstRun: "a"}}, store.Place{Session: scope.Session, Memories: []string{scope.Memory}})))
	must(t, db.Close())

	if _, err := s.Collect(ctx, false); err == nil || !strings.Contains(err.Error(), "no server to ask") {
		t.Errorf("collecting without a server gave %v", err)
	}
	if _, err := s.DeleteMemory(ctx, scope, false); KindOf(err) != Conflict {
		t.Errorf("got %v, want a conflict", err)
	}
	if held, err := s.Memory(ctx, scope); err != nil || held.Facts["colour"] != "red" {
		t.Fatalf("after the refusal: %+v, %v", held, err)
	}
	must(t, errorOf(s.DeleteMemory(ctx, scope, true)))
	if held, err := s.Memory(ctx, scope); err != nil || len(held.Facts) != 0 {
		t.Errorf("after the deletion: %+v, %v", held, err)
	}
}

func TestAnOldFileRollsNothingBackAfterAnUpgrade(t *testing.T) {
	source := func(reply string) string {
		return `agent G { model { provider: mock, name: "echo" }` + "\n" + `on message(text: str) -> str { "` + reply + `" } }`
	}
	s := open(t, map[string]string{"old.orch": source("old"), "new.orch": source("new")})
	old, st := load(t, s, "old.orch"), storetest.New(t)
	byRelease1 := bytes.Replace(old.Encoded, []byte(fmt.Sprint(`"version":`, ir.Version)), []byte(`"version":1`), 1)
	for _, encoded := range [][]byte{byRelease1, load(t, s, "new.orch").Encoded} {
		_, _, err := st.Deploy(t.Context(), "G", encoded)
		must(t, err)
	}
	if current, changed, err := deployIfNew(t.Context(), st, old); err != nil || changed || current.Version != 2 {
		t.Errorf("got version %d, changed %v, %v", current.Version, changed, err)
	}
}
