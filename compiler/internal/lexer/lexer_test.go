package lexer

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

func FuzzScan(f *testing.F) {
	f.Add("#!orchard 3\nlet a = $1.50 + 2e-3 /* /* */ */ 5ms `raw` \"x{\"{y}\"}\\u{41}\" \"\"\"\n  a {b}\n\"\"\" “q” // c")
	f.Fuzz(func(t *testing.T, text string) {
		file, ok := source.NewFile("f", []byte(text))
		if !ok {
			return
		}
		end := 0
		for _, tok := range Scan(file) {
			if tok.Start < end || tok.Text != file.Text[tok.Start:tok.End] {
				t.Fatalf("%+v is out of place", tok)
			}
			if file.Errors() == 0 && (tok.Kind == token.Illegal || strings.TrimSpace(file.Text[end:tok.Start]) != "") {
				t.Fatalf("text was dropped without an error at %+v", tok)
			}
			end = tok.End
		}
		if end != len(file.Text) {
			t.Fatalf("stopped at %d of %d", end, len(file.Text))
		}
	})
}
