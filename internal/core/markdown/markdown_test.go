package markdown

import (
	"html"
	"math/rand/v2"
	"strings"
	"testing"

	gomarkdown "github.com/gomarkdown/markdown"
	render "github.com/gomarkdown/markdown/html"
	"github.com/gomarkdown/markdown/parser"
)

// shown gives the text that Temporal's UI makes of a paragraph, with its own library and settings. Any other markup stays in.
func shown(paragraph string) string {
	paragraph = strings.NewReplacer("{namespace}", "default", "{workflowId}", "w", "{runId}", "r").Replace(paragraph)
	page := gomarkdown.ToHTML([]byte(paragraph), parser.NewWithExtensions(parser.CommonExtensions|parser.AutoHeadingIDs),
		render.NewRenderer(render.RendererOptions{Flags: render.CommonFlags | render.HrefTargetBlank}))
	text := strings.TrimSuffix(strings.TrimPrefix(string(page), "<p>"), "</p>\n")
	text = strings.NewReplacer("<code>", "", "</code>", "", "<", "MARKUP<", "  ", " ", hardSpace, " ").Replace(text)
	return html.UnescapeString(text)
}

func TestAnyTextIsShownAsItIs(t *testing.T) {
	pieces := []string{
		"`", "```", "~~~", " ", "    ", "\n", "\n", "a", "é", "*", "_", "--", "...", "$", `\`, `"`, "'", "1/2", "(c)", "|", "|---|", ": ", "# ", "> ", "1. ",
		"===", "[a](/b)", "![a](/b)", "[a]: /b", "<b>", "<!--", "&amp;", "&#35;", "http://127.0.0.1/", "{", "{runId}", "{namespace}", "{workflowId}", "{#id}",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range 1 + random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		lines := strings.Split(text, "\n")
		for i := range lines {
			if lines[i] == "" {
				lines[i] = " "
			}
		}
		if got := shown(Lines(text)); got != strings.Join(lines, "\n") {
			t.Fatalf("the lines %q are shown as %q", text, got)
		}
		if got := shown(Inline(text)); got != strings.ReplaceAll(text, "\n", `\n`) {
			t.Fatalf("the label %q is shown as %q", text, got)
		}
	}
}

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	if got, want := Spelled("a\tb\r\x00\x7f\u202e\u2028é\xff"), `a\tb\r\x00\x7f\u202e\u2028é`+"\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
