package packs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs"
	"github.com/orchard/orchard/packs/skill"
)

func TestCatalog(t *testing.T) {
	var got []string
	for _, pack := range packs.Catalog() {
		for _, tool := range pack.Tools {
			got = append(got, fmt.Sprintf("%s.%s%v writes=%t never=%t external=%t %s",
				pack.Name, tool.Name, tool.Params, tool.Writes, tool.NeverAgain, tool.External, tool.Host))
		}
	}
	for _, want := range []string{
		"calculator.calculate[expression] writes=false never=false external=false ",
		"time.current_time[] writes=false never=false external=false ",
		"files.read_file[path encoding] writes=false never=false external=false files",
		"files.write_file[path content] writes=true never=false external=false files",
		"files.append_file[path content] writes=true never=true external=false files",
		"files.list_dir[path] writes=false never=false external=false files",
		"files.file_info[path] writes=false never=false external=false files",
		"workspace.edit_file[path old_text new_text] writes=true never=false external=false files",
		"workspace.read_lines[path start count] writes=false never=false external=false files",
		"http.http_request[method url headers body] writes=false never=false external=true ",
		"shell.run_command[command timeout] writes=true never=true external=true shell",
		"memory.remember[key value] writes=true never=false external=false ",
		"memory.recall[query] writes=false never=false external=true ",
		"memory.forget[key] writes=true never=false external=false ",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("missing %q from %q", want, got)
		}
	}
}

type facts struct {
	stored map[string]string
	err    error
}

func (f facts) Remember(_ context.Context, key, value string) error {
	f.stored[key] = value
	return f.err
}

func (f facts) Forget(_ context.Context, key string) (bool, error) {
	_, existed := f.stored[key]
	delete(f.stored, key)
	return existed, f.err
}

func (f facts) All(context.Context) (all []effect.Fact, _ error) {
	for key, value := range f.stored {
		all = append(all, effect.Fact{Key: key, Value: value})
	}
	return all, f.err
}

func call(t *testing.T, env toolenv.Env, name, args string) (json.RawMessage, error) {
	t.Helper()
	all, err := registry.New(packs.All()...)
	if err != nil {
		t.Fatal(err)
	}
	pack, tool, _ := strings.Cut(name, ".")
	s, ok := all.Lookup(pack, tool)
	if !ok {
		t.Fatalf("no %s", name)
	}
	if err := s.ValidateArgs(json.RawMessage(args)); err != nil {
		t.Fatal(err)
	}
	return s.Call(toolenv.With(t.Context(), env), json.RawMessage(args))
}

func TestResults(t *testing.T) {
	env := toolenv.Env{Dir: t.TempDir(), Facts: facts{stored: map[string]string{}}}
	for _, c := range []struct{ tool, args, want string }{
		{"calculator.calculate", `{"expression":"8/2"}`, `{"result":4}`},
		{"files.list_dir", `{}`, `{"entries":[]}`},
		{"files.write_file", `{"path":"a","content":"<b>"}`, `{"written":"a","bytes":3}`},
		{"files.append_file", `{"path":"a","content":"!"}`, `{"appended":"a"}`},
		{"files.read_file", `{"path":"a"}`, `{"path":"a","content":"<b>!"}`},
		{"files.list_dir", `{"path":null}`, `{"entries":[{"name":"a","type":"file"}]}`},
		{"memory.recall", `{}`, `{"facts":{}}`},
		{"memory.remember", `{"key":"wine","value":"Red Οίνος"}`, `{"remembered":"wine"}`},
		{"memory.remember", `{"key":"credit","value":4}`, `{"remembered":"credit"}`},
		{"memory.remember", `{"key":"list","value":[true, 1.0]}`, `{"remembered":"list"}`},
		{"memory.recall", `{"query":"RED"}`, `{"facts":{"credit":"4","wine":"Red Οίνος"}}`},
		{"memory.recall", `{"query":"ΟΊΝΟΣ"}`, `{"facts":{"wine":"Red Οίνος"}}`},
		{"memory.forget", `{"key":"wine"}`, `{"forgotten":true}`},
		{"memory.forget", `{"key":"wine"}`, `{"forgotten":false}`},
		{"memory.recall", `{"query":null}`, `{"facts":{"credit":"4","list":"[true,1.0]"}}`},
	} {
		if got, err := call(t, env, c.tool, c.args); err != nil || string(got) != c.want {
			t.Errorf("%s%s = %s, %v; want %s", c.tool, c.args, got, err, c.want)
		}
	}
}

func TestOnlyAStoreFaultIsTransient(t *testing.T) {
	env := toolenv.Env{Facts: facts{map[string]string{}, io.ErrUnexpectedEOF}}
	for tool, args := range map[string]string{"remember": `{"key":"k","value":1}`, "recall": `{}`, "forget": `{"key":"k"}`} {
		if _, err := call(t, env, "memory."+tool, args); !toolenv.IsTransient(err) {
			t.Errorf("%s: %v", tool, err)
		}
	}
	if _, err := call(t, env, "memory.remember", `{"value":1,"key":"`+strings.Repeat("k", 3000)+`"}`); err == nil || toolenv.IsTransient(err) {
		t.Errorf("a key too long: %v", err)
	}
}

func TestCurrentTime(t *testing.T) {
	raw, err := call(t, toolenv.Env{}, "time.current_time", `{}`)
	var got struct {
		Unix int64
		ISO  time.Time
	}
	if err != nil || json.Unmarshal(raw, &got) != nil || got.ISO.Unix() != got.Unix || time.Since(got.ISO).Abs() > time.Hour {
		t.Errorf("got %s, %v", raw, err)
	}
}

func BenchmarkCatalog(b *testing.B) {
	for b.Loop() {
		packs.Catalog()
	}
}

func TestAGoPackKeepsANameThatTheWorkspaceNowHas(t *testing.T) {
	edit := skill.Func("edit_file", "Edit.", func(context.Context, struct{}) (string, error) { return "", nil })
	for _, name := range []string{"mine", "workspace"} {
		r, err := registry.New(append(packs.All(), skill.Pack{Name: name, Skills: []skill.Skill{edit}})...)
		if err != nil {
			t.Fatal(err)
		}
		_, found := r.Lookup(name, "edit_file")
		if builtIn := slices.ContainsFunc(r.Catalog(), ir.Pack.IsWorkspace); !found || builtIn != (name == "mine") {
			t.Errorf("with a pack %q: its skill is found: %v, and the workspace: %v", name, found, builtIn)
		}
	}
}
