package lower

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// function is a procedure, lambda or task being emitted.
type function struct {
	*lowering
	ir.Func
	proc  *checker.Proc // the enclosing one
	slots map[*checker.Symbol]int32
	free  int32 // the first slot not in use
	loop  *loop
}

// emit appends an instruction and returns its index.
func (f *function) emit(at ast.Node, op ir.Op, operands ...int32) int32 {
	var ab [2]int32
	copy(ab[:], operands)
	line, col := f.proc.Module.Source.Position(at.Range().Start)
	f.Code.Positions = append(f.Code.Positions, ir.Pos{Line: int32(line), Col: int32(col)})
	return push(&f.Code.Instrs, ir.Instr{Op: op, A: ab[0], B: ab[1]})
}

func (f *function) here() int32 { return count(f.Code.Instrs) }

// land points jumps at the next instruction.
func (f *function) land(jumps ...int32) {
	for _, jump := range jumps {
		f.Code.Instrs[jump].A = f.here()
	}
}

func (f *function) emitValue(at ast.Node, v value.Value) {
	if v.IsNull() {
		f.emit(at, ir.OpNull)
	} else {
		f.emit(at, ir.OpConst, f.constant(v))
	}
}

// reserve returns the first of n fresh slots.
func (f *function) reserve(n int32) int32 {
	f.free += n
	f.Slots = max(f.Slots, int(f.free))
	return f.free - n
}

// release frees the slots from first on, as `defer f.release(f.free)`.
func (f *function) release(first int32) { f.free = first }

// stash pops a value into a fresh slot.
func (f *function) stash(at ast.Node) int32 {
	slot := f.reserve(1)
	f.emit(at, ir.OpStore, slot)
	return slot
}

// define pops a value into the variable that node declares.
func (f *function) define(node ast.Node) {
	s, op := f.Symbols[node], ir.OpStore
	if s.Captured {
		op = ir.OpNewCell
	}
	f.slots[s] = f.reserve(1)
	f.emit(node, op, f.slots[s])
}

func (f *function) parameters(params []*ast.Param, captures []checker.Capture) {
	for _, p := range params {
		s, slot := f.Symbols[p.Name], f.reserve(1)
		f.slots[s] = slot
		if s.Captured {
			f.emit(p.Name, ir.OpLoad, slot)
			f.emit(p.Name, ir.OpNewCell, slot)
		}
	}
	for _, c := range captures {
		f.slots[c.Symbol] = f.reserve(1)
	}
}

// inner emits a function inside f with the code that build gives it, and pushes it as a value.
func (f *function) inner(at ast.Node, name string, kind ir.FuncKind, build func(*function)) {
	g := &function{lowering: f.lowering, proc: f.proc, slots: map[*checker.Symbol]int32{}, Func: ir.Func{
		Name: name, Kind: kind, Agent: f.Agent, File: f.File,
		Line: f.proc.Module.Source.Line(at.Range().Start), Result: ir.Type{Kind: ir.TypeAny},
	}}
	build(g)
	g.emit(at, ir.OpReturn)
	f.emit(at, ir.OpClosure, push(&f.program.Funcs, g.Func))
}

// closure pushes a lambda or a task. With snapshot, the variables that it only
// reads are copied now, so that a spawn in a loop sees the values of its own pass.
func (f *function) closure(node ast.Node, name string, kind ir.FuncKind, params []*ast.Param, body ast.Expr, snapshot bool) {
	defer f.release(f.free)
	captures := f.lowering.Captures[node]
	var cells []int32
	for _, c := range captures {
		slot := f.slots[c.Symbol]
		if snapshot && !c.Shared {
			f.emit(node, ir.OpLoadCell, slot)
			slot = f.reserve(1)
			f.emit(node, ir.OpNewCell, slot)
		}
		cells = append(cells, slot)
	}
	f.inner(node, name, kind, func(g *function) {
		g.Captures = cells
		for _, p := range params {
			g.Params = append(g.Params, ir.Field{Name: p.Name.Name, Type: ir.Type{Kind: ir.TypeAny}})
		}
		g.parameters(params, captures)
		g.expr(body)
	})
}
