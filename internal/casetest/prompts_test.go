package casetest

import (
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
)

// prepare compiles a program, and reads the one case for it.
func prepare(t *testing.T, source, file string) ([]byte, *registry.Registry, Case) {
	t.Helper()
	tools, err := registry.New(packs.All()...)
	if err != nil {
		t.Fatal(err)
	}
	program, problems := compiler.Compile("main.orch", compiler.Options{Packs: tools.Catalog(), ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
	if program == nil {
		t.Fatal(problems)
	}
	encoded, err := ir.Encode(program)
	if err != nil {
		t.Fatal(err)
	}
	cases, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return encoded, tools, cases[0]
}

const politeDesk = `agent Desk {
    model { provider: mock, name: "echo" }
    persona { tone: "kind and brief" }
    use memory
    use time
    @description("Look an order up.")
    tool find(order: int) -> str { "a lamp" }
    on message(mail: str) -> str { delegate "On {now()}: {mail}" with { tools: [find] } }
}`

const lookUp = `- message: Where is 17?
  facts: {city: Oslo}
  model: [{tool_calls: [{name: find, args: {order: 17}}]}, {text: Here.}]
  expect: `

func TestPromptsAreChecked(t *testing.T) {
	for check, want := range map[string]string{
		`{contains: kind and brief, in: system}`:       "",
		`{contains: "city: Oslo", lacks: insult}`:      "",
		`{contains: Look an order up, in: tools}`:      "",
		`{contains: a lamp}, {lacks: a lamp, call: 1}`: "",
		`{lacks: "[user]"}`:                            "",
		`{contains: a lamp, call: 1}`:                  "[user] On 2026-01-01T00:00:00Z: Where is 17?",
		`{contains: kind and brief, in: messages}`:     `none of the 2 prompts has "kind and brief" in its messages`,
		`{lacks: a lamp}`:                              `model call 2 (delegate at main.orch:8) has "a lamp" in its messages`,
		`{lacks: x, call: 3}`:                          "there is no model call 3",
		`{lacks: x, call: 0}`:                          "there is no model call 0",
		`{lacks: x, in: persona}`:                      "must be one of system,",
		`{in: system}`:                                 "needs text under contains or lacks",
	} {
		encoded, tools, c := prepare(t, politeDesk, lookUp+"{prompts: ["+check+"]}")
		if got := strings.Join(Run(t.Context(), encoded, tools, c), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q, want %q", check, got, want)
		}
	}
}

func TestPromptChecksReadThroughTheEscapesOfJSON(t *testing.T) {
	const source = `agent Desk {
    model { provider: mock, name: "none" }
    @description("Keep a note.")
    tool note(text: str) -> list<str> { return ["one\ntwo"] }
    on message(text: str) -> str { return delegate text }
}`
	const noted = `- message: 'Look in C:\new'
  model: [{tool_calls: [{name: note, args: {text: 'say "hi" in C:\old, {"a": "b\"c"}'}}]}, {text: Done.}]
  expect: `
	for text, isThere := range map[string]bool{
		`'say "hi"'`: true, `'C:\old'`: true, `"one\ntwo"`: true, `'b"c'`: true, `'say \"hi\"'`: true,
		`'say "ho"'`: false, `"C:\new"`: false,
	} {
		for key, wantPass := range map[string]bool{"contains": isThere, "lacks": !isThere} {
			encoded, tools, c := prepare(t, source, noted+"{prompts: [{"+key+": "+text+"}]}")
			if faults := Run(t.Context(), encoded, tools, c); (len(faults) == 0) != wantPass {
				t.Errorf("%s: %s gives %q, want it to pass: %v", key, text, faults, wantPass)
			}
		}
	}
}

func TestSavedPromptsTellWhatChanged(t *testing.T) {
	var file []byte
	try := func(source, cases string, accept bool) string {
		saved, err := ParseSaved(file)
		if err != nil {
			t.Fatal(err)
		}
		encoded, tools, c := prepare(t, source, cases)
		faults := saved.Run(t.Context(), encoded, tools, c, accept)
		if saved.Changed() {
			if file, err = saved.Encode(); err != nil {
				t.Fatal(err)
			}
		}
		return strings.Join(faults, "\n")
	}
	const named = lookUp + "{saved_prompts: lamp}"
	rude := strings.Replace(politeDesk, "kind and brief", "insult the customer", 1)
	long := strings.Replace(politeDesk, "a lamp", strings.Repeat("very ", 2000)+"old", 1)
	for i, c := range []struct {
		source, cases string
		accept        bool
		want          []string
	}{
		{politeDesk, named, false, []string{`no prompts are saved as "lamp"`}},
		{politeDesk, named, true, nil},
		{"\n\n" + strings.Replace(politeDesk, `{ delegate`, `{ emit "more steps"; delegate`, 1), named, false, nil},
		{rude, named, false, []string{"model call 1 (delegate at main.orch:8) has changed\n  system:", "-Your tone: kind and brief\n    +Your tone: insult the customer", "--accept-prompts"}},
		{strings.Replace(politeDesk, "Look an", "Make an", 1), named, false, []string{"  tools:", "+find: Make an order up."}},
		{strings.Replace(politeDesk, "a lamp", "a vase", 1), named, false, []string{"model call 2", "  messages:", "a vase"}},
		{rude, lookUp + "{saved_prompts: lamp, reply: Gone.}", true, []string{"the reply is"}},
		{politeDesk, named, false, nil}, // A case that failed has saved nothing.
		{long, named, true, nil},
		{strings.Replace(long, "old", "new", 1), named, false, []string{"very new"}},
		{strings.Replace(politeDesk, "now()", "current_time()", 1), named, true, []string{"needs a stub"}},
	} {
		got := try(c.source, c.cases, c.accept)
		if c.want == nil && got != "" || len(got) > 2000 || slices.ContainsFunc(c.want, func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%d gives %s\nwant %q", i, got, c.want)
		}
	}
}

func TestTwoCasesCannotSaveDifferentPromptsUnderOneName(t *testing.T) {
	saved, _ := ParseSaved(nil)
	for i, mail := range []string{"Where is 17?", "Where is 17?", "Where is 18?"} {
		encoded, tools, c := prepare(t, politeDesk, strings.Replace(lookUp, "Where is 17?", mail, 1)+"{saved_prompts: lamp}")
		if faults := saved.Run(t.Context(), encoded, tools, c, true); (faults != nil) != (i == 2) {
			t.Errorf("case %d gives %q", i, faults)
		}
	}
	if got := saved.FreeName("lamp"); got != "lamp-2" {
		t.Errorf("the free name is %s", got)
	}
}

func FuzzSavedPromptsReadBackTheSame(f *testing.F) {
	for _, seed := range []string{"a", "\tx\ny", " a\nb", "a \nb\n\n", "null", "a\r\nb", "\x1b[2J", "# a\n- b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		s = strings.ToValidUTF8(s, "?")
		want := []savedPrompt{{Call: 1, System: text(s), Messages: text(s)}}
		file, err := (&Saved{byName: map[string][]savedPrompt{"17": want}}).Encode()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := ParseSaved(file); err != nil || !slices.Equal(back.byName["17"], want) {
			t.Errorf("%q came back from %s as %+v, %v", s, file, back, err)
		}
	})
}
