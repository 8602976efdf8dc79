// Package manual_test checks the manual: its links, and the examples of the tutorial, the language and the library, which run in the machine alone.
package manual_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/casetest"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
)

// block is fenced code. An HTML comment right below it holds a case, which says what the model and the tools answer.
type block struct {
	line                   int
	language, code, hidden string
}

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```\n(?:<!-- (.*?) -->)?")

func blocksOf(t *testing.T, page string) (blocks []block) {
	data, err := os.ReadFile("../../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for _, at := range fenced.FindAllStringIndex(text, -1) {
		parts := fenced.FindStringSubmatch(text[at[0]:at[1]])
		blocks = append(blocks, block{1 + strings.Count(text[:at[0]], "\n"), parts[1], parts[2], parts[3]})
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no examples", page)
	}
	return blocks
}

// pieces splits code at each line that is not indented, keeping annotations and closing braces with their declaration.
func pieces(code string) (all []string) {
	annotated := false
	for line := range strings.Lines(code) {
		if annotated || strings.ContainsAny(line[:1], " }\n") {
			all[len(all)-1] += line
		} else {
			all = append(all, line)
		}
		annotated = line[0] == '@'
	}
	return all
}

var (
	wholeFile = regexp.MustCompile(`(?m)^agent `)
	ownModel  = regexp.MustCompile(`(?m)^model `)
	fileName  = regexp.MustCompile(`^// (\w+\.orch)\n`)
	// member matches the words that tell one member of an agent from another.
	member = regexp.MustCompile(`(?m)^((type|enum|fn|tool|skill|state|use|on) \S\w*|(model|persona|memory|knowledge|policy) )`)
	shown  = regexp.MustCompile(`^(.*?) +// => (.*)\n`)
)

// agentAround puts an agent around an example. Its reply has the value of each line that shows one, and should be want.
func agentAround(code string) (source string, want []string) {
	var members, body, values []string
	if !ownModel.MatchString(code) {
		members = append(members, "model { provider: mock }\n")
	}
	for _, piece := range pieces(code) {
		switch parts := shown.FindStringSubmatch(piece); {
		case member.MatchString(piece):
			members = append(members, piece)
		case parts != nil:
			name := fmt.Sprint("shown", len(want))
			body = append(body, "let "+name+" = "+parts[1]+"\n")
			values, want = append(values, "{"+name+"}"), append(want, parts[2])
		default:
			body = append(body, piece)
		}
	}
	if len(values) > 0 {
		body = append(body, `"`+strings.Join(values, `\n`)+`"`)
	}
	return "agent Example {\n" + strings.Join(members, "") + "on message(text: str) {\n" + strings.Join(body, "") + "\n}\n}\n", want
}

func parse(t *testing.T, cases string) []casetest.Case {
	t.Helper()
	parsed, err := casetest.Parse([]byte(cases))
	if err != nil || len(parsed) == 0 {
		t.Fatalf("found no case (%v) in %s", err, cases)
	}
	return parsed
}

// run compiles main.orch, which may not even draw a warning, and runs the cases on it.
func run(t *testing.T, files map[string]string, cases []casetest.Case) {
	t.Helper()
	tools, err := registry.New(packs.All()...)
	if err != nil {
		t.Fatal(err)
	}
	read := func(path string) ([]byte, error) {
		if text, ok := files[path]; ok {
			return []byte(text), nil
		}
		return nil, os.ErrNotExist
	}
	program, problems := compiler.Compile("main.orch", compiler.Options{Packs: tools.Catalog(), ReadFile: read})
	for _, problem := range problems {
		t.Error(problem.Render(false))
	}
	if program == nil {
		return
	}
	encoded, err := ir.Encode(program)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if c.Expect.Reply == nil {
			t.Error("the example shows no result")
		}
		for _, fault := range casetest.Run(t.Context(), encoded, tools, c) {
			t.Error(fault)
		}
	}
}

func TestTheLanguagesExamplesGiveWhatTheyShow(t *testing.T) { runExamples(t, "language.md") }
func TestTheLibrarysExamplesGiveWhatTheyShow(t *testing.T)  { runExamples(t, "library.md") }

func runExamples(t *testing.T, page string) {
	files := map[string]string{}
	for _, b := range blocksOf(t, page) {
		if name := fileName.FindStringSubmatch(b.code); name != nil {
			files[name[1]] = b.code
			continue
		}
		t.Run(fmt.Sprint("line ", b.line), func(t *testing.T) {
			var want []string
			files["main.orch"] = b.code
			if !wholeFile.MatchString(b.code) {
				files["main.orch"], want = agentAround(b.code)
			}
			if len(want) != strings.Count(b.code, "// => ") {
				t.Error("a result is shown on a line that is indented, where it cannot be checked")
			}
			cases := []casetest.Case{{}}
			if b.hidden != "" {
				cases = parse(t, "- "+b.hidden)
			}
			if len(want) > 0 {
				cases[0].Expect = parse(t, "- expect: {reply: "+strconv.Quote(strings.Join(want, "\n"))+"}")[0].Expect
			}
			run(t, files, cases)
		})
	}
}

var consoleRun = regexp.MustCompile(`^\$ orch run \S+ -t (".*")\n(.*)\n$`)

// The test does as a reader does: it edits one agent step by step, and runs the latest cases after each.
func TestTheTutorialWorksAtEachStep(t *testing.T) {
	var (
		members []string
		cases   []casetest.Case
		files   = map[string]string{}
	)
	for _, b := range blocksOf(t, "tutorial.md") {
		switch {
		case b.language == "orchard" && wholeFile.MatchString(b.code):
			files["main.orch"] = b.code
		case b.language == "orchard":
			for _, piece := range pieces(b.code) {
				replaced := func(old string) bool { return member.FindString(old) == member.FindString(piece) }
				members = append(slices.DeleteFunc(members, replaced), piece)
			}
			files["main.orch"] = "agent Claims {\n" + strings.Join(members, "") + "}\n"
		default:
			if b.language == "yaml" {
				cases = parse(t, b.code)
			} else if parts := consoleRun.FindStringSubmatch(b.code); parts != nil {
				cases = parse(t, fmt.Sprintf("- {message: %s, expect: {reply: %q}}", parts[1], parts[2]))
			}
			t.Run(fmt.Sprint("line ", b.line), func(t *testing.T) { run(t, files, cases) })
		}
	}
}
