package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
)

const (
	maxMessage = 16 << 20
	maxName    = 255 // the width of Temporal's column for an ID
	byteOrder  = "\uFEFF"
)

// checkName checks a run's ID or a session's name.
func checkName(what, name string) error {
	switch {
	case name == "":
		return usagef("%s is empty", what)
	case len(name) > maxName:
		return usagef("%s is longer than %d bytes", what, maxName)
	case !utf8.ValidString(name):
		return usagef("%s is not valid UTF-8", what)
	case strings.ContainsFunc(name, unicode.IsControl):
		return usagef("%s holds a control character", what)
	}
	return nil
}

var errLongMessage = usagef("the message is longer than %d MiB", maxMessage>>20)

// message gives the input of a message handler.
func message(text string) (json.RawMessage, error) {
	switch {
	case len(text) > maxMessage:
		return nil, errLongMessage
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return nil, usagef("the message is UTF-16; it must be UTF-8")
	case !utf8.ValidString(text):
		return nil, usagef("the message is not valid UTF-8")
	}
	return json.Marshal(text)
}

// readMessage reads all of in, less a byte order mark and the last line break.
func readMessage(ctx context.Context, in io.Reader) (string, error) {
	return interruptibly(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(in, maxMessage+1))
		if err != nil {
			return "", fmt.Errorf("reading the message: %w", err)
		}
		if len(data) > maxMessage {
			return "", errLongMessage
		}
		text, ended := strings.CutSuffix(strings.TrimPrefix(string(data), byteOrder), "\n")
		if ended {
			text = strings.TrimSuffix(text, "\r")
		}
		return text, nil
	})
}

// interruptibly gives up on a read, which no context can end, when ctx is done.
func interruptibly(ctx context.Context, read func() (string, error)) (string, error) {
	var (
		text string
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		text, err = read()
	}()
	select {
	case <-ctx.Done():
		return "", errInterrupted
	case <-done:
		return text, err
	}
}

// skills gives the skills of the agent that the program runs.
func skills(p *ir.Program) []*ir.Func {
	var found []*ir.Func
	for _, index := range p.Agents[0].Tools {
		if f := &p.Funcs[index]; f.Kind == ir.FuncSkill && f.Agent == 0 {
			found = append(found, f)
		}
	}
	return found
}

func signature(p *ir.Program, f *ir.Func) string {
	params := make([]string, len(f.Params))
	for i, param := range f.Params {
		params[i] = param.Name + ": " + p.TypeName(param.Type)
	}
	return f.Name + "(" + strings.Join(params, ", ") + ")"
}

func describeSkills(p *ir.Program) string {
	var signatures []string
	for _, f := range skills(p) {
		signatures = append(signatures, signature(p, f))
	}
	if signatures == nil {
		return "it has no skills"
	}
	return "its skills are " + strings.Join(signatures, ", ")
}

func needMessageHandler(p *ir.Program) error {
	if agent := &p.Agents[0]; agent.Handler(ir.OnMessage) == nil {
		return fmt.Errorf("agent %s has no `on message` handler; %s", agent.Name, describeSkills(p))
	}
	return nil
}

// skillInput turns name=value words into the skill's checked arguments.
func skillInput(p *ir.Program, name string, words []string) (json.RawMessage, error) {
	all := skills(p)
	index := slices.IndexFunc(all, func(f *ir.Func) bool { return f.Name == name })
	if index < 0 {
		return nil, usagef("agent %s has no skill %q; %s", p.Agents[0].Name, name, describeSkills(p))
	}
	input, err := arguments(p, all[index], words)
	if err != nil {
		return nil, usagef("%w\nThe skill is %s.", err, signature(p, all[index]))
	}
	return input, nil
}

func arguments(p *ir.Program, f *ir.Func, words []string) (json.RawMessage, error) {
	given := map[string]json.RawMessage{}
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		index := slices.IndexFunc(f.Params, func(param ir.Field) bool { return param.Name == name })
		var err error
		switch {
		case !ok:
			return nil, fmt.Errorf("write the argument %q as name=value", word)
		case index < 0:
			err = errors.New("there is no such parameter")
		case given[name] != nil:
			err = errors.New("it is given twice")
		case !utf8.ValidString(text):
			err = errors.New("it is not valid UTF-8")
		default:
			given[name], err = typejson.ParseArgument(p, f.Params[index].Type, text)
		}
		if err != nil {
			return nil, fmt.Errorf("argument %q: %w", name, err)
		}
	}
	input, err := json.Marshal(given)
	if err == nil {
		_, err = typejson.Arguments(p, f, input)
	}
	return input, err
}
