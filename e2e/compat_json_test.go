//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

const clerk = `agent Clerk {
    model { provider: mock, name: "echo", pricing { input_per_mtok: 1, output_per_mtok: 2 } }
    policy { max_spend: $1.00, allowed_domains: ["example.com"] }
    memory { conversation { enabled: true } }
    use files
    state turns: int = 0

    skill fail(why: str = "it broke") { throw why }
    skill ask() { budget(spend: $0.10) { approve("may I") } }
    on message(text: str) -> str {
        turns += 1
        remember "last" = text
        emit "working"
        write_file("note.txt", text)
        return delegate text
    }
    on schedule(cron: "0 9 1 1 *") { emit "a new year" }
}
`

func TestJSONIsCompatible(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, r *pastRelease) {
		content := files{"main.orch": clerk, "bad.orch": strings.Replace(greeter, "a + b", "a + c", 1)}
		tourJSON(newProject(t, content)).wantAll(t, tourJSON(newProject(t, content).using(r.binary(t))))
	})
}

// jsonShapes holds the path of each value that commands have printed, both alone and with the value's type.
type jsonShapes map[string]bool

// tourJSON runs each command that has --json, in the states that make it print the most.
func tourJSON(p *project) jsonShapes {
	shapes := jsonShapes{}
	show := shapes.shower(p)
	show(0, "version")
	show(0, "new fresh")
	show(0, "test fresh.orch")
	show(2, "check main.orch bad.orch")
	show(0, "info main.orch")

	worker := p.start("worker")
	worker.says("worker started")
	show(0, "doctor main.orch")
	show(0, "run main.orch -t hi --id done")
	show(1, "run main.orch --skill fail --id failed")
	for _, command := range []string{"resume", "status", "watch", "trace", "audit"} {
		show(0, command+" done")
	}
	show(0, "fork done --at 1")
	show(0, "memory main.orch")
	show(0, "memory main.orch --delete --force")

	show(0, "deploy main.orch")
	show(0, "agents")
	show(0, "start Clerk -t hi --wait")
	for _, answer := range []string{"approve", "deny"} {
		p.orch("start", "Clerk", "--skill", "ask", "--id", answer, "--session", answer).wantCode(0)
		request := awaitRequest(p, worker, "may I")
		show(0, "approvals "+answer)
		show(0, "status "+answer)
		show(0, answer+" "+answer+" "+request.ID)
		p.orch("resume", answer)
	}
	p.orch("start", "Clerk", "--skill", "ask", "--id", "stopped").wantCode(0)
	awaitRequest(p, worker, "may I")
	p.runs(7)
	show(0, "runs")
	show(0, "cancel stopped")
	show(0, "gc --dry-run")
	return shapes
}

func (s jsonShapes) add(t testing.TB, path string, value json.RawMessage) {
	s[path] = true
	kind := "number"
	switch value[0] {
	case 'n':
		return // A null says nothing of the type.
	case '"':
		kind = "string"
	case 't', 'f':
		kind = "boolean"
	case '[':
		kind = "list"
		var items []json.RawMessage
		must(t, json.Unmarshal(value, &items))
		for _, item := range items {
			s.add(t, path+"[]", item)
		}
	case '{':
		kind = "object"
		var fields map[string]json.RawMessage
		must(t, json.Unmarshal(value, &fields))
		for key, field := range fields {
			s.add(t, path+"."+key, field)
		}
	}
	s[fmt.Sprintf("%s (%s)", path, kind)] = true
}

// shower gives a function that runs a command line with --json, wants an exit code, and adds what was printed.
func (s jsonShapes) shower(p *project) func(code int, line string) {
	return func(code int, line string) {
		p.t.Helper()
		got := p.orch(append(strings.Fields(line), "--json")...).wantCode(code)
		decoder := json.NewDecoder(strings.NewReader(got.stdout))
		for more := true; more; more = decoder.More() {
			var printed json.RawMessage
			if err := decoder.Decode(&printed); err != nil {
				p.t.Fatalf("%v in the stdout of %s", err, got)
			}
			s.add(p.t, "orch "+line+": ", printed)
		}
	}
}

func (s jsonShapes) wantAll(t *testing.T, before jsonShapes) {
	t.Helper()
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if !s[key] {
			t.Errorf("this build has lost %s", key)
		}
	}
	t.Logf("compared %d keys and types", len(before))
}
