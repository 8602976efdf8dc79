package lower

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func (f *function) match(e *ast.Match) {
	defer f.release(f.free)
	f.expr(e.Subject)
	subject := f.stash(e)
	var done []int32
	for _, arm := range e.Arms {
		done = append(done, f.arm(arm, subject))
	}
	f.emit(e, ir.OpLoad, subject)
	f.emit(e, ir.OpNoMatch)
	f.land(done...)
}

// arm emits one arm, and returns its jump to the end of the match.
func (f *function) arm(arm *ast.Arm, subject int32) int32 {
	defer f.release(f.free)
	pattern := arm.Pattern
	f.emit(pattern, ir.OpLoad, subject)
	var mismatch []int32
	switch s := f.Symbols[pattern]; {
	case s == nil || s.Kind == checker.Constant:
		f.expr(pattern)
		f.emit(pattern, ir.OpEqual)
		mismatch = append(mismatch, f.emit(pattern, ir.OpJumpIfFalse))
	case s.Kind == checker.Variant:
		f.emit(pattern, ir.OpIsVariant, f.variant(s))
		mismatch = append(mismatch, f.emit(pattern, ir.OpJumpIfFalse))
	default:
		f.define(pattern)
	}
	for i, name := range arm.Bindings {
		f.emit(name, ir.OpLoad, subject)
		f.emit(name, ir.OpPayload, int32(i))
		f.define(name)
	}
	f.expr(arm.Body)
	done := f.emit(arm.Body, ir.OpJump)
	f.land(mismatch...)
	return done
}

func (f *function) ask(e *ast.Ask) {
	defer f.release(f.free)
	switch {
	case len(e.With) == 0:
		f.expr(e.Prompt)
		f.emit(e, ir.OpNull)
	case e.With[0].Name.Start < e.Prompt.Range().Start:
		f.mapOf(e, e.With)
		options := f.stash(e)
		f.expr(e.Prompt)
		f.emit(e, ir.OpLoad, options)
	default:
		f.expr(e.Prompt)
		f.mapOf(e, e.With)
	}
	if e.Kind == token.Gen {
		f.emit(e, ir.OpGen, f.genType(e))
		return
	}
	f.emit(e, ir.OpDelegate)
	for _, option := range e.With {
		f.program.CapsSpend = f.program.CapsSpend || option.Name.Name == "budget"
	}
}

// genType gives the index of the type that e is read as, or -1 for text.
func (f *function) genType(e ast.Expr) int32 {
	t, written := f.GenTypes[e]
	if !written {
		return -1
	}
	return push(&f.program.GenTypes, t)
}

func (f *function) wait(e *ast.Wait) {
	f.expr(e.Subject)
	if len(e.With) == 0 {
		f.emit(e, ir.OpNull)
	} else {
		f.mapOf(e, e.With)
	}
	if e.Word == ast.AskWord {
		f.emit(e, ir.OpAsk, f.genType(e))
		return
	}
	name := int32(-1)
	if text, plain := ast.Plain(e.Subject); plain {
		name = f.text(text)
	}
	f.emit(e, ir.OpReceive, f.genType(e), name)
}

func (f *function) parallel(e *ast.Parallel) {
	var labels []string
	for _, b := range e.Branches {
		labels = append(labels, b.Name.Name)
		f.closure(b.Name, b.Name.Name, ir.FuncThunk, nil, b.Value, false)
	}
	f.emit(e, ir.OpParallel, f.list(labels))
}

func (f *function) budget(e *ast.Budget) {
	f.inOrder(e.Limits, len(checker.BudgetKeys), func(key int, given bool) {
		if !given {
			f.emit(e, ir.OpNull)
		} else if checker.BudgetKeys[key] == "spend" {
			f.program.CapsSpend = true
		}
	})
	f.emit(e, ir.OpBudget)
	f.block(e.Body, true)
	f.emit(e, ir.OpLeave)
}

// retry walks 0..n. A GenError uses up an attempt, and is thrown again from the last.
func (f *function) retry(e *ast.Retry) {
	defer f.release(f.free)
	f.expr(e.Count)
	f.emit(e, ir.OpDup)
	limit, walk := f.stash(e), f.reserve(2)
	f.emit(e.Count, ir.OpRepeat, walk)
	f.emit(e, ir.OpNull)
	result := f.stash(e)

	next := f.emit(e, ir.OpNext, 0, walk)
	f.emitValue(e, value.Int(1))
	f.emit(e, ir.OpAdd)
	attempt := f.stash(e)
	failed := f.emit(e, ir.OpRetry)
	f.block(e.Body, true)
	f.emit(e, ir.OpLeave)
	f.emit(e, ir.OpStore, result)

	f.emit(e, ir.OpLoad, attempt)
	f.define(e.Until)
	for _, p := range e.Until.Params {
		f.emit(e, ir.OpLoad, result)
		f.define(p.Name)
	}
	f.expr(e.Until.Body)
	f.emit(e.Until, ir.OpJumpIfFalse, next)
	satisfied := f.emit(e, ir.OpJump)

	f.land(failed)
	failure := f.stash(e)
	f.emit(e, ir.OpLoad, attempt)
	f.emit(e, ir.OpLoad, limit)
	f.emit(e, ir.OpGreaterEqual)
	f.emit(e, ir.OpJumpIfFalse, next)
	f.emit(e, ir.OpLoad, failure)
	f.emit(e, ir.OpThrow)

	f.land(next, satisfied)
	f.emit(e, ir.OpLoad, result)
}
