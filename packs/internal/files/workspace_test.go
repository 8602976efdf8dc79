//go:build unix

package files

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

// workspaceWith makes a workspace under the data folder, and gives a function that calls a tool in it.
func workspaceWith(t *testing.T, root string, files map[string]string) (want func(tool, args, result string), dir string) {
	t.Helper()
	_, dir = setUp(t, files)
	settings := json.RawMessage(`{"root":"` + root + `"}`)
	ctx := toolenv.With(t.Context(), toolenv.Env{
		Dir: dir, Home: filepath.Dir(dir), Settings: settings,
		SettingsOf: func(string) (json.RawMessage, error) { return settings, nil },
		Workspace:  &toolenv.Workspace{Ignores: func(path string, _ bool) bool { return strings.HasPrefix(path, "src/vendor") }},
	})
	return func(tool, args, result string) {
		t.Helper()
		var got string
		for _, s := range slices.Concat(Pack().Skills, WorkspaceSkills()) {
			if s.Name() == tool {
				must(t, s.ValidateArgs(json.RawMessage(args)))
				out, err := s.Call(ctx, json.RawMessage(args))
				if got = string(out); err != nil {
					got = err.Error()
				}
			}
		}
		if !strings.Contains(got, result) {
			t.Errorf("%s%s = %.300s, want %s", tool, args, got, result)
		}
	}, dir
}

func TestEditBytes(t *testing.T) {
	for _, c := range []struct{ file, old, replacement, want string }{
		{"a\nb\nc", "b", "x\ny", "a\nx\ny\nc"},
		{"\uFEFFa\r\nb\r\nc\r\n", "a\nb\n", "x\ny\n", "\uFEFFx\r\ny\r\nc\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\r\nb\nc\r\n", "b", "x\r\ny", "a\r\nx\ny\nc\r\n"},
		{"caf\xe9 1", "1", "2", "caf\xe9 2"},
		{"\xff\xfea\x00b\x00", "b", "é", "\xff\xfea\x00\xe9\x00"},
	} {
		if got, _, err := editBytes([]byte(c.file), c.old, c.replacement); err != nil || string(got) != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.file, got, err, c.want)
		}
	}
	for _, c := range []struct{ file, old, want string }{
		{"aaa", "aa", "more than once, on lines 1;"},
		{strings.Repeat("a\n", 9), "a", "lines 1, 2, 3, 4, 5, and more"},
		{"x\nif a:\n\tb\n", "if a:\n  b", "first line is on line 2; it differs only in spaces"},
		{"a", "", "empty"},
		{"é", "é", "the same"},
		{"a\x00", "a", "not text"},
		{"caf\xe9", "caf", "must be ASCII"},
	} {
		_, _, err := editBytes([]byte(c.file), c.old, "é")
		refused(t, err, c.want)
	}
}

func TestChangingAWorkspace(t *testing.T) {
	want, dir := workspaceWith(t, ".", map[string]string{"run.sh": "a\nb\n", "d/e": "", "out": "-> ..", "../secret": "s"})
	must(t, os.Chmod(filepath.Join(dir, "run.sh"), 0o751))
	want("edit_file", `{"path":"run.sh","old_text":"b","new_text":"c"}`, `{"edited":"run.sh","line":2}`)
	want("move_file", `{"source":"run.sh","destination":"bin/run"}`, `{"moved":"run.sh","to":"bin/run"}`)
	if info, err := os.Stat(filepath.Join(dir, "bin/run")); err != nil || info.Mode() != 0o751 {
		t.Errorf("%v, %v", info, err)
	}
	want("move_file", `{"source":"bin/run","destination":"d/e"}`, `the destination "d/e": it exists`)
	want("move_file", `{"source":"d","destination":"d/f/g"}`, "inside what is moved")
	want("move_file", `{"source":"d","destination":"out/d"}`, "outside the root")
	want("move_file", `{"source":"out/secret","destination":"s"}`, "outside the root")
	want("edit_file", `{"path":"out/secret","old_text":"s","new_text":"t"}`, "outside the root")
	want("delete_file", `{"path":"out/secret"}`, "outside the root")
	want("delete_file", `{"path":"d/..","recursive":true}`, "it is the root folder")
	want("delete_file", `{"path":"d"}`, "set recursive")
	want("delete_file", `{"path":"d","recursive":true}`, `{"deleted":"d"}`)
	want("delete_file", `{"path":"d","recursive":true}`, "no such file")
	want("delete_file", `{"path":"out","recursive":true}`, `{"deleted":"out"}`)
	want("write_file", `{"path":".env.orch","content":""}`, `"written"`)
	want("list_dir", `{}`, `{"entries":[{"name":".env.orch","type":"file"},{"name":"bin","type":"dir"}]}`)
	if _, err := os.Stat(filepath.Join(dir, "../secret")); err != nil {
		t.Error(err)
	}
}

func TestARootStaysInsideTheWorkspace(t *testing.T) {
	for _, root := range []string{"..", "out", t.TempDir()} {
		want, _ := workspaceWith(t, root, map[string]string{"out": "-> .."})
		want("write_file", `{"path":"a","content":""}`, "outside the workspace")
	}
}

func TestReadingAWorkspace(t *testing.T) {
	want, _ := workspaceWith(t, "src", map[string]string{
		"src/a.go": "one\r\nf(x)\r\nthree", "src/d/b.txt": "F(X)\n", "src/vendor/c.go": "f(x)", "src/.git/d": "f(x)", "src/binary": "f(x)\x00",
		"src/link": "-> a.go", "src/empty": "", "src/wide": strings.Repeat(strings.Repeat("w", 40<<10)+"\n", 2), ".orch-output/1": "kept\n",
	})
	const first, second = `{"path":"a.go","line":2,"text":"f(x)"}`, `{"path":"d/b.txt","line":1,"text":"F(X)"}`
	want("search_files", `{"pattern":"f(x)","literal":true,"ignore_case":true}`, `[`+first+`,`+second+`],"more":false`)
	want("search_files", `{"pattern":"(?i)x.$","limit":1}`, `[`+first+`],"more":true`)
	want("search_files", `{"pattern":".","glob":"*.{txt,md}"}`, `[`+second+`]`)
	want("search_files", `{"pattern":".","glob":"d/**"}`, `[`+second+`]`)
	want("search_files", `{"pattern":"x","path":"vendor"}`, `"vendor/c.go"`)
	want("search_files", `{"pattern":"ww"}`, `w…"}`)
	want("search_files", `{"pattern":"f("}`, "set literal")
	want("search_files", `{"pattern":"x","path":"nowhere"}`, "no such file")
	want("read_lines", `{"path":"a.go","start":2,"count":1}`, `"start":2,"end":2,"total_lines":3,"content":"f(x)\r\n"`)
	want("read_lines", `{"path":"a.go","start":4}`, "it ends at line 3")
	want("read_lines", `{"path":"empty"}`, `"total_lines":0,"content":""`)
	want("read_lines", `{"path":"wide"}`, `"end":1,"total_lines":2`)
	want("read_lines", `{"path":".orch-output/1"}`, `"kept\n"`)
}
