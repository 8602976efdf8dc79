package lower

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

// tryFinally emits the finally once. The machine sends each other way out of the try through it.
func (f *function) tryFinally(s *ast.Try, keep bool) {
	finally := f.emit(s, ir.OpFinally)
	if s.Catch == nil {
		f.block(s.Body, true)
	} else {
		f.try(s, true)
	}
	f.emit(s, ir.OpLeave)
	f.emit(s, ir.OpNull)
	f.land(finally)
	f.block(s.Finally, false)
	f.emit(s.Finally, ir.OpResume)
	if !keep {
		f.emit(s, ir.OpPop)
	}
}
