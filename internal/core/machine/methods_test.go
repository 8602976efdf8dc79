package machine

import (
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

func TestEveryMethodHasItsSignatureAndItsCode(t *testing.T) {
	for kind, signatures := range ir.Methods {
		for name, signature := range signatures {
			if signature.Doc == "" {
				t.Errorf("%s.%s has no description", kind, name)
			}
			if _, ok := walks[name]; signature.CallsBack() && !ok {
				t.Errorf("%s.%s takes a function, but is not among the walks", kind, name)
			}
			if needsFunction := signature.CallsBack() && signature.Required > 0; !needsFunction && methods[kind][name] == nil {
				t.Errorf("%s.%s has no code", kind, name)
			}
		}
	}
	for kind, table := range methods {
		for name := range table {
			if _, ok := ir.Methods[kind][name]; !ok {
				t.Errorf("%s.%s is not in ir.Methods", kind, name)
			}
		}
	}
	for name := range walks {
		if !ir.Methods[value.KindList][name].CallsBack() {
			t.Errorf("the walk %s is not in ir.Methods, with f as its first parameter", name)
		}
	}
}

// An old run may have called a method that did not exist, and caught the error.
func TestOnlyTheFirstMethodsHaveNoRule(t *testing.T) {
	for kind, want := range map[value.Kind]int{value.KindStr: 21, value.KindList: 17, value.KindMap: 6} {
		unruled := 0
		for _, signature := range ir.Methods[kind] {
			if signature.Rule == rules.Always {
				unruled++
			}
		}
		if unruled != want {
			t.Errorf("%s has %d methods without a rule, and release 1 had %d", kind, unruled, want)
		}
	}
}
