package term

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	xterm "golang.org/x/term"
)

// Keyboard is a terminal's input, shared by a reader and by questions that come between its reads.
// A question never blocks in a read, so one that is withdrawn takes nothing from the reader.
type Keyboard struct {
	file  *os.File
	held  bytes.Buffer // typed ahead of a question, and so meant for the reader
	ended bool         // the end of input was typed ahead, too
}

// maxLine is the most that a terminal gives in one read.
const maxLine = 4096

// NewKeyboard takes a file that is a terminal.
func NewKeyboard(file *os.File) *Keyboard { return &Keyboard{file: file} }

func (k *Keyboard) Read(p []byte) (int, error) {
	if k.held.Len() > 0 || k.ended {
		return k.held.Read(p)
	}
	return k.file.Read(p)
}

// CanAsk reports whether this process may use the terminal now. In the background, trying would stop it.
func (k *Keyboard) CanAsk() bool { return IsTerminal(k.file) && inForeground(k.file) }

// Clear makes sure that nothing typed so far is taken for an answer.
// Whole lines are kept for Read, and an unfinished one is dropped.
func (k *Keyboard) Clear() error {
	buffer := make([]byte, maxLine)
	for readable(k.file) {
		n, err := k.file.Read(buffer)
		k.held.Write(buffer[:n])
		if errors.Is(err, io.EOF) && IsTerminal(k.file) {
			k.ended = true
		} else if err != nil {
			return err
		}
	}
	// An unfinished line can be read only in raw mode.
	before, err := xterm.MakeRaw(int(k.file.Fd()))
	if err != nil {
		return err
	}
	for err == nil && readable(k.file) {
		_, err = k.file.Read(buffer)
	}
	return errors.Join(err, xterm.Restore(int(k.file.Fd()), before))
}

// Answer gives a line that was typed since Clear, if there is one yet. Ctrl-D is an empty line.
func (k *Keyboard) Answer() (line string, typed bool) {
	if !readable(k.file) {
		return "", false
	}
	buffer := make([]byte, maxLine)
	n, err := k.file.Read(buffer)
	return string(buffer[:n]), err == nil || errors.Is(err, io.EOF) && IsTerminal(k.file) // a hang-up reads like Ctrl-D
}

// Exact is Safe for text that a person must vouch for: it also spells out carriage returns and all that is invisible.
func Exact(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t' || unicode.IsPrint(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
