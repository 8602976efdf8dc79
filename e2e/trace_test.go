//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

type traced struct {
	Step, Parent   int
	Kind, Name, At string
	Outcome        string
	Spend          policy.Money
}

func TestTraceForkAndRecord(t *testing.T) {
	t.Parallel()
	const markup = `<script>alert(1)</script>`
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Offers("skill_ask") && r.Last().Role == "user" {
			return modeltest.Reply{Text: markup, Calls: []modeltest.Call{{Name: "skill_ask", Args: `{"q": "why"}`}}}
		}
		return modeltest.Reply{Text: "re " + r.Last().Text}
	})
	p := newProject(t, files{"main.orch": fmt.Sprintf(`agent Desk {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "test-key" }
    use files
    state turns: int = 0
    skill ask(q: str) -> str { gen q }
    on message(text: str) -> str {
        turns += 1
        let both = parallel { a: gen "a", b: gen "b" }
        let answer = delegate text
        append_file("log.txt", "once")
        "{turns} {both.a} {both.b} {answer}"
    }
}`, server.URL)}).with("ORCH_ROLLOVER_EVENTS=20")
	first := decode[report](p.orch("run", "main.orch", "-t", "go", "--id", "first", "--json").wantCode(0))

	nodes := decode[[]traced](p.orch("trace", "main.orch", "--json").wantCode(0))
	var shape []string
	var total policy.Money
	steps := map[string][]string{}
	for _, n := range nodes {
		if n.Parent == 0 {
			total += n.Spend
		}
		if steps[n.Kind] = append(steps[n.Kind], fmt.Sprint(n.Step)); n.Kind != "memory" {
			parent := slices.IndexFunc(nodes, func(other traced) bool { return other.Step == n.Parent })
			shape = append(shape, fmt.Sprint(n.Kind, "<", parent, " ", n.At))
		}
	}
	want := "gen<-1 main.orch:8, gen<-1 main.orch:8, delegate<-1 main.orch:9, model<3 main.orch:9, skill<3 main.orch:9, gen<6 main.orch:5, model<3 main.orch:9, tool<-1 main.orch:10"
	if got := strings.Join(shape, ", "); got != want || total != first.Usage.Spend {
		t.Fatalf("the trace has $%s of $%s in %s", total, first.Usage.Spend, got)
	}
	p.orch("trace", "first", "--html", "trace.html").wantCode(0)
	if page := p.read("trace.html"); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") || strings.Contains(page, "ZgotmplZ") {
		t.Errorf("the page is %s", page)
	}

	for i, c := range []struct {
		at, result, want string
		requests         int
	}{
		{steps["gen"][1], "", "1 re a re b re re why", 4}, // its sibling was in flight, and is not sent again
		{steps["gen"][2], `"because"`, "1 re a re b re because", 1},
		{steps["model"][0], `{"tool_calls": [{"name": "skill_ask", "args": {"q": "how"}}]}`, "1 re a re b re re how", 2},
	} {
		before, id := len(server.Requests()), fmt.Sprint("fork-", i)
		args := []string{"fork", "first", "--at", c.at, "--id", id, "--json"}
		if c.result != "" {
			args = append(args, "--result", c.result)
		}
		forking := p.start(args...)
		forking.says("reset or forked")
		asked := decode[[]struct{ ID string }](p.orch("approvals", id, "--json").wantCode(0))
		if p.read("log.txt") != strings.Repeat("once", i+1) {
			t.Fatalf("%s wrote before it was allowed to", id)
		}
		p.orch("approve", id, asked[0].ID).wantCode(0)
		if got := decode[report](forking.wait().wantCode(0)); string(got.Result) != `"`+c.want+`"` || len(server.Requests())-before != c.requests {
			t.Errorf("%s gave %s in %d requests", id, got.Result, len(server.Requests())-before)
		}
	}
	p.orch("test", "--record", "first").wantCode(0)
	p.write(files{"main.orch": strings.Replace(p.read("main.orch"), "turns += 1", "turns += 2", 1)})
	p.orch("test").wantCode(1)
	p.write(files{"main.orch": strings.Replace(p.read("main.orch"), "turns += 2", "turns += 1", 1)})
	p.orch("audit", "fork-2").wantCode(0)
	p.orch("fork", "first", "--at", "999").wantCode(2)
	p.orch("fork", "first", "--at", steps["skill"][0], "--result", "1").wantCode(2)
	if got := decode[report](p.orch("run", "main.orch", "-t", "go", "--json").wantCode(0)); !strings.HasPrefix(string(got.Result), `"2 `) || len(server.Rejected()) > 0 {
		t.Errorf("after the forks the session gave %s; rejected: %v", got.Result, server.Rejected())
	}
}
