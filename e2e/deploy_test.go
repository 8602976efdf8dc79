//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func TestSmokeDeployStartAndRollBack(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter, "next.orch": strings.Replace(greeter, "Hello", "Howdy", 1), "broken.orch": "agent {"})
	p.orch("deploy", "main.orch", "broken.orch").wantError(2, "broken.orch:1")
	p.orch("deploy", "main.orch", "next.orch").wantError(2, "both have the agent Greeter")
	p.orch("start", "Greeter", "-t", "hi").wantError(2, "no agent is deployed")
	p.orch("agents", "--json").wantReply("[]")
	p.wantNoHome()

	p.orch("deploy", "main.orch").wantReply("deployed Greeter version 1")
	p.orch("deploy", "main.orch").wantReply("deployed Greeter version 1 (unchanged)")
	p.orch("start", "Nobody", "-t", "hi").wantError(2, "are Greeter")
	p.orch("start", "Greeter", "--skill", "add", "a=two").wantError(2, `argument "a"`)
	p.orch("start", "Greeter", "-t", "early", "--id", "one").wantReply("one")
	p.orch("deploy", "next.orch").wantReply("deployed Greeter version 2")

	p.start("worker")
	for range 2 {
		p.orch("start", "Greeter", "-t", "again", "--id", "one", "--wait").wantReply("Hello, early!")
	}
	p.orch("start", "Greeter", "-t", "you", "--wait").wantReply("Howdy, you!")
	p.orch("deploy", "--rollback", "Greeter").wantReply("rolled Greeter back to version 1")
	p.orch("deploy", "--rollback", "Greeter").wantError(1, "first version")
	p.orch("start", "Greeter", "-t", "you", "--wait").wantReply("Hello, you!")
	if got := decode[[]struct{ Current bool }](p.orch("agents", "--json")); len(got) != 2 || !got[0].Current || got[1].Current {
		t.Errorf("the versions are %+v", got)
	}
}

func TestServeLeavesOtherAgentsToTheirWorkers(t *testing.T) {
	t.Parallel()
	const nosy = `agent NAME {
    model { provider: mock, name: "echo" }
    on message(text: str) -> str { return env.WORD.reveal() }
}
`
	p := newProject(t, files{
		"a/main.orch": strings.Replace(nosy, "NAME", "A", 1), "a/.env.local": "WORD=apple\n",
		"b/main.orch": strings.Replace(nosy, "NAME", "B", 1), "b/.env.local": "WORD=berry\n",
	})
	p.start("serve", "a/main.orch").says("serving A")
	p.orch("deploy", "b/main.orch").wantCode(0)
	waiting := p.start("start", "B", "-t", "?", "--wait")
	waiting.says("waiting for run")
	p.orch("start", "A", "-t", "?", "--wait").wantReply("apple")
	p.start("serve", "b/main.orch")
	waiting.wait().wantReply("berry")
}

func TestImportedAgentKeepsItsOwnSettingsInsideTheCallersBudget(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "scripted"} })
	p := newProject(t, files{
		"main.orch": `use "lib/other.orch" as other
agent Main {
    model { provider: mock, name: "echo" }
    persona { instructions: "Speak as a butler." }
    state calls: int = 100
    on message(text: str) -> str {
        remember owner = "main"
        let answer = other.ask()
        return "{answer} {state.calls} {recall("owner").owner}"
    }
    skill tight() -> str { return budget(spend: $0.000001) { other.ask() } }
}
`,
		"lib/other.orch": `agent Other {
    ` + modelBlock(server) + `
    persona { instructions: "Speak as a pirate." }
    use files
    state calls: int = 0
    skill ask() -> str {
        state.calls += 1
        remember owner = "other"
        let said = gen "hi"
        let note = read_file("note.txt")
        return "{said} {note.content} {state.calls}"
    }
}
`,
		"lib/note.txt": "inner", "note.txt": "outer",
	})
	p.orch("run", "main.orch", "-t", "go").wantReply("scripted inner 1 100 main")
	got := decode[report](p.orch("run", "main.orch", "-t", "go", "--json").wantCode(0))
	if string(got.Result) != `"scripted inner 2 100 main"` || got.Usage.Spend == 0 {
		t.Errorf("the second turn gave %s for $%s", got.Result, got.Usage.Spend)
	}
	p.orch("run", "main.orch", "--skill", "tight").wantError(1, "max_spend reached")
	if sent := server.Requests(); len(sent) != 2 || !strings.Contains(sent[0].System(), "pirate") || strings.Contains(sent[0].System(), "butler") {
		t.Errorf("want two requests with the imported persona alone, got %+v", sent)
	}
}
