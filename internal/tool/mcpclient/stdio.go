package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/text"
	"github.com/orchard/orchard/internal/tool/process"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	// exitGrace is how long a server has to exit once its input is closed.
	exitGrace = time.Second
	// Far more of the log is kept than shown, so that a secret is redacted before it is cut.
	logKept, logShown = 64 << 10, 2000
)

var errStopped = errors.New("it stopped")

// child is a server that we have started.
type child struct {
	input    *os.File
	messages *io.PipeReader
	kill     context.CancelFunc
	exited   chan struct{}
	ending   error // how it exited, unless it was killed
	log      tail
	redactor *secret.Redactor
}

func launch(ctx context.Context, server Server, w *wire) (*child, error) {
	if len(server.Command) == 0 {
		return nil, errors.New("its command line is empty")
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	env := toolenv.From(ctx)
	cmd := exec.Command(server.Command[0], server.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = env.Dir, process.Environment(server.Env...), stdin

	output, stdout := io.Pipe()
	messages, sifted := io.Pipe()
	life, kill := context.WithCancel(context.Background())
	c := &child{input: input, messages: messages, kill: kill, exited: make(chan struct{}), redactor: env.Redactor}
	go func() {
		code, err := process.Run(life, cmd, stdout, &c.log)
		if err == nil {
			err = fmt.Errorf("it exited with the code %d", code)
		}
		if life.Err() == nil {
			c.ending = err
		}
		_, _ = stdin.Close(), stdout.Close()
		close(c.exited)
	}()
	go func() {
		w.lose(c.sift(output, sifted))
		_, _ = output.Close(), sifted.Close()
	}()
	return c, nil
}

// sift passes on the lines that are messages, and logs the rest, such as a banner. It tells why they ended.
func (c *child) sift(output io.Reader, messages io.Writer) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		line := bytes.TrimSpace(text.TrimBOM(lines.Bytes()))
		to := io.Writer(&c.log)
		if bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			to = messages
		}
		if _, err := fmt.Fprintf(to, "%s\n", line); err != nil {
			break
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return errStopped
}

func (c *child) transport() mcp.Transport {
	return &mcp.IOTransport{Reader: c.messages, Writer: c.input, MaxLineLength: -1} // sift has the limit
}

func (c *child) explain(err error) error {
	if errors.Is(err, errStopped) {
		c.end()
		if c.ending != nil {
			err = c.ending
		}
	}
	log := strings.TrimSpace(c.redactor.Text(c.log.String()))
	if len(log) > logShown {
		log = "…" + strings.ToValidUTF8(log[len(log)-logShown:], "")
	}
	if log == "" {
		return err
	}
	return fmt.Errorf("%w; its log ends: %q", err, log)
}

func (c *child) end() {
	_ = c.input.Close() // it may be closed already
	select {
	case <-c.exited:
	case <-time.After(exitGrace):
	}
	c.kill()
	_ = c.messages.Close()
	<-c.exited
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > 2*logKept {
		t.text = bytes.Clone(t.text[len(t.text)-logKept:])
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
