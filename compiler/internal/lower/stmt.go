package lower

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

type loop struct {
	mark, start int32
	breaks      []int32
}

// block leaves the block's value on the stack if keep is set.
func (f *function) block(b *ast.Block, keep bool) {
	defer f.release(f.free)
	for i, s := range b.Stmts {
		f.stmt(s, keep && i == len(b.Stmts)-1)
	}
	if keep && len(b.Stmts) == 0 {
		f.emit(b, ir.OpNull)
	}
}

func (f *function) stmt(s ast.Stmt, keep bool) {
	switch s := s.(type) {
	case *ast.Block:
		f.block(s, keep)
		return
	case *ast.If:
		f.ifChain(s, keep)
		return
	case *ast.Try:
		if s.Finally != nil {
			f.tryFinally(s, keep)
		} else {
			f.try(s, keep)
		}
		return
	case *ast.Let:
		f.expr(s.Value)
		f.define(s.Name)
	case *ast.Assign:
		f.assign(s)
	case *ast.Loop:
		f.loopStmt(s)
	case *ast.Command:
		f.command(s)
	case *ast.Remember:
		f.exprOrNull(s, s.Key)
		f.expr(s.Value)
		f.emit(s, ir.OpBuiltin, int32(ir.BuiltinRemember), 2)
		f.emit(s, ir.OpPop)
	default:
		f.expr(s)
		if !keep {
			f.emit(s, ir.OpPop)
		}
		return
	}
	if keep {
		f.emit(s, ir.OpNull)
	}
}

func (f *function) exprOrNull(at ast.Node, e ast.Expr) {
	if e == nil {
		f.emit(at, ir.OpNull)
	} else {
		f.expr(e)
	}
}

func (f *function) assign(s *ast.Assign) {
	path := ast.Path(s.Place)
	if _, ok := path[0].(*ast.Self); ok {
		path = path[1:]
	}
	root := f.Symbols[path[0]]
	place, store := ir.Place{Root: ir.RootSlot, Index: f.slots[root], Keys: len(path) - 1}, ir.OpStore
	switch {
	case root.Kind == checker.State:
		place.Root, place.Index, store = ir.RootState, f.states[root], ir.OpStoreState
	case root.Captured:
		place.Root, store = ir.RootCell, ir.OpStoreCell
	}
	if s.Op != token.Assign {
		place.Operator = s.Op.String()
	}
	for _, step := range path[1:] {
		switch step := step.(type) {
		case *ast.Index:
			f.expr(step.Key)
		case *ast.Member:
			f.emitValue(step.Name, value.Str(step.Name.Name))
		}
	}
	f.expr(s.Value)
	if place.Keys == 0 && place.Operator == "" {
		f.emit(s, store, place.Index)
	} else {
		f.emit(s, ir.OpUpdate, push(&f.program.Places, place))
	}
}

func (f *function) ifChain(s *ast.If, keep bool) {
	var done []int32
	for i, b := range s.Branches {
		f.expr(b.Cond)
		skip := f.emit(b.Cond, ir.OpJumpIfFalse)
		f.block(b.Body, keep)
		if keep || s.Else != nil || i < len(s.Branches)-1 {
			done = append(done, f.emit(b.Body, ir.OpJump))
		}
		f.land(skip)
	}
	if s.Else != nil {
		f.block(s.Else, keep)
	} else if keep {
		f.emit(s, ir.OpNull)
	}
	f.land(done...)
}

func (f *function) try(s *ast.Try, keep bool) {
	defer f.release(f.free)
	catch := f.emit(s, ir.OpTry)
	f.block(s.Body, keep)
	f.emit(s, ir.OpLeave)
	done := f.emit(s, ir.OpJump)
	f.land(catch)
	f.define(s.Var)
	f.block(s.Catch, keep)
	f.land(done)
}

func (f *function) loopStmt(s *ast.Loop) {
	defer f.release(f.free)
	walk, l := f.reserve(2), &loop{}
	switch s.Kind {
	case token.While:
		f.emit(s, ir.OpNull)
		f.emit(s, ir.OpStore, walk)
	case token.For:
		f.expr(s.Head)
		f.emit(s.Head, ir.OpIterate, walk)
	default:
		f.expr(s.Head)
		f.emit(s.Head, ir.OpRepeat, walk)
	}
	if f.Jumps[s] {
		l.mark = f.reserve(1)
		f.emit(s, ir.OpMark, l.mark)
	}
	l.start = f.here()
	var exit int32
	if s.Kind == token.While {
		f.expr(s.Head)
		exit = f.emit(s.Head, ir.OpJumpIfFalse)
		f.emit(s, ir.OpPass, walk)
	} else {
		exit = f.emit(s, ir.OpNext, 0, walk)
		if s.Var != nil {
			f.define(s.Var)
		} else {
			f.emit(s, ir.OpPop)
		}
	}
	outer := f.loop
	f.loop = l
	f.block(s.Body, false)
	f.loop = outer
	f.emit(s, ir.OpJump, l.start)
	f.land(append(l.breaks, exit)...)
}

var commandOps = map[token.Kind]ir.Op{token.Throw: ir.OpThrow, token.Reply: ir.OpReply, token.Emit: ir.OpEmit, token.Halt: ir.OpHalt}

func (f *function) command(s *ast.Command) {
	if s.Kind == token.Break || s.Kind == token.Continue {
		f.emit(s, ir.OpUnwind, f.loop.mark)
		jump := f.emit(s, ir.OpJump, f.loop.start)
		if s.Kind == token.Break {
			f.loop.breaks = append(f.loop.breaks, jump)
		}
		return
	}
	f.exprOrNull(s, s.Value)
	switch {
	case s.Kind == token.Forget:
		f.emit(s, ir.OpBuiltin, int32(ir.BuiltinForget), 1)
		f.emit(s, ir.OpPop)
	case s.Kind != token.Return:
		f.emit(s, commandOps[s.Kind])
	case f.Kind == ir.FuncLambda || f.Kind == ir.FuncThunk:
		f.emit(s, ir.OpEscapeTo)
	default:
		f.emit(s, ir.OpReturn)
	}
}
