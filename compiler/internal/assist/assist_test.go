package assist

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

const library = `// Doubles a number.
fn double(n: int) -> int { n * 2 }
let LIMIT = 3
type Point { x: int, y: int }
agent Helper { tool hidden() {} }
`

var notes = ir.Pack{
	Name:    "notes",
	Options: []byte(`{"properties": {"folder": {"type": "string"}}}`),
	Tools: []ir.Tool{{
		Name: "read_note", Description: "Reads a note.", Params: []string{"title"},
		Schema: []byte(`{"properties": {"title": {"type": "string"}, "limit": {"type": "integer"}}, "required": ["title"]}`),
	}},
}

// program puts code at the end of a handler, unless it is a whole file.
func program(code string) string {
	if strings.HasPrefix(code, "agent") || strings.HasPrefix(code, "fn ") {
		return code
	}
	return `use "lib.orch" as lib
enum Urgency { low, high(reason: str) }
type Ticket { @description("One line.") title: str, urgency: Urgency, tags: list<str> }

agent Desk {
    model { provider: mock }
    model cheap { provider: mock }
    use notes
    state handled: int = 0

    on message(text: str) {
        let ticket = gen as Ticket text
        ` + code + `
    }

    @description("Files it.")
    tool later(what: str) {}
}
`
}

// open takes the cursor's place from the ‸ in text.
func open(text string) (Workspace, *source.File, int) {
	offset := strings.Index(text, "‸")
	text = strings.Replace(text, "‸", "", 1)
	files := map[string]string{"main.orch": text, "lib.orch": library}
	w := Workspace{Packs: []ir.Pack{notes}, ReadFile: func(path string) ([]byte, error) {
		if content, ok := files[path]; ok {
			return []byte(content), nil
		}
		return nil, os.ErrNotExist
	}}
	file, _ := source.NewFile("main.orch", []byte(text))
	return w, file, offset
}

func TestCompletion(t *testing.T) {
	// A name after a minus must not be offered, and nothing at all where no name is listed.
	for code, want := range map[string]string{
		"‸":                                          "ticket text handled later read_note lib low shell let -what -double",
		"tic‸":                                       "ticket",
		"if true { let inner = 1 }\n‸":               "ticket -inner",
		"let after = ‸\nlet below = 2":               "ticket -after -below",
		"ticket.‸":                                   "title urgency tags -ticket -let",
		"ticket.‸\n        let n = 1":                "title",
		"ticket?.ti‸tle":                             "title",
		"ticket.title.‸":                             "trim split -join",
		"ticket.tags.map((tag) => tag.‸":             "trim",
		"for tag in ticket.tags { tag.‸":             "trim",
		"if ticket.‸":                                "title",
		"if text == \"\" {\n            ticket.‸":    "title",
		"later(ticket.‸":                             "title",
		"let x = [1, (\n        ticket.‸":            "title",
		"text.\n        ticket.‸":                    "title",
		"let both = parallel { a: 1, b: 2 }\nboth.‸": "a b",
		"try { 1 } catch e { e.‸ }":                  "message kind detail",
		`"é {ticket.‸}"`:                             "title",
		`"é {ticket.‸"`:                              "title",
		`"é {ticket.‸`:                               "title",
		"(1.5).‸":                                    "round -trim",
		"now().‸":                                    "format",
		"lib.‸":                                      "double Point LIMIT -hidden",
		"Urgency.‸":                                  "low high",
		"state.‸":                                    "handled",
		"http.‸":                                     "get post",
		"read_note(‸":                                "title limit ticket",
		"let t = Ticket { ‸ }":                       "title urgency -text",
		"let t = Ticket { title: text, ‸":            "urgency",
		"let n: ‸":                                   "int Ticket -text",
		"gen as ‸":                                   "Ticket",
		"gen text with { ‸ }":                        "temperature -tools",
		"gen text with { model: ‸ }":                 "cheap",
		"delegate text with { tools: [‸":             "later read_note",
		"budget(‸) { 1 }":                            "spend steps",
		"match ticket.urgency { ‸ }":                 "low high",
		"// a comment ‸":                             "",
		`"plain ‸ text"`:                             "",
		"let ‸":                                      "",
		"1‸":                                         "",
		"agent A { ‸ }":                              "model tool on",
		"agent A { on ‸":                             "message start",
		"agent A { use ‸":                            "notes",
		"agent A { use notes { ‸ } }":                "folder",
		"agent A {\n    policy {\n        ‸":         "max_spend allow_shell -provider",
		"agent A { model { provider: ‸ } }":          "openai mock",
		"agent A { memory { semantic { ‸ } } }":      "top_k -facts",
		"agent A {\n@‸\ntool t() {} }":               "description unsafe",
		"fn f(scan: file) { scan.‸":                  "name pages",
		"fn f(a: ‸":                                  "str",
		"fn f() {}\n‸":                               "agent type",
	} {
		w, file, offset := open(program(code))
		items, _, err := w.Complete(file, offset)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, item := range items {
			got = append(got, item.Name)
		}
		if want == "" && len(got) > 0 {
			t.Errorf("%q offers %v, want nothing", code, got)
		}
		for _, name := range strings.Fields(want) {
			name, unwanted := strings.CutPrefix(name, "-")
			if slices.Contains(got, name) == unwanted {
				t.Errorf("%q offers %v, want %s", code, got, want)
				break
			}
		}
	}
}

func TestANameIsDescribedAndFound(t *testing.T) {
	for _, c := range []struct{ code, signature, doc, declaredAs string }{
		{"tic‸ket", "ticket: Ticket", "", "ticket = gen"},
		{"ticket‸.", "ticket: Ticket", "", "ticket = gen"},
		{"later(te‸xt,", "text: str", "", "text: str) {"},
		{"ticket.ti‸tle", "title: str", "One line.", "title: str,"},
		{"ticket.tags.map((tag) => ta‸g)", "tag: str", "", "tag) =>"},
		{"let co‸unts = ticket.tags.map((tag) => tag.length)", "counts: list<int>", "", "counts ="},
		{"la‸ter(text)", "tool later(what: str)", "Files it.", "later(what"},
		{"later(wh‸at: text)", "what: str", "", "what: str)"},
		{"delegate text with { tools: [la‸ter] }", "tool later(what: str)", "Files it.", "later(what"},
		{"hand‸led += 1", "state handled: int = 0", "", "handled: int"},
		{"hi‸gh(text)", "Urgency.high(reason: str)", "", "high(reason"},
		{"let u: Urg‸ency = low", "enum Urgency { low, high(reason: str) }", "", "Urgency { low"},
		{"lib.dou‸ble(1)", "fn double(n: int) -> int", "Doubles a number.", "double(n: int)"},
		{"li‸b.double(1)", `use "lib.orch" as lib`, "", "// Doubles"},
		{"lib.Po‸int { x: 1, y: 2 }", "type Point { x: int, y: int }", "", "Point { x: int"},
		{"li‸b.Point { x: 1, y: 2 }", `use "lib.orch" as lib`, "", "// Doubles"},
		{"lib.Point { x: 1, ‸y: 2 }", "y: int", "", "y: int }"},
		{"read_‸note(text)", "tool read_note(title: str, limit: int?)", "Reads a note.", ""},
		{"lib.LIM‸IT", "let LIMIT = 3", "", "LIMIT = 3"},
		{"text.spl‸it()", "split(sep?: str) -> list<str>", ir.Methods[value.KindStr]["split"].Doc, ""},
		{"sle‸ep(1s)", "sleep(duration: duration) -> null", "", ""},
	} {
		w, file, offset := open(program(c.code))
		v, err := w.View(file.Path)
		if err != nil {
			t.Fatal(err)
		}
		item, _ := v.Describe(offset)
		if item == nil || item.Signature != c.signature || item.Doc != c.doc {
			t.Errorf("%q is described as %+v", c.code, item)
			continue
		}
		in, at := item.Definition()
		if (in == nil) != (c.declaredAs == "") || in != nil && !strings.HasPrefix(in.Text[at.Start:], c.declaredAs) {
			t.Errorf("%q is not found at %q", c.code, c.declaredAs)
		}
	}
}

// askAll asks each question at offset, and checks that every place in an answer lies in the text.
func askAll(t *testing.T, text string, offset int) {
	w, file, _ := open(text)
	offset = min(offset, len(file.Text))
	v, err := w.View(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	v.Describe(offset)
	if _, _, err := w.Complete(file, offset); err != nil {
		t.Fatal(err)
	}
	var check func([]*Item)
	check = func(items []*Item) {
		for _, item := range items {
			if item.At.Start != item.Extent.Start || item.At.End > item.Extent.End || item.Extent.End > len(file.Text) {
				t.Fatalf("%s is at %v in %v of:\n%s", item.Name, item.At, item.Extent, text)
			}
			check(item.Children)
		}
	}
	check(v.Outline)
}

func examples(t testing.TB) (texts []string) {
	paths, _ := filepath.Glob("../../../examples/*.orch") // the pattern is valid
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(data))
	}
	if len(texts) == 0 {
		t.Fatal("found no examples")
	}
	return texts
}

func TestTheExamplesAreReadAtEachKeystroke(t *testing.T) {
	for _, text := range examples(t) {
		for typed := strings.Index(text, "\nagent "); typed < len(text); typed++ {
			if isWordByte(text[typed]) && isWordByte(text[typed-1]) || text[typed] == ' ' && text[typed-1] == ' ' {
				continue
			}
			askAll(t, text[:typed], typed)
			_, below, _ := strings.Cut(text[typed:], "\n")
			askAll(t, text[:typed]+"\n"+below, typed)
		}
	}
}

func FuzzHalfTypedCode(f *testing.F) {
	for _, text := range append(examples(f), program("ticket.")) {
		f.Add(text, uint(len(text)/2))
	}
	f.Fuzz(func(t *testing.T, text string, offset uint) { askAll(t, text, int(offset%uint(len(text)+1))) })
}
