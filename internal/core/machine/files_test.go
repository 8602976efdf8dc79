package machine_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

var photo = effect.File{Name: "a.png", Type: "image/png", Size: 9, Hash: "abc", Width: 1024, Height: 1024}

// startSighted starts a run whose model bills a picture as gpt-4o-mini does.
func startSighted(t *testing.T, source string) *session {
	info := effect.ModelInfo{Price: &microDollar, Sight: effect.Sight{Base: 2833, PerTile: 5667}}
	s, err := startPinned(t, compile(t, source), effect.Pinned{Models: [][]effect.ModelInfo{{info}}}, machine.Start{Input: json.RawMessage(`"hello"`)})
	must(t, err)
	return s
}

func TestAFileIsReservedForByItsPixels(t *testing.T) {
	const body = `let f: file = load_file("a.png")
		try { return budget(spend: CAP) { gen "Read {f.name}" with { files: [f] } } } catch e { return e.kind }`
	for limit, want := range map[string]string{"$0.025": "policy", "$0.03": "read"} { // The picture has 25,501 tokens.
		s := startSighted(t, probe("use files", strings.Replace(body, "CAP", limit, 1)))
		s.expect(script(gives(photo.Value().String()), says("read")), want)
	}
}

func TestAModelIsShownTheFilesOfItsGoalAndItsTools(t *testing.T) {
	other := photo
	other.Hash = "def"
	s := startSighted(t, probe("use files\nmemory { facts: false, conversation: false }\n"+`tool pages() { return {pages: [load_file("b.png")]} }`,
		`return delegate "Compare" with { files: [load_file("a.png")] }`))
	s.expect(script(gives(photo.Value().String()), calls("pages", "{}"), gives(other.Value().String()), says("alike")), "alike")
	last := s.named("delegate")[1].Model
	if got := effect.FilesOf(last.Messages); !slices.Equal(got, []effect.File{photo, other}) {
		t.Errorf("the files are %v", got)
	}
	if last.Showing.Prompt < 25_501 {
		t.Errorf("the new picture is not in the bound of %d tokens", last.Showing.Prompt)
	}
}

func TestAnMCPImageIsGivenOnlyToThoseWhoAsk(t *testing.T) {
	const members = "use mcp(\"camera\") as camera\npolicy { allow_mcp: true }\nmemory { facts: false, conversation: false }"
	tools := gives(`[{"name": "camera_snap", "args_schema": {"type": "object", "additionalProperties": false}}]`)
	snap := effect.Result{Value: json.RawMessage(`"[image image/png, 9 bytes, not shown]"`), Files: []effect.File{photo}}
	startSighted(t, probe(members, `return camera.snap()`)).expect(script(tools, snap), "[image image/png, 9 bytes, not shown]")
	startSighted(t, probe(members, `return camera.snap(with_files: true).files[0].name`)).expect(script(tools, snap), "a.png")

	s := startSighted(t, probe(members, `return delegate "Look"`))
	s.expect(script(tools, calls("camera_snap", "{}"), snap, says("seen")), "seen")
	if got := effect.FilesOf(s.named("delegate")[1].Model.Messages); !slices.Equal(got, []effect.File{photo}) {
		t.Errorf("the files are %v", got)
	}
}

func TestOnlyFilesAreFiles(t *testing.T) {
	for _, item := range []string{`"a.png"`, `{name: "a", type: "image/png", size: 1, hash: "h", width: -5}`} {
		s := start(t, probe("", `try { gen "Read" with { files: [`+item+`] } } catch e { return e.kind }`))
		s.expect(script(), "argument")
	}
}

func TestAProgramKeepsItsOwnTypeCalledFile(t *testing.T) {
	s := start(t, probe("type file { path: str }", `let file = gen as file "Name one"
		return file.path`))
	s.expect(script(says(`{"path": "a"}`)), "a")
}

func TestAFieldsDescriptionIsInTheSchema(t *testing.T) {
	s := start(t, probe(`type Bill {
		@description("With tax")
		total: money
		@description("As printed") number: str?
	}`, `return (gen as Bill "Read").total`))
	schema := string(s.run()[0].Model.Schema)
	for _, want := range []string{`"description":"With tax (An amount of money, such as $12.50)"`, `{"type":"null"}],"description":"As printed"`} {
		if !strings.Contains(schema, want) {
			t.Errorf("%s lacks %s", schema, want)
		}
	}
}
