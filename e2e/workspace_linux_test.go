package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/tool/confine"
)

func needConfinement(t *testing.T) {
	t.Helper()
	need(t, "git", "install git")
	if err := confine.Available(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func (p *project) treeOf(id string, flags ...string) string {
	p.t.Helper()
	return decode[struct{ Tree string }](p.orch(append([]string{"files", id, "--json"}, flags...)...).wantCode(0)).Tree
}

// stepThatLeft finds the first step that left a file of this name.
func (p *project) stepThatLeft(id, name string) string {
	p.t.Helper()
	for step := 1; ; step++ {
		listed := p.orch("files", id, "--at", fmt.Sprint(step))
		if strings.Contains(listed.stdout, "  "+name+"\n") {
			return fmt.Sprint(step)
		}
		if listed.code != 0 {
			listed.wantError(2, "no workspace as early as")
		}
	}
}

func workspaceAgent(options, body string) string {
	return `agent Keeper {
    model { provider: mock, name: "echo" }
    use workspace { ` + options + ` }
    use shell
    policy { allow_shell: always }
    on message(text: str) -> str {
        ` + body + `
    }
}
`
}

func TestWorkspaces(t *testing.T) {
	t.Parallel()
	needConfinement(t)
	shared := newProject(t, nil)
	shared.workerAndClient("--task-queue", "orchard-idle") // it keeps the server up
	for name, test := range map[string]func(*project){
		"the example": testMenderAndItsFiles, "diff": testDiffApplies, "session": testWorkspaceOfASession, "parallel": testParallelWrites,
		"fork and retry": testWorkspaceOfAForkAndARetry, "upgrade": testWorkspaceOfAnUpgrade, "confined": testCommandsOfARunAreConfined,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shared.neighbour(t, nil))
		})
	}
}

func testMenderAndItsFiles(p *project) {
	must(p.t, os.CopyFS(p.dir, os.DirFS("../examples")))
	p.orch("run", "mender.orch", "-t", "Mend the test.", "--id", "mend").wantReply("slug kept capital letters, and now lowers them. The test says ok.")
	diff := p.orch("files", "mend", "--diff").wantCode(0).wantStderr("git's own files").stdout
	if !strings.Contains(diff, "| tr ' ' '-'\n+    printf") || strings.Contains(diff, ".git/") || strings.Contains(p.read("slug/slug.sh"), "A-Z") {
		p.t.Errorf("the diff is\n%s\nand the template has\n%s", diff, p.read("slug/slug.sh"))
	}
	p.orch("files", "mend", "--at", "999").wantError(2, "no step 999")
	p.orch("files", "mend", "--out", "slug").wantError(1, "slug")
	p.orch("files", "nobody").wantError(1, "orch runs")
	p.orch("run", "hello.orch", "-t", "6 times 7", "--id", "plain").wantCode(0)
	p.orch("files", "plain").wantError(1, "has no workspace")
}

func testDiffApplies(p *project) {
	const change = `printf 'a\r\nc' >crlf; rm gone link; ln -s crlf link; chmod +x mode; : >empty; mkdir d; echo x >"$(printf 'd/odd \033\n"é')"`
	p.write(files{"seed/change": change, "seed/crlf": "a\r\nb\r\n", "seed/gone": "x\n", "seed/link": "a file\n", "seed/mode": "x\n",
		"main.orch": workspaceAgent(`from: "seed"`, `return shell("sh -e change")`)})
	p.orch("run", "main.orch", "-t", "go", "--id", "odd").wantCode(0)
	diff := p.orch("files", "odd", "--diff").wantCode(0).stdout
	if strings.Contains(diff+p.orch("files", "odd").stdout, "\x1b") {
		p.t.Error("a file's name can act on a terminal")
	}
	p.write(files{"odd.diff": diff})
	p.orch("files", "odd", "--out", "out").wantCode(0)
	p.launch(p.command("sh", "-c", "cd seed && git apply ../odd.diff && test -x mode && diff -r --no-dereference . ../out")).wait().wantCode(0)
}

func testWorkspaceOfASession(p *project) {
	const body = `append_file("log", text)
        return shell("cat log")`
	p.write(files{"kept.orch": workspaceAgent("scope: session", body), "fresh.orch": workspaceAgent("scope: run", body)})
	p.orch("run", "kept.orch", "-t", "a", "--session", "one").wantReply("a")
	p.orch("run", "kept.orch", "-t", "b", "--session", "two").wantReply("b")
	p.orch("run", "kept.orch", "-t", "c", "--session", "one").wantReply("ac")
	p.orch("run", "fresh.orch", "-t", "d", "--session", "three").wantReply("d")
	p.orch("run", "fresh.orch", "-t", "e", "--session", "three").wantReply("e")
}

func testParallelWrites(p *project) {
	p.write(files{"main.orch": workspaceAgent(`ignore: ["cache"]`, `write_file("n", "0")
        let add = "n=$(cat n); sleep 0.1; echo $((n + 1)) > n"
        let all = parallel { a: run_command(add), b: run_command(add), c: run_command(add), d: write_file("cache", "x") }
        return read_file("n").content.trim()`)})
	p.orch("run", "main.orch", "-t", "go", "--id", "wide").wantReply("3")
	if listed := p.orch("files", "wide").wantCode(0).stdout; strings.Contains(listed, "cache") {
		p.t.Errorf("what is ignored was saved:\n%s", listed)
	}
}

func testWorkspaceOfAForkAndARetry(p *project) {
	program := workspaceAgent(`from: "seed"`, `shell("echo one >> log")
        shell("echo two >> log; touch second")
        return read_file("missing").content`)
	p.write(files{"seed/log": "seed\n", "main.orch": program, "mended.orch": strings.Replace(program, `"missing"`, `"log"`, 1)})
	p.orch("run", "main.orch", "-t", "go", "--id", "broken").wantError(1, "missing")
	p.write(files{"seed/log": "changed since\n"})
	second := p.stepThatLeft("broken", "second")

	p.orch("fork", "broken", "--at", second, "--id", "again").wantError(1, "missing")
	if p.treeOf("again") != p.treeOf("broken") {
		p.t.Errorf("the fork differs by\n%s", p.orch("files", "again", "--diff").stdout)
	}
	p.orch("fork", "broken", "--at", second, "--id", "without", "--result", `{"exit_code": 0, "stdout": ""}`).wantError(1, "missing")
	p.orch("files", "without", "--out", "without").wantCode(0)
	if log := p.read("without/log"); log != "seed\none\n" {
		p.t.Errorf("the fork without the second command has %q", log)
	}
	p.orch("retry", "broken", "--to", "mended.orch").wantReply("seed\none\ntwo\n")
}

func testWorkspaceOfAnUpgrade(p *project) {
	program := workspaceAgent("scope: run", `shell("echo one >> log")
        approve("go on")
        shell("echo old >> log")
        return read_file("log").content`)
	p.write(files{"main.orch": program, "new.orch": strings.Replace(program, "echo old", "echo new", 1)})
	running := p.start("run", "main.orch", "-t", "go", "--id", "open")
	running.says("orch approve")
	p.orch("upgrade", "open", "--to", "new.orch").wantReply("run open has moved")
	p.orch("approve", "open", p.openRequests()[0].ID).wantCode(0)
	running.wait().wantReply("one\nnew\n")
}

func testCommandsOfARunAreConfined(p *project) {
	p.write(files{"key": "hunter2", "main.orch": workspaceAgent("network: false", `let long = run_command("seq 20000")
        let end = read_lines(long.stdout_file, 20000).content.trim()
        return "{run_command(text).exit_code} {end}"`)})
	for _, command := range []string{"cat " + p.path("key"), "cat /proc/$PPID/environ", "touch " + p.home + "/new"} {
		p.orch("run", "main.orch", "-t", command).wantReply("1 20000")
	}
}
