package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
)

const (
	// MaxMessage is the most bytes that a message may have.
	MaxMessage = 16 << 20
	maxName    = 255 // the width of Temporal's column for an ID
)

var (
	// ErrLongMessage refuses a message over MaxMessage.
	ErrLongMessage = refuse(Invalid, "the message is longer than %d MiB", MaxMessage>>20)
	// ErrNoHandler is in the error for a message to an agent that takes none.
	ErrNoHandler = errors.New("no `on message` handler")
)

// CheckName checks a run's ID or a session's name. The error calls it what.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return refuse(Invalid, "%s is empty", what)
	case len(name) > maxName:
		return refuse(Invalid, "%s is longer than %d bytes", what, maxName)
	case !utf8.ValidString(name):
		return refuse(Invalid, "%s is not valid UTF-8", what)
	case strings.ContainsFunc(name, unicode.IsControl):
		return refuse(Invalid, "%s holds a control character", what)
	}
	return nil
}

// Input is what a run is given. A Program's Message, Call and CallWithWords check it as they make it.
type Input struct {
	Skill string // none means the message handler
	JSON  json.RawMessage
	blobs [][]byte // of the files that JSON refers to
}

// CheckHandler fails unless the agent takes messages.
func (p *Program) CheckHandler() error {
	if p.Agents[0].Handler(ir.OnMessage) == nil {
		return refuse(Invalid, "agent %s has %w; %s", p.Agent(), ErrNoHandler, p.describeSkills())
	}
	return nil
}

// Message gives the input of the message handler.
func (p *Program) Message(text string) (Input, error) {
	switch err := p.CheckHandler(); {
	case err != nil:
		return Input{}, err
	case len(text) > MaxMessage:
		return Input{}, ErrLongMessage
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return Input{}, refuse(Invalid, "the message is UTF-16; it must be UTF-8")
	case !utf8.ValidString(text):
		return Input{}, refuse(Invalid, "the message is not valid UTF-8")
	}
	encoded, err := json.Marshal(text)
	return Input{JSON: encoded}, err
}

// Call gives the input of a skill, from an object of its arguments. None, or null, is an empty object.
func (p *Program) Call(skill string, args json.RawMessage) (Input, error) {
	return p.call(skill, func(*ir.Func) (json.RawMessage, error) { return orEmptyObject(args), nil })
}

func orEmptyObject(args json.RawMessage) json.RawMessage {
	if len(args) == 0 || string(args) == "null" {
		return json.RawMessage("{}")
	}
	return args
}

// CallWithWords is Call for arguments as a person types them, each as name=value.
func (p *Program) CallWithWords(skill string, words []string) (Input, error) {
	return p.call(skill, func(f *ir.Func) (json.RawMessage, error) { return p.parseWords(f, words) })
}

func (p *Program) call(skill string, argumentsOf func(*ir.Func) (json.RawMessage, error)) (Input, error) {
	all := p.Skills()
	index := slices.IndexFunc(all, func(f *ir.Func) bool { return f.Name == skill })
	if index < 0 {
		return Input{}, refuse(Invalid, "agent %s has no skill %q; %s", p.Agent(), skill, p.describeSkills())
	}
	args, err := argumentsOf(all[index])
	if err == nil {
		_, err = typejson.Arguments(p.Program, all[index], args, rules.Newest)
	}
	if err != nil {
		return Input{}, refuse(Invalid, "%w\nThe skill is %s.", err, p.Signature(all[index]))
	}
	return Input{Skill: skill, JSON: args}, nil
}

func (p *Program) parseWords(f *ir.Func, words []string) (json.RawMessage, error) {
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
			given[name], err = typejson.ParseArgument(p.Program, f.Params[index].Type, text)
		}
		if err != nil {
			return nil, fmt.Errorf("argument %q: %w", name, err)
		}
	}
	return json.Marshal(given)
}

// Skills gives the skills of the agent that the program runs.
func (p *Program) Skills() []*ir.Func {
	var found []*ir.Func
	for _, index := range p.Agents[0].Tools {
		if f := &p.Funcs[index]; f.Kind == ir.FuncSkill && f.Agent == 0 && (!f.Hidden || !p.exposedOnly) {
			found = append(found, f)
		}
	}
	return found
}

func (p *Program) describeSkills() string {
	var signatures []string
	for _, f := range p.Skills() {
		signatures = append(signatures, p.Signature(f))
	}
	if signatures == nil {
		return "it has no skills"
	}
	return "its skills are " + strings.Join(signatures, ", ")
}
