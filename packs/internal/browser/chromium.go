package browser

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/orchard/orchard/internal/tool/process"
)

const maxLogTail = 1000

var fixedFlags = []string{
	"--remote-debugging-pipe", // so there is no port for a page or a process to find

	// Nothing goes around the proxy.
	"--proxy-bypass-list=<-loopback>",
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	"--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp",
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",

	// It does only what it is asked to.
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
	"--disable-default-apps", "--disable-component-extensions-with-background-pages", "--disable-breakpad",
	"--disable-domain-reliability", "--disable-client-side-phishing-detection", "--no-pings", "--no-first-run", "--no-startup-window",
	"--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,WebRtcHideLocalIpsWithMdns," +
		"HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,HttpsFirstModeIncognito,BackForwardCache",
	"--password-store=basic", "--use-mock-keychain", "--deny-permission-prompts", "--mute-audio",

	"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
	"--disable-dev-shm-usage", "--window-size=1280,900",
}

// chromium is a running browser, and the chromedp.Allocator that connects to it.
type chromium struct {
	cmd   *exec.Cmd
	group *process.Group
	pipe  *chromedp.PipeConn
	log   logTail
}

func startChromium(path, profile, proxy string, headless bool) (*chromium, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("the browser pack does not run on Windows")
	}
	cmd := exec.Command(path, fixedFlags...)
	cmd.Args = append(cmd.Args, "--user-data-dir="+profile, "--proxy-server=http://"+proxy)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it refuses to start as root otherwise
	}
	// TMPDIR is relative because Chromium puts a socket there, whose path may have only about 100 bytes.
	cmd.Dir, cmd.Env = profile, process.Environment("HOME="+profile, "TMPDIR=.")
	if headless {
		cmd.Args = append(cmd.Args, "--headless", "--disable-gpu")
	} else {
		cmd.Env = append(cmd.Env, displayVariables()...)
	}
	theirInput, commands, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirInput.Close() }()
	replies, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, commands.Close())
	}
	defer func() { _ = theirOutput.Close() }()
	c := &chromium{cmd: cmd, pipe: chromedp.NewPipeConn(replies, commands)}
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{theirInput, theirOutput}, &c.log, 2*time.Second
	if c.group, err = process.Start(cmd); err != nil {
		return nil, errors.Join(err, c.pipe.Close())
	}
	return c, nil
}

func displayVariables() []string {
	variables := []string{"XAUTHORITY=" + cmp.Or(os.Getenv("XAUTHORITY"), filepath.Join(os.Getenv("HOME"), ".Xauthority"))}
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE"} {
		if value, ok := os.LookupEnv(name); ok {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

func (c *chromium) Allocate(ctx context.Context, options ...chromedp.BrowserOption) (*chromedp.Browser, error) {
	return chromedp.NewBrowserTransport(ctx, c.pipe, options...)
}

// Attaches tells chromedp that the process is not its to end, and has it cancel its context when the pipe breaks.
func (c *chromium) Attaches() bool { return true }

// Wait has nothing to wait for, since stop does.
func (c *chromium) Wait() {}

func (c *chromium) stop() {
	c.group.Kill()
	_ = errors.Join(c.pipe.Close(), c.cmd.Wait()) // it reports that it was killed
}

// logTail keeps the end of what is written to it.
type logTail struct{ text []byte }

func (l *logTail) Write(p []byte) (int, error) {
	l.text = append(l.text, p...)
	l.text = l.text[max(0, len(l.text)-maxLogTail):]
	return len(p), nil
}

func (l *logTail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(l.text), "")) }
