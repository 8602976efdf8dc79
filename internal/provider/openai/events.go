package openai

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/orchard/orchard/internal/provider/transport"
	"github.com/orchard/orchard/internal/text"
)

const (
	maxEventBytes = 32 << 20
	maxStrayBytes = 64 << 10
)

var errNotChat = errors.New("the answer is not a model's reply (check base_url)")

// events splits a response, whether a stream or plain JSON, into its JSON values.
type events struct {
	lines *bufio.Scanner
	ready []byte // an event that is whole, and that next has yet to give

	ended   bool   // the server said that nothing more comes
	framed  bool   // it has sent a field of an event stream
	isError bool   // the event being read is an error
	data    []byte // of the event being read
	stray   []byte // what was neither a field nor JSON
}

func newEvents(body io.Reader) *events {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventBytes)
	return &events{lines: lines}
}

// next gives the next event, or io.EOF after the last.
func (e *events) next() ([]byte, error) {
	for e.ready == nil {
		if e.ended {
			return nil, io.EOF
		}
		if err := e.advance(); err != nil {
			return nil, err
		}
	}
	event := e.ready
	e.ready = nil
	return event, nil
}

func (e *events) advance() error {
	more := e.lines.Scan()
	if errors.Is(e.lines.Err(), bufio.ErrTooLong) || len(e.data) > maxEventBytes {
		return fmt.Errorf("%w: one event has over %d MiB", transport.ErrTooLarge, maxEventBytes>>20)
	}
	switch {
	case more:
		e.readLine(bytes.TrimSpace(text.TrimBOM(e.lines.Bytes())))
		return nil
	case e.lines.Err() != nil:
		return e.lines.Err()
	case json.Valid(e.data):
		e.dispatch()
		return nil
	case !e.framed && len(e.data) == 0 && len(e.stray) > 0:
		return fmt.Errorf("%w: %s", errNotChat, (&transport.Rejection{Body: e.stray}).Error())
	}
	return io.EOF
}

func (e *events) readLine(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch name := string(field); {
	case len(line) == 0:
		if e.framed {
			e.dispatch()
		}
	case name == "data" || name == "error": // llama.cpp uses the second
		e.framed, e.isError = true, e.isError || name == "error"
		e.addData(value)
	case name == "event":
		e.framed, e.isError = true, string(value) == "error"
	case name == "" || name == "id" || name == "retry":
	case len(e.data) > 0 || (len(e.stray) == 0 && (line[0] == '{' || line[0] == '[')):
		e.addData(line)
	case len(e.stray) < maxStrayBytes:
		e.stray = append(append(e.stray, line[:min(len(line), maxStrayBytes)]...), ' ')
	}
}

func (e *events) addData(data []byte) {
	if string(data) == "[DONE]" {
		e.dispatch()
		e.ended = true
		return
	}
	first := len(e.data) == 0
	if !first {
		e.data = append(e.data, ' ')
	}
	e.data = append(e.data, data...)
	if first && json.Valid(data) { // some servers put no blank line between events
		e.dispatch()
	}
}

func (e *events) dispatch() {
	data, isError := e.data, e.isError
	e.data, e.isError = nil, false
	if len(data) == 0 {
		return
	}
	if isError {
		if !json.Valid(data) {
			data, _ = json.Marshal(string(data)) // a string always encodes
		}
		if !bytes.Contains(data, []byte(`"error":`)) {
			data = fmt.Appendf(nil, `{"error":%s}`, data)
		}
	}
	e.ready = data
}
