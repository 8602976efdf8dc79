package term

import (
	"bytes"
	"errors"
	"io"

	xterm "golang.org/x/term"
)

// ErrInterrupt is Ctrl-C, which in raw mode sends no signal.
var ErrInterrupt = errors.New("interrupted")

// Editor reads lines with cursor keys, history and completion. The terminal is raw only while it reads.
type Editor struct {
	keyboard *Keyboard
	lines    *xterm.Terminal
	io.Writer
	interrupted bool
}

// NewEditor writes to out. On Tab, complete gives what the line should become.
func NewEditor(keyboard *Keyboard, out io.Writer, prompt string, complete func(line string) string) *Editor {
	e := &Editor{keyboard: keyboard, Writer: out}
	e.lines = xterm.NewTerminal(e, prompt)
	e.lines.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' || at != len(line) {
			return "", 0, false
		}
		line = complete(line)
		return line, len(line), true
	}
	return e
}

// Read notices Ctrl-C, which the library would report as the end of input.
func (e *Editor) Read(p []byte) (int, error) {
	n, err := e.keyboard.Read(p)
	e.interrupted = e.interrupted || bytes.IndexByte(p[:n], 3) >= 0
	return n, err
}

// Line calls read, which must call its argument, with the terminal raw. It restores the terminal even if read gives up waiting.
func (e *Editor) Line(read func(func() (string, error)) (string, error)) (string, error) {
	fd := int(e.keyboard.file.Fd())
	before, err := xterm.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = xterm.Restore(fd, before) }()
	if width, height, err := xterm.GetSize(fd); err == nil && width > 0 {
		_ = e.lines.SetSize(width, height) // it fails only if the terminal has gone, as the read then will
	}
	return read(func() (string, error) {
		line, err := e.lines.ReadLine()
		if err != nil && e.interrupted {
			err = ErrInterrupt
		}
		return line, err
	})
}
