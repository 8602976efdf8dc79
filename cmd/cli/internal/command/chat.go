package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/text"
)

const chatPrompt = "> "

// chat runs `on start` once, and then a turn for each line. A failed turn fails the command, but only a halt ends it.
func (a *app) chat(ctx context.Context, p *service.Program, request runs.Request) error {
	if p.Agents[0].Handler(ir.OnStart) != nil {
		start := request
		start.Options.Handler = ir.OnStart
		run, err := a.turn(ctx, p, start)
		if err != nil {
			return err
		}
		if run.State != runs.Completed {
			return a.report(run)
		}
	}
	request.Options.SkipStart = true
	if a.Interactive {
		a.say("Talking to %s. / lists its skills, and Ctrl-D ends the chat.", request.Agent)
	}
	nextLine := a.lineReader(ctx, p)
	var outcome error
	for {
		line, err := nextLine()
		line = text.TrimBOM(line)
		switch {
		case errors.Is(err, term.ErrInterrupt):
			a.say("")
			return errInterrupted
		case errors.Is(err, io.EOF):
			if a.Interactive {
				a.say("")
			}
			return outcome
		case err != nil:
			return err
		case strings.TrimSpace(line) == "":
			continue
		case a.Interactive && strings.TrimSpace(line) == "/":
			a.listSkills(p)
			continue
		}
		input, err := a.chatInput(p, line)
		if err != nil && a.Interactive {
			a.say("%v", err)
			continue
		} else if err != nil {
			return err
		}
		request.Skill, request.Input = input.Skill, input.JSON
		run, err := a.turn(ctx, p, request)
		if err != nil {
			return err
		}
		switch err := a.report(run); {
		case errors.Is(err, errRunFailed) && run.State != runs.Halted:
			outcome = err
		case err != nil:
			return err
		}
	}
}

// chatInput reads "/skill name=value" only from a person, so that piped text stays text. "//" starts a message with a slash.
func (a *app) chatInput(p *service.Program, line string) (service.Input, error) {
	rest, slash := strings.CutPrefix(line, "/")
	switch {
	case !slash || !a.Interactive:
		return p.Message(line)
	case strings.HasPrefix(rest, "/"):
		return p.Message(rest)
	}
	words, err := splitWords(rest)
	if err != nil {
		return service.Input{}, err
	}
	return p.CallWithWords(words[0], words[1:])
}

// splitWords takes quotes off as a shell does, but expands nothing, so that $4.50 is money.
func splitWords(line string) (words []string, err error) {
	var unquote func(parts []syntax.WordPart) string
	unquote = func(parts []syntax.WordPart) (text string) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.SglQuoted:
				text += part.Value
			case *syntax.DblQuoted:
				text += unquote(part.Parts)
			default:
				text += line[part.Pos().Offset():part.End().Offset()]
			}
		}
		return text
	}
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, fmt.Errorf("put a value with spaces or punctuation in single quotes: %w", err)
		}
		words = append(words, unquote(word.Parts))
	}
	if words == nil {
		return nil, errors.New("name a skill after /")
	}
	return words, nil
}

func (a *app) listSkills(p *service.Program) {
	for _, f := range p.Skills() {
		a.say("%s", strings.TrimRight("/"+p.Signature(f)+"  "+f.Description, " "))
	}
	if len(p.Skills()) == 0 {
		a.say("%s has no skills.", p.Agent())
	} else {
		a.say("Call one as /name key=value. Tab completes its name, and // starts a message with a slash.")
	}
}

func completeSkill(p *service.Program, line string) string {
	var fitting []string
	for _, f := range p.Skills() {
		if strings.HasPrefix("/"+f.Name, line) {
			fitting = append(fitting, "/"+f.Name+" ")
		}
	}
	if len(fitting) == 1 {
		return fitting[0]
	}
	return line
}

// lineReader edits lines on a terminal that can, and otherwise takes them as they come.
func (a *app) lineReader(ctx context.Context, p *service.Program) func() (string, error) {
	patiently := func(read func() (string, error)) (string, error) { return interruptibly(ctx, read) }
	if kind := os.Getenv("TERM"); a.keyboard != nil && kind != "" && kind != "dumb" {
		editor := term.NewEditor(a.keyboard, a.unguardedErr, chatPrompt, func(line string) string { return completeSkill(p, line) })
		return func() (string, error) { return editor.Line(patiently) }
	}
	lines := bufio.NewScanner(a.In)
	lines.Buffer(nil, service.MaxMessage)
	return func() (string, error) {
		if a.Interactive {
			fmt.Fprint(a.Err, chatPrompt)
		}
		return patiently(func() (string, error) {
			switch {
			case lines.Scan():
				return lines.Text(), nil
			case errors.Is(lines.Err(), bufio.ErrTooLong):
				return "", service.ErrLongMessage
			}
			return "", cmp.Or(lines.Err(), io.EOF)
		})
	}
}
