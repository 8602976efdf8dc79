package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/trace"
)

func (a *app) traceStep(ctx context.Context, id string, step int) error {
	call, err := a.service.Call(ctx, id, step)
	if errors.As(err, new(trace.NoCall)) {
		return usagef("%w; to list its steps:\n    %s", err, a.commandLine("trace", id))
	}
	if err != nil {
		return err
	}
	var s sheet
	s.call(call)
	return a.printResult(call, term.Safe(strings.Join(s, "\n\n")))
}

// sheet is a call's sections. Only their headings begin at the margin, so that no text can pass for one.
type sheet []string

func (s *sheet) add(heading, body string) {
	heading = term.Line(heading)
	if body != "" {
		heading += "\n" + indent(body, "    ")
	}
	*s = append(*s, heading)
}

// addAny leaves out a section that is empty.
func (s *sheet) addAny(heading, body string) {
	if body != "" {
		s.add(heading, body)
	}
}

func indent(text, margin string) string { return margin + strings.ReplaceAll(text, "\n", "\n"+margin) }

func (s *sheet) call(c *trace.Call) {
	s.add(fmt.Sprintf("step %d: %s %s at %s [%s]", c.Step, c.Kind, c.Name, c.At, c.Outcome), "")
	if c.Request != nil {
		s.request(c.Request)
	}
	if r := c.Reply; r != nil {
		s.addAny("REASONING", r.Reasoning)
		s.add("REPLY", r.Text)
		s.toolCalls(r.Calls)
		used := fmt.Sprintf("%d input, %d cached, %d written to the cache, %d output", r.Tokens.Input, r.Tokens.Cached, r.Tokens.CacheWrite, r.Tokens.Output)
		if r.Estimated {
			used += " (estimated)"
		}
		s.add("TOKENS", used)
	}
	s.addAny("ARGUMENTS", c.Args)
	s.addAny("RESULT", c.Result)
	s.files(c.Files)
	s.addAny("ERROR", c.Error)
	if c.Cut {
		s.add("Only the first 500 bytes are on record, since a fork, a retry or an upgrade took this call over.", "")
	}
}

func (s *sheet) request(r *trace.Request) {
	settings := fmt.Sprintf("%s, max_tokens %d", r.Model, r.MaxTokens)
	if r.Temperature != nil {
		settings += fmt.Sprint(", temperature ", *r.Temperature)
	}
	if r.Effort != "" {
		settings += ", effort " + r.Effort
	}
	if r.Quirks != nil {
		settings += ", adapted with " + strings.Join(r.Quirks, " and ")
	}
	s.add("MODEL", settings)
	s.addAny("SYSTEM", r.System)
	for _, tool := range r.Tools {
		s.add("TOOL "+tool.Name, strings.TrimPrefix(tool.Description+"\n"+string(tool.Schema), "\n"))
	}
	s.addAny("SCHEMA OF THE ANSWER", string(r.Schema))
	for _, m := range r.Messages {
		switch {
		case m.IsError:
			s.add("ERROR OF "+m.CallID, m.Text)
		case m.Role == effect.Tool:
			s.add("RESULT OF "+m.CallID, m.Text)
		default:
			s.add(strings.ToUpper(string(m.Role)), m.Text)
		}
		s.toolCalls(m.Calls)
		s.files(m.Files)
	}
}

func (s *sheet) toolCalls(calls []effect.Call) {
	for _, call := range calls {
		s.add("CALLS "+call.Name+" AS "+call.ID, call.Args)
	}
}

func (s *sheet) files(files []effect.File) {
	for _, file := range files {
		s.add("FILE "+file.Name, fmt.Sprintf("%s, %d bytes, %s", file.Type, file.Size, file.Hash))
	}
}
