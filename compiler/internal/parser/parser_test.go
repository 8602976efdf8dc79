package parser

import (
	"testing"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/testkit/conformance"
)

func FuzzParse(f *testing.F) {
	for _, c := range conformance.Cases(f, "check") {
		f.Add(string(c.Files[0].Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if file, ok := source.NewFile("f", []byte(text)); ok && Parse(file) == nil && file.Errors() == 0 {
			t.Fatal("no tree and no error")
		}
	})
}
