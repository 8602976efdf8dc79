package machine

import (
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// step runs t until its top frame needs more than the common instructions.
func (m *Machine) step(t *task) error {
	if native := t.top().Native; native != nil {
		m.fuel -= routineFuel
		return native.routine.resume(m, t)
	}
	for {
		in, stopped := m.sprint(t)
		if !stopped {
			return nil
		}
		tasks := m.LastTask
		if err := m.execute(t, in); err != nil {
			return err
		}
		if m.fuel <= 0 || m.Allocated >= measureEvery || m.LastTask != tasks || m.Ending != nil || !m.current(t) || t.top().Native != nil {
			return nil
		}
	}
}

// sprint runs the instructions that cannot fail or wait, with the frame in
// local variables. It stops at any other, and gives it to execute, which also
// has the general case of each instruction that is only partly handled here.
func (m *Machine) sprint(t *task) (in ir.Instr, stopped bool) {
	funcs, consts, fuel := m.program.Funcs, m.program.Consts, m.fuel
	f := t.top()
	code, pc, base, stack := funcs[f.Func].Code.Instrs, f.PC, f.Base, t.stack
loop:
	for ; fuel > 0; fuel-- {
		in = code[pc]
		pc++
		top := len(stack) - 1
		switch in.Op {
		case ir.OpConst:
			stack = append(stack, consts[in.A])
		case ir.OpNull:
			stack = append(stack, value.Null)
		case ir.OpPop:
			stack = stack[:top]
		case ir.OpDup:
			stack = append(stack, stack[top])
		case ir.OpLoad:
			v := stack[base+int(in.A)]
			stack = append(stack, v)
			if in.B == 0 {
				v.Share()
			}
		case ir.OpStore:
			stack[base+int(in.A)], stack = stack[top], stack[:top]
		case ir.OpJump:
			pc = int(in.A)
		case ir.OpJumpIfFalse:
			if !stack[top].Truthy() {
				pc = int(in.A)
			}
			stack = stack[:top]
		case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpMod, ir.OpEqual, ir.OpNotEqual, ir.OpLess, ir.OpLessEqual, ir.OpGreater, ir.OpGreaterEqual:
			a, b := &stack[top-1], &stack[top]
			if a.Kind() != value.KindInt || b.Kind() != value.KindInt || !smallInts(in.Op, a, a.Int(), b.Int()) {
				stopped = true
				break loop
			}
			stack = stack[:top]
		case ir.OpUpdate:
			place := &m.program.Places[in.A]
			if place.Root != ir.RootSlot || place.Keys != 0 || place.Operator != "+" {
				stopped = true
				break loop
			}
			a, b := &stack[base+int(place.Index)], &stack[top]
			if a.Kind() != value.KindInt || b.Kind() != value.KindInt || !smallInts(ir.OpAdd, a, a.Int(), b.Int()) {
				stopped = true
				break loop
			}
			stack = stack[:top]
		case ir.OpList: // xs + [x] needs no list for x
			if in.A != 1 || code[pc].Op != ir.OpAdd || stack[top-1].Kind() != value.KindList || !value.Fits(stack[top-1], stack[top]) {
				stopped = true
				break loop
			}
			longer, copied := value.Append(stack[top-1], stack[top])
			stack[top-1], stack, pc = longer, stack[:top], pc+1
			fuel, m.Allocated = fuel-int64(copied*value.ItemSize/bytesPerFuel), m.Allocated+copied*value.ItemSize
		case ir.OpPass:
			passes, since := &stack[base+int(in.A)], &stack[base+int(in.A)+1]
			if passes.IsNull() || since.Int() != m.Effects {
				*passes, *since = value.Int(0), value.Int(m.Effects)
			}
			*passes = value.Int(passes.Int() + 1)
			if passes.Int() > maxPasses {
				stopped = true
				break loop
			}
		case ir.OpNext:
			if item, ok := advance(stack[base+int(in.B)], &stack[base+int(in.B)+1]); ok {
				stack = append(stack, item)
			} else {
				pc = int(in.A)
			}
		case ir.OpCall:
			callee := &funcs[in.A]
			base = len(stack) - len(callee.Params)
			if callee.Kind != ir.FuncFn || callee.TimeoutMS != 0 || f.Depth >= maxCallDepth || (base+callee.Slots)*value.ItemSize > maxMemory {
				stopped = true
				break loop
			}
			for range callee.Slots - len(callee.Params) {
				stack = append(stack, value.Null)
			}
			m.Activations++
			f.PC = pc
			t.Frames = append(t.Frames, frame{Func: int(in.A), Base: base, Depth: f.Depth + 1, Activation: int(m.Activations)})
			f, code, pc = t.top(), callee.Code.Instrs, 0
		case ir.OpReturn:
			last := len(t.Frames) - 1
			if last == 0 || t.Frames[last-1].Native != nil || (len(t.Blocks) > 0 && t.Blocks[len(t.Blocks)-1].Frame == last) {
				stopped = true
				break loop
			}
			stack[base], stack = stack[top], stack[:base+1]
			t.Frames = t.Frames[:last]
			f = t.top()
			code, pc, base = funcs[f.Func].Code.Instrs, f.PC, f.Base
		default:
			stopped = true
			break loop
		}
	}
	f.PC, t.stack, m.fuel = pc, stack, fuel-1
	return in, stopped
}

// smallInts applies op where it surely cannot overflow or divide by zero.
func smallInts(op ir.Op, result *value.Value, a, b int64) bool {
	switch op {
	case ir.OpAdd:
		if (a+b > a) != (b > 0) {
			return false
		}
		*result = value.Int(a + b)
	case ir.OpSub:
		if (a-b < a) != (b > 0) {
			return false
		}
		*result = value.Int(a - b)
	case ir.OpMul:
		if a != int64(int32(a)) || b != int64(int32(b)) {
			return false
		}
		*result = value.Int(a * b)
	case ir.OpMod:
		if a < 0 || b <= 0 {
			return false
		}
		*result = value.Int(a % b)
	case ir.OpEqual:
		*result = value.Bool(a == b)
	case ir.OpNotEqual:
		*result = value.Bool(a != b)
	case ir.OpLess:
		*result = value.Bool(a < b)
	case ir.OpLessEqual:
		*result = value.Bool(a <= b)
	case ir.OpGreater:
		*result = value.Bool(a > b)
	default:
		*result = value.Bool(a >= b)
	}
	return true
}

// advance gives the item of a walk at the cursor, which counts bytes in a string and items otherwise.
func advance(walked value.Value, cursor *value.Value) (item value.Value, ok bool) {
	at, width := int(cursor.Int()), 1
	switch kind := walked.Kind(); {
	case kind == value.KindStr && at < walked.Size():
		rest := walked.Str()[at:]
		_, width = utf8.DecodeRuneInString(rest)
		item = value.Str(rest[:width])
	case kind == value.KindStr || at >= walked.Len():
		return value.Null, false
	case kind == value.KindRange:
		lo, _ := walked.Bounds()
		item = value.Int(lo + int64(at))
	case kind == value.KindList:
		item = walked.Items()[at]
	default:
		item = value.Str(walked.Keys()[at])
	}
	*cursor = value.Int(int64(at + width))
	return item, true
}
