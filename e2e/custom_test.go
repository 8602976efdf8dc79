//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// buildLibrary generates and builds the example as a module of its own, offline, and gives the binary.
func buildLibrary(t *testing.T) (*project, string) {
	checkout, err := filepath.Abs("..")
	must(t, err)
	p := newProject(t, nil)
	must(t, os.CopyFS(p.dir, os.DirFS("../examples/library")))
	must(t, os.Remove(p.path("skills_gen.go")))
	// Our own requirements stand in for those that go mod tidy would need the network to list.
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		must(t, err)
		p.write(files{name: string(text)})
	}
	const orchard = "github.com/orchard/orchard"
	for _, args := range [][]string{
		{"mod", "edit", "-module=library.example/orch", "-require=" + orchard + "@v0.0.0", "-replace=" + orchard + "=" + checkout},
		{"generate", "."},
		{"build", "-ldflags=-s -w", "-o", "custom-orch", "."},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return p, p.path("custom-orch")
}

func TestACustomBuildOutsideTheCheckout(t *testing.T) {
	p, built := buildLibrary(t)
	p = p.with("OPENAI_API_KEY=test-key")
	custom := func(args ...string) result { return p.launch(p.command(built, args...)).wait() }
	program := p.read("librarian.orch")

	p.orch("check", "librarian.orch").wantError(2, `unknown pack "library"`, "cli.Main")
	custom("check", "librarian.orch").wantCode(0)
	p.write(files{"wrong.orch": strings.Replace(program, "search_book(query)", "find(query), search_book(qury: query)", 1)})
	custom("check", "wrong.orch").wantError(2, `"find"`, `"qury"`)

	compiled := strings.Join(strings.Fields(custom("compile", "librarian.orch").wantCode(0).stdout), "")
	entries := regexp.MustCompile(`\{"kind":"skill","name":"search_book\w*",(.*?"additionalProperties":false\}[^}]*)\}`).FindAllStringSubmatch(compiled, -1)
	if len(entries) != 3 || entries[0][1] != entries[1][1] || entries[0][1] != entries[2][1] {
		t.Errorf("want three entries that differ only in name, got %q", entries)
	}

	custom("run", "librarian.orch", "-t", "Anything by Austen?").wantReply("We have Emma and Persuasion.")
	custom("run", "librarian.orch", "--skill", "compare", "query=shelley").wantReply("Frankenstein, Frankenstein, Frankenstein")

	attempts := []struct{ tool, args, want string }{
		{"find", `{}`, `{"error":`},
		{"search_book", `{"limit":1}`, "query"},
		{"search_book_type", `{"query":" "}`, "give at least one word"},
		{"search_book_type", `{"query":"eliot"}`, "Middlemarch"},
	}
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Offers("find") || !r.Offers("search_book") {
			t.Errorf("on offer: %v", r.Tools)
		}
		done := 0
		for _, message := range r.Messages {
			if message.Role == "tool" {
				if !strings.Contains(message.Text, attempts[done].want) {
					t.Errorf("%v gave %s", attempts[done], message.Text)
				}
				done++
			}
		}
		if done == len(attempts) {
			return modeltest.Reply{Text: "found"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: attempts[done].tool, Args: attempts[done].args}}}
	})
	p.write(files{"asked.orch": regexp.MustCompile(`model \{.*\}`).ReplaceAllLiteralString(program, chatModelAt(model))})
	custom("run", "asked.orch", "--session", "asked", "-t", "Eliot?").wantReply("found")
}
