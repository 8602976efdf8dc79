//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestInputs(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	if got := p.orch("run", "main.orch", "-t", "Zoë 🌳").wantReply("Hello, Zoë 🌳!"); got.stderr != "" {
		t.Errorf("a quiet run wrote %q", got.stderr)
	}
	p.orch("run", "main.orch", "-t", "").wantReply("Hello, !")
	p.orch("run", "main.orch", "--skill", "add", "a=2").wantReply("3")
	p.pipe("\uFEFFtwo\nlines\r\n", "run", "main.orch", "-t", "-").wantReply("Hello, two\nlines!")
	p.pipe("\x1b[2J\x00\a", "run", "main.orch", "-t", "-").wantReply("Hello, \x1b[2J\x00\a!")
	large := strings.Repeat("acorn ", 1<<19)
	p.pipe(large, "run", "main.orch", "-t", "-").wantReply("Hello, " + large + "!")

	p.orch("compile", "main.orch", "-o", "main.json").wantCode(0)
	must(t, os.Remove(p.path("main.orch")))
	p.orch("run", "main.json", "-t", "IR").wantReply("Hello, IR!")

	p.write(files{"windows.orch": "\uFEFF" + strings.NewReplacer("\n", "\r\n", "    ", "\t").Replace(greeter)})
	p.orch("run", "windows.orch", "-t", "CRLF").wantReply("Hello, CRLF!")
}

const moody = `agent Moody {
    model { provider: mock, name: "echo" }
    state starts: int = 0
    state turns: int = 0
    fn inner() { throw "no \u{1b}[31mluck" }
    on start() { starts += 1 }
    on message(text: str) -> str {
        turns += 1
        emit "heard \u{7}{text}"
        if text == "throw" { inner() }
        if text == "halt" { halt "enough" }
        let echo = gen text
        return "{starts} {turns} {echo.ends_with(text)}"
    }
}
`

func TestSmokeOutcomes(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": moody})
	p.orch("run", "main.orch", "-t", "throw", "--id", "failed").
		wantError(1, `heard \u0007throw`, "main.orch:5:", `no \u001b[31mluck`, "at inner (main.orch:5:", "(main.orch:10:")
	p.orch("run", "main.orch", "-t", "halt", "--id", "halted").wantError(1, "halted: enough")
	done := p.orch("run", "main.orch", "-t", "hi", "--id", "completed", "--json").wantCode(0)

	fields := decode[map[string]json.RawMessage](done)
	for key, want := range map[string]string{
		"id": `"completed"`, "agent": `"Moody"`, "status": `"completed"`, "result": `"3 2 true"`, "error": "null", "stopped_by": "null",
		"usage": `{"steps":1,"tool_calls":0,"input_tokens":100,"output_tokens":50,"spend":"0.00","unconfirmed_spend":"0.00"}`,
	} {
		if got := string(fields[key]); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	p.orch("status", "completed", "--json").wantStdout(done.stdout)
	if got := p.status("halted"); got.Status != "halted" || got.Error != "enough" {
		t.Errorf("status gave %+v", got)
	}
	for _, run := range p.runs(3) {
		if run.Status != run.ID {
			t.Errorf("runs lists %s as %s", run.ID, run.Status)
		}
	}
}

func TestSameIDStartsNothing(t *testing.T) {
	t.Parallel()
	p, _ := counterProject(t)
	racers := []*process{p.start("run", "main.orch", "-t", "a", "--id", "once"), p.start("run", "main.orch", "-t", "a", "--id", "once")}
	for _, racer := range racers {
		racer.wait().wantReply("1 a")
	}
	p.orch("run", "main.orch", "-t", "b", "--id", "once").wantReply("1 a")
	p.orch("run", "main.orch", "-t", "c").wantReply("2 c")
}

func TestSmokeChat(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": moody})
	p.pipe("one\r\n\ntwo", "run", "main.orch").wantReply("1 1 true\n1 2 true")
	p.pipe("throw\nthree\nhalt\nunheard\n", "run", "main.orch").wantCode(1).wantStdout("2 3 true\n").wantStderr("luck", "enough")
}

func TestTwoAtOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	for _, round := range []string{"first start", "stopped server", "running server"} {
		if round == "stopped server" {
			p.killServer()
		}
		a, b := p.start("run", "main.orch", "-t", round+" a"), p.start("run", "main.orch", "-t", round+" b")
		a.wait().wantReply("Hello, " + round + " a!")
		b.wait().wantReply("Hello, " + round + " b!")
	}
}

// BenchmarkRun times a whole `orch run` of a trivial agent, beside `orch check`, which is little more than starting the binary.
func BenchmarkRun(b *testing.B) {
	p := newProject(b, files{"main.orch": greeter})
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			p.orch("check", "main.orch").wantCode(0)
		}
	})
	for _, start := range []struct {
		name    string
		prepare func()
	}{
		{"new-folder", func() { p.killServer(); must(b, os.RemoveAll(p.home)) }},
		{"stopped-server", p.killServer},
		{"running-server", func() {}},
	} {
		b.Run(start.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				start.prepare()
				b.StartTimer()
				p.orch("run", "main.orch", "-t", "hi").wantReply("Hello, hi!")
			}
		})
	}
}
