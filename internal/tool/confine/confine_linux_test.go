package confine

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/tool/process"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lacking(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// newBox gives a box, and a folder beside it that holds the file "key".
func newBox(t *testing.T) (b Box, outside string) {
	t.Helper()
	if err := Available(); err != nil {
		lacking(t, err.Error())
	}
	outside, err := os.MkdirTemp("", "box") // short enough for a socket's path
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(outside) })
	b = Box{Dir: filepath.Join(outside, "tree"), Temp: filepath.Join(outside, "temp")}
	must(t, os.Mkdir(b.Dir, 0o700))
	must(t, os.Mkdir(b.Temp, 0o700))
	must(t, os.WriteFile(filepath.Join(outside, "key"), []byte("hunter2"), 0o600))
	return b, outside
}

func sh(t *testing.T, b Box, script string) (code int, output string) {
	t.Helper()
	cmd := exec.Command(process.Shell, "-c", script)
	env, err := b.Environment()
	must(t, err)
	cmd.Dir, cmd.Env = b.Dir, env
	var stdout, stderr bytes.Buffer
	code, err = b.Run(t.Context(), cmd, &stdout, &stderr)
	must(t, err)
	return code, stdout.String() + stderr.String()
}

func wantOutput(t *testing.T, b Box, script, want string) {
	t.Helper()
	if code, got := sh(t, b, script); code != 0 || got != want {
		t.Errorf("%s: exit %d and %q, want %q", script, code, got, want)
	}
}

func wantRefusal(t *testing.T, b Box, script string) {
	t.Helper()
	code, got := sh(t, b, script)
	refused := slices.ContainsFunc([]string{"Permission denied", "not permitted", "cross-device"}, func(s string) bool { return strings.Contains(got, s) })
	if code == 0 || !refused || strings.Contains(got, "hunter2") {
		t.Errorf("%s: exit %d and %q, want a refusal", script, code, got)
	}
}

func needs(t *testing.T, b Box, program string) {
	t.Helper()
	if code, _ := sh(t, b, "command -v "+program); code != 0 {
		lacking(t, program+" is not among the system's programs")
	}
}

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	b, outside := newBox(t)
	key := filepath.Join(outside, "key")
	before, err := os.Stat(key)
	must(t, err)
	for _, script := range []string{
		"cat ../key", "ls ..", "ln -s ../key link; cat link", "ln ../key hard",
		"echo x > ../key", "echo x >> link", "echo x > ../new", "mkdir ../new", "rm ../key", "mv ../key .", "truncate -s 0 ../key",
		"chmod 666 ../key", "chmod 666 link", "chmod 777 ..", "touch -c -d 2001-01-01 ../key", "mknod null c 1 3",
	} {
		wantRefusal(t, b, script)
	}
	sh(t, b, "chown 1:1 ../key")
	after, err := os.Stat(key)
	must(t, err)
	if fmt.Sprint(after.Mode(), after.Size(), after.ModTime()) != fmt.Sprint(before.Mode(), before.Size(), before.ModTime()) {
		t.Errorf("the file outside changed from %v to %v", before, after)
	}
	wantOutput(t, b, "stat -c %u ../key", fmt.Sprintln(os.Getuid()))
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	t.Setenv("SHOP_KEY", "hunter2")
	b, _ := newBox(t)
	other := exec.Command("sleep", "60")
	must(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	wantOutput(t, b, `echo "$SHOP_KEY"`, "\n")
	for _, pid := range []int{os.Getpid(), other.Process.Pid} {
		for _, script := range []string{"cat /proc/%d/environ", "cat /proc/%d/cmdline", "head -c1 /proc/%d/mem", "kill -0 %d"} {
			wantRefusal(t, b, fmt.Sprintf(script, pid))
		}
	}
	wantRefusal(t, b, fmt.Sprintf("prlimit --pid %d --nofile=9", other.Process.Pid))
}

func TestWhatIsHiddenAmongTheSystemsPrograms(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	b, outside := newBox(t)
	opt := filepath.Join(outside, "opt")
	for _, name := range []string{"bin/tool", "app/data/store", "app/.env", "app/README"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(opt, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(opt, name), []byte("echo "+name+"\n"), 0o700))
	}
	must(t, os.Symlink("app/data", filepath.Join(opt, "shortcut")))
	defer func(usual []string) { system = usual }(system)
	system = append(slices.Clone(system), opt)
	t.Setenv("TMPDIR", b.Temp) // the usual one, which is hidden, holds opt
	t.Setenv("PATH", filepath.Join(opt, "app/data")+":"+filepath.Join(opt, "bin"))
	b.Hidden = []string{filepath.Join(opt, "shortcut"), filepath.Join(opt, "app/.env")}

	wantOutput(t, b, `tool; cat ../opt/app/README; echo "${PATH%%:*}"`, "bin/tool\necho app/README\n"+opt+"/bin\n")
	for _, script := range []string{"cat ../opt/app/data/store", "cat ../opt/shortcut/store", "ls ../opt/app/data", "cat ../opt/app/.env", "echo > ../opt/bin/tool", "chmod 777 ../opt/bin/tool"} {
		wantRefusal(t, b, script)
	}
}

func TestSockets(t *testing.T) {
	b, outside := newBox(t)
	needs(t, b, "python3")
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer udp.Close()
	for _, name := range []string{outside + "/stream", "@" + outside} {
		listener, err := net.Listen("unix", name)
		must(t, err)
		defer listener.Close()
	}
	datagrams, err := net.ListenPacket("unixgram", outside+"/datagrams")
	must(t, err)
	defer datagrams.Close()
	script := fmt.Sprintf(`python3 - <<'END'
import ctypes
from socket import *
for name, attempt in dict(
    tcp=lambda: socket().connect(("127.0.0.1", %d)),
    udp=lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("127.0.0.1", %d)),
    raw=lambda: socket(AF_INET, SOCK_RAW, IPPROTO_ICMP),
    path=lambda: socket(AF_UNIX).connect("%[3]s/stream"),
    abstract=lambda: socket(AF_UNIX).connect("\0%[3]s"),
    datagram=lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "%[3]s/datagrams"),
    pair=socketpair,
).items():
    try:
        attempt()
        print(name)
    except PermissionError:
        pass
if ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0:
    print("io_uring")
END`, tcp.Addr().(*net.TCPAddr).Port, udp.LocalAddr().(*net.UDPAddr).Port, outside)

	actual := landlockVersion
	defer func() { landlockVersion = actual }()
	for _, landlockVersion = range []func() (int, error){actual, func() (int, error) { return guardsSignals, nil }} {
		b.Network = false
		wantOutput(t, b, script, "pair\n")
		b.Network = true
		wantOutput(t, b, script, "tcp\nudp\npair\n")
	}
}

func TestAnOldKernelIsNamed(t *testing.T) {
	defer func(actual func() (int, error)) { landlockVersion = actual }(landlockVersion)
	landlockVersion = func() (int, error) { return 4, nil }
	if err := probe(); err == nil || !strings.Contains(err.Error(), "Linux 6.12") {
		t.Errorf("got %v", err)
	}
}

func TestRealToolsWork(t *testing.T) {
	for program, c := range map[string]struct{ script, want string }{
		"sh":      {`echo a | tr a b >/dev/stdout; echo c >/dev/null; touch "$HOME/h"; rm "$(mktemp)"; ls ../temp/home`, "b\nh\n"},
		"chmod":   {`mkdir d; echo 'echo ran' >d/x; chmod 4750 d/x; touch -d @1000 d/x; ln -s x d/l; touch -h -d @5 d/l; d/x; stat -c '%a %Y' d/x d/l`, "ran\n750 1000\n777 5\n"},
		"tar":     {`mkdir -p a/d b; touch -d @1000 a/d/x; chmod 604 a/d/x; tar c --owner=7 a | tar xp -C b; cp -a b c; stat -c '%a %Y' c/a/d/x`, "604 1000\n"},
		"timeout": {`timeout 0.05 sleep 9; echo $?`, "124\n"},
		"git":     {`git init -q -b main; echo a >a; git add a; git -c user.name=n -c user.email=e commit -qm first; git log --format=%s`, "first\n"},
		"make":    {`printf 'all:\n\t@echo made\n' >Makefile; make -j2`, "made\n"},
		"python3": {`python3 -c 'import subprocess; subprocess.run(["echo", "child"], start_new_session=True)'`, "child\n"},
		"node":    {`node -e 'console.log(require("child_process").execSync("echo child").toString().trim())'`, "child\n"},
		"go":      {`go telemetry off; echo 'package p; func F() {}' >p.go; go mod init p 2>/dev/null; go build . && echo built`, "built\n"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			b, _ := newBox(t)
			needs(t, b, program)
			wantOutput(t, b, c.script, c.want)
		})
	}
}

func TestGitStaysInside(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	b, outside := newBox(t)
	needs(t, b, "git")
	must(t, exec.Command("git", "init", "-q", outside).Run())
	if code, got := sh(t, b, "git status"); code == 0 || !strings.Contains(got, "not a git repository") {
		t.Errorf("exit %d and %q", code, got)
	}
}

func TestAFilesSizeIsBounded(t *testing.T) {
	b, _ := newBox(t)
	script := fmt.Sprintf("exec 2>/dev/null; ulimit -f unlimited; truncate -s %d big; truncate -s +1 big; stat -c %%s big", MaxFileBytes)
	wantOutput(t, b, script, fmt.Sprintln(MaxFileBytes))
}

func TestNothingOutlivesTheCall(t *testing.T) {
	b, _ := newBox(t)
	_, pid := sh(t, b, `mkfifo up; setsid sh -c 'echo $$ >up; exec sleep 30' >/dev/null 2>&1 & cat up`)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/status")
		if os.IsNotExist(err) && strings.Trim(pid, "0123456789") == "\n" || bytes.Contains(status, []byte("zombie")) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("process %q is still there: %s", pid, status)
		}
	}
}
