package typejson_test

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
)

const source = `
enum Mood { calm, cross(why: str) }
type Note { text: str, stars: int = 3, mood: Mood? }
type Tree { kids: list<Tree> }
fn all(note: Note, mood: Mood, tree: Tree, fee: money, wait: duration, n: int, s: str?, xs: list<int>, j: json) { }`

func compile(t testing.TB) (*ir.Program, *ir.Func, map[string]ir.Type) {
	p, problems := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
	if compiler.HasErrors(problems) {
		t.Fatal(problems)
	}
	types := map[string]ir.Type{}
	for _, param := range p.Funcs[0].Params {
		types[param.Name] = param.Type
	}
	return p, &p.Funcs[0], types
}

func TestFromReply(t *testing.T) {
	p, _, types := compile(t)
	const note = `{"mood":null,"stars":3,"text":"hi"}`
	for _, c := range []struct{ typ, reply, want string }{
		{"note", `Sure {name}! Here [1] it is: {"text": "hi", "stars": null}. Done.`, note},
		{"note", "<think>maybe {\"text\": \"no\"}</think>\n```json\n{\"text\": \"hi\"}\n```", note},
		{"note", "so {\"text\": \"no\"}\n</think>\n{\"text\": \"hi\"}", note},
		{"note", `{"text": "<think>a</think> b"}`, `{"mood":null,"stars":3,"text":"<think>a</think> b"}`},
		{"note", `{"outer": {"text": "a part"}, "text": "cut`, "error: not valid JSON"},
		{"note", `{"outer": oops, "inner": {"text": "a part"}}`, "error: not valid JSON"},
		{"note", `{"text": "hi", "mood": "glad"}`, "error: mood: expected Mood (one of calm, cross)"},
		{"mood", `Mood.calm`, "calm"}, {"mood", `"CALM"`, "calm"}, {"mood", `cross`, `error: cross: the field "why" is missing`},
		{"mood", `{"cross": {"why": "late"}}`, "cross(late)"}, {"mood", `{"cross": ["late"]}`, "cross(late)"},
		{"fee", `"$1,200"`, "$1200"}, {"fee", `12.50`, "$12.50"}, {"fee", `1,5`, "error: expected money"},
		{"wait", `1.5`, "1500ms"}, {"n", "```\n7\n```", "7"}, {"n", `1e30`, "error: expected int"}, {"n", `NaN`, "error: expected int"},
		{"xs", `By source [1], they are: [4, 5, 6]`, "[4,5,6]"}, {"xs", "- [ ] count\n[4, 5]", "[4,5]"}, {"xs", "It is [4].", "[4]"},
		{"note", `{"text": "hi"} Otherwise I would say {"text": "something longer"}`, note}, {"s", "Use <think> and </think> tags.", "Use <think> and </think> tags."},
		{"note", "Sure!\n<think>maybe {\"text\": \"no, not this\"}</think> {\"text\": \"hi\"}", note},
		{"s", `null`, "null"}, {"s", `{"a": 1}`, `{"a": 1}`}, {"xs", `["1", 2.0]`, "[1,2]"}, {"j", `just words`, "error: not valid JSON"},
	} {
		v, err := typejson.FromReply(p, types[c.typ], c.reply)
		if got := v.String(); err == nil && got != c.want || err != nil && !strings.HasPrefix("error: "+err.Error(), c.want) {
			t.Errorf("%s from %q: got %s, %v; want %s", c.typ, c.reply, got, err, c.want)
		}
	}
}

func TestTypedArgumentsPassTheSchema(t *testing.T) {
	p, f, types := compile(t)
	var fields []string
	for name, text := range map[string]string{
		"note": `{"text": "a", "mood": {"cross": "b"}}`, "mood": "calm", "tree": `{"kids": [{"kids": []}]}`, "fee": "2.50", "wait": "90", "n": "007", "xs": "[]", "j": "word",
	} {
		wire, err := typejson.ParseArgument(p, types[name], text)
		if err != nil {
			t.Fatal(name, err)
		}
		fields = append(fields, `"`+name+`":`+string(wire))
	}
	object := "{" + strings.Join(fields, ",") + "}"
	args, err := typejson.Arguments(p, f, []byte(object), rules.Newest)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, arg := range args {
		got = append(got, arg.String())
	}
	if want := `{"mood":{"cross":["b"]},"stars":3,"text":"a"} calm {"kids":[{"kids":[]}]} $2.50 90s 7 null [] word`; strings.Join(got, " ") != want {
		t.Errorf("got %s", strings.Join(got, " "))
	}
	if _, err := typejson.Arguments(p, f, []byte(strings.Replace(object, `{"kids":[]}`, `{"kids":[1]}`, 1)), rules.Newest); err == nil || !strings.Contains(err.Error(), "tree/kids/0/kids/0") {
		t.Errorf("a fault deep in a recursive type gave %v", err)
	}
}

func TestASchemaReadsNoOtherDocument(t *testing.T) {
	if _, err := typejson.NewValidator([]byte(`{"$ref": "file:///schema.json"}`)); err == nil {
		t.Error("it was accepted")
	}
}

func FuzzFromReply(f *testing.F) {
	p, fn, _ := compile(f)
	f.Add("<think>{</think> ```json\n{\"text\": \"a\", \"kids\": []}``` [1]")
	f.Fuzz(func(t *testing.T, reply string) {
		for _, param := range fn.Params {
			if v, err := typejson.FromReply(p, param.Type, reply); err == nil && !typejson.Fits(p, param.Type, v) {
				t.Errorf("%q was read as %s, which is no %s", reply, v, p.TypeName(param.Type))
			}
		}
	})
}

func TestComplaintsAreInOurOwnWords(t *testing.T) {
	for _, c := range []struct{ schema, given, want string }{
		{`{"type": "integer"}`, `"4"`, "v: expected integer, but got string"},
		{`{"enum": ["5%", "10%"]}`, `"7%"`, `v: value must be one of "5%", "10%"`},
		{`{"$ref": "#/$defs/a~1b%20c"}`, `{"x y": 1}`, "v: missing properties: 'name'; v: unknown 'x y'"},
		{`{"items": {"maxLength": 1}}`, `["a", "éé"]`, "v/1: length must be <= 1, but got 2"},
		{`{"uniqueItems": true}`, `[1, 1]`, "v: does not meet the schema at properties/v/uniqueItems"},
	} {
		validator, err := typejson.NewValidator([]byte(`{"$id": "https://example.test/tool", "properties": {"v": ` + c.schema + `},
			"$defs": {"a/b c": {"required": ["name"], "additionalProperties": false}}}`))
		if err != nil {
			t.Fatal(err)
		}
		if err := validator.Validate([]byte(`{"v": `+c.given+`}`), rules.Newest); err == nil || err.Error() != c.want {
			t.Errorf("%s refused %s with %v, want %s", c.schema, c.given, err, c.want)
		}
	}
}
