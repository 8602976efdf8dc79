//go:build unix

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestBadInputIsRefusedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	asking := func(model string) string {
		return "agent A {\n model { " + model + " }\n on message(text: str) -> str { return gen text }\n}\n"
	}
	p := newProject(t, files{
		"main.orch":   greeter,
		"keyed.orch":  asking(`provider: openai, name: "gpt-5-mini"`),
		"mocked.orch": asking(`provider: mock, name: "script.yaml"`),
		"script.yaml": "- txet: hello\n",
		"huge.orch":   greeter + "// " + strings.Repeat("x", 4<<20),
		"deep.orch":   "fn f() -> int { return " + strings.Repeat("(", 600) + "1" + strings.Repeat(")", 600) + " }\n",
		"latin.orch":  greeter + "// caf\xe9\n",
		"wide.orch":   "\xff\xfea\x00g\x00",
		"curly.orch":  strings.Replace(greeter, `"echo"`, "“echo”", 1),
	})
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"run gone.orch -t hi", 2, "gone.orch"},
		{"run keyed.orch -t hi", 1, "OPENAI_API_KEY"},
		{"run mocked.orch -t hi", 2, "txet"},
		{"run huge.orch -t hi", 2, "4 MiB"},
		{"run deep.orch -t hi", 2, "500"},
		{"run latin.orch -t hi", 2, "UTF-8"},
		{"run wide.orch -t hi", 2, "UTF-16"},
		{"run curly.orch -t hi", 2, "typographic"},
		{"run main.orch -t caf\xe9", 2, "UTF-8"},
		{"run main.orch --skill sum", 2, "add(a: int, b: int)"},
		{"worker --agents gone", 2, "gone"},
		{"worker --agents .", 2, "curly.orch:2:"},
		{"status gone", 1, "gone"},
		{"resume", 1, "no interrupted run"},
	} {
		p.orch(strings.Fields(c.args)...).wantError(c.code, c.says)
		p.wantNoHome()
	}
}

func TestUnreachableTemporalIsNamed(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	p := newProject(t, files{"main.orch": greeter})

	closed := freeAddress(t)
	p.with("TEMPORAL_ADDRESS="+closed).orch("runs").wantError(1, closed)
	p.wantNoHome()
	p.orch("run", "main.orch", "-t", "hi", "--address", silent.Addr().String()).wantError(1, silent.Addr().String())

	p.write(files{"temporal.toml": "[profile.fleet]\naddress = \"" + closed + "\"\n"})
	p = p.with("TEMPORAL_CONFIG_FILE=temporal.toml")
	p.orch("worker", "--profile", "fleet").wantError(1, closed)
	p.with("TEMPORAL_PROFILE=absent").orch("runs").wantError(1, "absent")
}

func TestReadOnlyDataFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": greeter})
	must(t, os.Mkdir(p.home, 0o555))
	cmd := p.command(binary, "run", "main.orch", "-t", "hi")
	if os.Getuid() == 0 { // root may write anywhere
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(t, os.Chmod(p.dir, 0o755))
		must(t, os.Chmod(filepath.Dir(p.dir), 0o755))
	}
	p.launch(cmd).wait().wantError(1, p.home, "read-only", "ORCH_HOME")
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
func TestFullDataFolderLosesNothing(t *testing.T) {
	t.Parallel()
	p, _ := counterProject(t)
	p.orch("run", "main.orch", "-t", "before").wantReply("1 before")
	for _, blocks := range []string{"0", "8"} {
		p.killServer()
		limited := p.command("sh", "-c", `ulimit -f "$0" && exec "$@"`, blocks, binary, "run", "main.orch", "-t", "during")
		p.launch(limited).wait().wantError(1, p.home)
	}
	p.orch("run", "main.orch", "-t", "after").wantReply("2 after")
}
