package casetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// shownPart is how much of each part of a prompt a failure shows, in bytes.
const shownPart = 4000

// PromptCheck is text that some prompt must hold, or that none may.
type PromptCheck struct {
	Contains string `yaml:"contains,omitempty"`
	Lacks    string `yaml:"lacks,omitempty"`
	In       string `yaml:"in,omitempty"`   // one of partNames; none means all
	Call     *int   `yaml:"call,omitempty"` // among the run's model calls, from 1; none means all
}

var partNames = []string{"system", "tools", "schema", "messages"}

// prompts are a run's model calls, in order. A case stores no transcripts, so each has its whole conversation.
type prompts []effect.Effect

func (e Expect) checksPrompts() bool { return len(e.Prompts) > 0 || e.SavedPrompts != "" }

func (w *world) notePrompts(effects []effect.Effect) {
	for _, e := range effects {
		if e.Model != nil && w.Expect.checksPrompts() {
			w.prompts = append(w.prompts, e)
		}
	}
}

// passage is some of a prompt's text. Its label is for people, and is never searched.
type passage struct{ label, text string }

func passagesOf(call *effect.ModelCall, part string) (all []passage) {
	switch part {
	case "system":
		return []passage{{"", call.System}}
	case "schema":
		return []passage{{"", string(call.Schema)}}
	case "tools":
		for _, tool := range call.Tools {
			all = append(all, passage{"", tool.Name + ": " + tool.Description}, passage{"  ", string(tool.Schema)})
		}
		return all
	}
	for _, m := range call.Messages {
		if m.Text != "" || len(m.Calls) == 0 {
			all = append(all, passage{"[" + string(m.Role) + "] ", m.Text})
		}
		for _, made := range m.Calls { // Its ID holds its step, which any new line of the program may change.
			all = append(all, passage{"[call] ", made.Name + " " + made.Args})
		}
		for _, file := range m.Files {
			all = append(all, passage{"[file] ", file.Name})
		}
	}
	return all
}

func render(call *effect.ModelCall, part string) text {
	var lines []string
	for _, p := range passagesOf(call, part) {
		lines = append(lines, p.label+p.text)
	}
	return text(strings.Join(lines, "\n"))
}

func (all prompts) judge(checks []PromptCheck) (faults []string) {
	for i, check := range checks {
		if err := check.validate(len(all)); err != nil {
			faults = append(faults, fmt.Sprintf("check %d of prompts: %v", i+1, err))
		} else {
			faults = append(faults, all.check(check)...)
		}
	}
	return faults
}

func (c PromptCheck) validate(calls int) error {
	switch {
	case c.Contains == "" && c.Lacks == "":
		return errors.New("it needs text under contains or lacks")
	case c.In != "" && !slices.Contains(partNames, c.In):
		return fmt.Errorf("in is %q, but must be one of %s", c.In, strings.Join(partNames, ", "))
	case calls == 0:
		return errors.New("the run called no model")
	case c.Call != nil && (*c.Call < 1 || *c.Call > calls):
		return fmt.Errorf("there is no model call %d: the run made %d, counted from 1", *c.Call, calls)
	}
	return nil
}

func (all prompts) check(c PromptCheck) (faults []string) {
	first, last, parts, where := 1, len(all), partNames, ""
	if c.Call != nil {
		first, last = *c.Call, *c.Call
	}
	if c.In != "" {
		parts, where = []string{c.In}, " in its "+c.In
	}
	if call, _ := all.find(c.Contains, first, last, parts); c.Contains != "" && call == 0 {
		fault := fmt.Sprintf("%s lacks %q%s:", all.name(last), c.Contains, where)
		if first < last {
			fault = fmt.Sprintf("none of the %d prompts has %q%s; %s has:", last, c.Contains, where, all.name(last))
		}
		faults = append(faults, fault+all.show(last, parts))
	}
	if call, part := all.find(c.Lacks, first, last, parts); c.Lacks != "" && call != 0 {
		faults = append(faults, fmt.Sprintf("%s has %q in its %s:", all.name(call), c.Lacks, part)+all.show(call, []string{part}))
	}
	return faults
}

// find gives the first call and part that hold the text, or 0.
func (all prompts) find(wanted string, first, last int, parts []string) (call int, part string) {
	holds := func(p passage) bool { return says(p.text, wanted) }
	for call := first; call <= last; call++ {
		for _, part := range parts {
			if slices.ContainsFunc(passagesOf(all[call-1].Model, part), holds) {
				return call, part
			}
		}
	}
	return 0, ""
}

var jsonString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)

// says reports whether a passage has the wanted text, as it is or within a JSON string. Arguments, results and
// schemas are JSON, in which a model reads a quote, a backslash or a line break through its escape.
func says(passage, wanted string) bool {
	if strings.Contains(passage, wanted) {
		return true
	}
	if !strings.Contains(passage, `\`) {
		return false
	}
	return slices.ContainsFunc(jsonString.FindAllString(passage, -1), func(quoted string) bool {
		var unquoted string
		return json.Unmarshal([]byte(quoted), &unquoted) == nil && says(unquoted, wanted)
	})
}

func (all prompts) name(call int) string {
	return fmt.Sprintf("model call %d (%s at %s)", call, all[call-1].Name, all[call-1].At)
}

func (all prompts) show(call int, parts []string) string {
	var shown strings.Builder
	for _, part := range parts {
		if whole := string(render(all[call-1].Model, part)); whole != "" || len(parts) == 1 {
			shown.WriteString("\n  " + part + ":\n    " + strings.ReplaceAll(value.Clip(whole, shownPart), "\n", "\n    "))
		}
	}
	return shown.String()
}
