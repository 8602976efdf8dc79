package casetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/registry"
)

const (
	savedHeader = "# What the cases' models are sent. 'orch test --accept-prompts' writes this file.\n"
	howToAccept = "run 'orch test --accept-prompts'"

	diffLines = 20
	diffWidth = 160
)

// Saved has the prompts that cases are held to, by the name that each gives under saved_prompts.
type Saved struct {
	byName   map[string][]savedPrompt
	accepted map[string]bool
	changed  bool
}

// savedPrompt is what one model call adds to what was said before.
type savedPrompt struct {
	Call      int  `yaml:"call"`
	Continues int  `yaml:"continues,omitempty"` // the call whose whole prompt comes before Messages
	System    text `yaml:"system,omitempty"`
	Tools     text `yaml:"tools,omitempty"`
	Schema    text `yaml:"schema,omitempty"`
	Messages  text `yaml:"messages,omitempty"`
}

// parts are in the order of partNames.
func (p savedPrompt) parts() []text { return []text{p.System, p.Tools, p.Schema, p.Messages} }

var savedWording = strings.NewReplacer("map[string][]casetest.savedPrompt", "saved prompts", "[]casetest.savedPrompt", "a list of prompts", "casetest.savedPrompt", "a prompt")

// ParseSaved reads what Encode wrote, or nothing.
func ParseSaved(data []byte) (*Saved, error) {
	s := &Saved{accepted: map[string]bool{}}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&s.byName); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(plainWording.Replace(savedWording.Replace(err.Error())))
	}
	if s.byName == nil {
		s.byName = map[string][]savedPrompt{}
	}
	return s, nil
}

// Encode gives the text of the file.
func (s *Saved) Encode() ([]byte, error) {
	file := bytes.NewBufferString(savedHeader)
	encoder := yaml.NewEncoder(file)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(s.byName), encoder.Close())
	return file.Bytes(), err
}

// Changed reports whether there is something new to write.
func (s *Saved) Changed() bool { return s.changed }

// FreeName gives name, with a number if prompts are saved under it already.
func (s *Saved) FreeName(name string) string {
	free := name
	for n := 2; s.byName[free] != nil; n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

// KeepOnly drops the prompts that none of these cases names.
func (s *Saved) KeepOnly(cases []Case) {
	before := len(s.byName)
	maps.DeleteFunc(s.byName, func(name string, _ []savedPrompt) bool {
		return !slices.ContainsFunc(cases, func(c Case) bool { return c.Expect.SavedPrompts == name })
	})
	s.changed = s.changed || len(s.byName) < before
}

// Run is the package's Run, and also holds the case to its saved prompts. With accept it saves them instead, if all else is in order.
func (s *Saved) Run(ctx context.Context, encoded []byte, packs *registry.Registry, c Case, accept bool) []string {
	faults, asked := run(ctx, encoded, packs, c)
	name := c.Expect.SavedPrompts
	if name == "" || faults != nil && (accept || asked == nil) {
		return faults
	}
	now := asked.saved()
	before, known := s.byName[name]
	switch {
	case known && slices.Equal(before, now):
	case accept && s.accepted[name]:
		faults = append(faults, fmt.Sprintf("another case saves other prompts as %q; give this one a saved_prompts of its own", name))
	case accept:
		s.byName[name], s.changed = now, true
	case !known:
		faults = append(faults, fmt.Sprintf("no prompts are saved as %q; to save them, %s", name, howToAccept))
	default:
		faults = append(faults, asked.changes(before, now)+"\nif that is meant, "+howToAccept)
	}
	s.accepted[name] = accept
	return faults
}

func (all prompts) saved() []savedPrompt {
	saved := []savedPrompt{}
	latest := map[int]int{} // call, by the step that it was made under
	for i, e := range all {
		call, p := *e.Model, savedPrompt{Call: i + 1}
		if earlier := latest[e.Parent]; earlier != 0 && continues(&call, all[earlier-1].Model) {
			p.Continues, call.Messages = earlier, call.Messages[len(all[earlier-1].Model.Messages):]
		} else {
			p.System, p.Tools, p.Schema = render(&call, "system"), render(&call, "tools"), render(&call, "schema")
		}
		p.Messages = render(&call, "messages")
		saved, latest[e.Parent] = append(saved, p), p.Call
	}
	return saved
}

func continues(call, earlier *effect.ModelCall) bool {
	return call.System == earlier.System && bytes.Equal(call.Schema, earlier.Schema) && reflect.DeepEqual(call.Tools, earlier.Tools) &&
		len(call.Messages) >= len(earlier.Messages) && reflect.DeepEqual(call.Messages[:len(earlier.Messages)], earlier.Messages)
}

// changes shows how the first call that differs does so, and counts the others.
func (all prompts) changes(before, now []savedPrompt) string {
	var lines []string
	changed := 0
	for i := range min(len(before), len(now)) {
		if before[i] == now[i] {
			continue
		}
		if changed++; changed > 1 {
			continue
		}
		lines = append(lines, "the prompt of "+all.name(i+1)+" has changed")
		for part, old := range before[i].parts() {
			if current := now[i].parts()[part]; current != old {
				lines = append(append(lines, "  "+partNames[part]+":"), shortDiff(old, current)...)
			}
		}
	}
	if changed > 1 {
		lines = append(lines, fmt.Sprintf("%d of the %d prompts have changed", changed, len(now)))
	}
	if len(before) != len(now) {
		lines = append(lines, fmt.Sprintf("the run made %d model calls, but %d prompts are saved", len(now), len(before)))
	}
	return strings.Join(lines, "\n")
}

func shortDiff(before, now text) (lines []string) {
	const headerLines = 2
	for i, line := range strings.Split(strings.TrimSuffix(udiff.Unified("", "", fold(before), fold(now)), "\n"), "\n") {
		if len(lines) == diffLines {
			return append(lines, "    …")
		}
		if i >= headerLines && !strings.HasPrefix(line, "@@") {
			lines = append(lines, "    "+line)
		}
	}
	return lines
}

// fold breaks long lines, so that a short diff reaches a change at the end of one.
func fold(t text) string {
	var folded strings.Builder
	for line := range strings.Lines(string(t)) {
		for piece := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")+"\n"), diffWidth) {
			folded.WriteString(strings.TrimSuffix(string(piece), "\n") + "\n")
		}
	}
	return folded.String()
}
