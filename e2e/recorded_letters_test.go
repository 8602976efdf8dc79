//go:build unix

package e2e

import (
	"strings"
	"testing"
)

const impatient = `agent Impatient {
    tool note(wait: duration) -> str { try { return receive "note" with { timeout: wait } } catch e { return e.kind } }
    tool question(text: str, wait: duration) -> str { try { return ask text with { timeout: wait } } catch e { return e.message } }
    on message(_text: str) -> str {
        let heard = [note(1ms), question("Quick?", 1ms), question("May I?", 1h), note(1h), note(1h)]
        halt "{heard} {question("Anything else?", 1h)}"
    }
    skill stopped() -> str { question("Shall I go on?", 1h) }
}`

func TestTimeoutsDenialsEventsAndStopsAreRecorded(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": impatient})
	talk := p.start("run", "main.orch", "-t", "hi", "--id", "talk")
	talk.says("May I?")
	p.orch("send", "talk", "note", "1.10", "--id", "first").wantCode(0)
	p.orch("send", "talk", "note", "again", "--id", "first").wantCode(0)
	p.orch("deny", "talk", p.openRequests()[0].ID, "--reason", "not now", "--by", "support").wantCode(0)
	p.orch("send", "talk", "note", "second").wantCode(0)
	talk.says("Anything else?")
	p.orch("send", "talk", "note", "surplus").wantCode(0)
	p.orch("answer", "talk", p.openRequests()[0].ID, "no").wantCode(0)
	talk.wait()

	stopped := p.start("run", "main.orch", "--skill", "stopped", "--id", "stopped")
	stopped.says("Shall I go on?")
	p.orch("stop", "stopped", "--by", "support").wantCode(0)
	stopped.wait()

	for _, id := range []string{"talk", "stopped"} {
		p.orch("test", "--record", id).wantCode(0)
	}
	cases := p.read("main.test.yaml")
	for _, want := range []string{"[timeout, {deny: not now, by: support}, {answer: ", "during: request 2", "stop: ", "stopped by support"} {
		if !strings.Contains(cases, want) {
			t.Errorf("the cases lack %q:\n%s", want, cases)
		}
	}
}
