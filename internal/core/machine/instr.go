package machine

import (
	"errors"
	"math"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// execute runs one instruction that sprint has passed on.
func (m *Machine) execute(t *task, in ir.Instr) error {
	f, p, a := t.top(), m.program, int(in.A)
	switch in.Op {
	case ir.OpNewCell:
		v := t.pop()
		v.Hold()
		t.locals()[a] = value.Box(&value.Cell{Value: v})
		m.charge(value.ItemSize)
	case ir.OpLoadCell:
		t.load(t.locals()[a].Cell().Value, in)
	case ir.OpStoreCell:
		v := t.pop()
		target{&t.locals()[a].Cell().Value, true}.store(v)
	case ir.OpLoadState:
		t.load(m.Variables[a], in)
	case ir.OpStoreState:
		m.Variables[a], m.Changed[a] = t.pop(), true
	case ir.OpUpdate:
		return m.update(t, p.Places[a])

	case ir.OpAnd, ir.OpOr, ir.OpCoalesce:
		v := t.pop()
		if (in.Op == ir.OpCoalesce && !v.IsNull()) || (in.Op != ir.OpCoalesce && v.Truthy() == (in.Op == ir.OpOr)) {
			t.push(v)
			f.PC = a
		}
	case ir.OpJumpIfNull:
		if t.stack[len(t.stack)-1].IsNull() {
			f.PC = a
		}
	case ir.OpMark:
		t.locals()[a] = value.Int(int64(len(t.stack))<<32 | int64(len(t.Blocks)))
	case ir.OpUnwind:
		mark := t.locals()[a].Int()
		if m.finallyBeforeJump(t, int(mark&math.MaxUint32)) {
			return nil
		}
		for len(t.Blocks) > int(mark&math.MaxUint32) {
			m.leaveBlock(t)
		}
		t.stack = t.stack[:mark>>32]
	case ir.OpPass:
		return errPasses
	case ir.OpIterate, ir.OpRepeat:
		if in.Op == ir.OpRepeat {
			m.readCount(t)
		}
		walked, err := walkable(t.pop(), in.Op)
		t.locals()[a], t.locals()[a+1] = walked, value.Int(0)
		if walked.HadGaps() {
			m.fuel -= int64(2 * walked.Len())
		}
		return err

	case ir.OpClosure:
		c := &value.Closure{Func: a, Home: f.Activation}
		for _, slot := range p.Funcs[a].Captures {
			c.Cells = append(c.Cells, t.locals()[slot].Cell())
		}
		t.push(value.Func(c))
		m.charge(2 * value.ItemSize)
	case ir.OpCall:
		return m.call(t, &value.Closure{Func: a})
	case ir.OpCallValue:
		if in.B < 0 {
			return m.callValue(t, a, nil)
		}
		return m.callValue(t, a, p.Lists[in.B])
	case ir.OpMethod:
		return m.callMethod(t, p.Lists[in.B][0], a, p.Lists[in.B][1:])
	case ir.OpReturn:
		return m.returnFromFrame(t, t.pop())
	case ir.OpEscapeTo:
		return m.escape(t, f.Activation, t.pop())

	case ir.OpTry:
		t.openBlock(a, "")
	case ir.OpFinally:
		t.openBlock(a, "")
		t.Blocks[len(t.Blocks)-1].Finally = true
	case ir.OpResume:
		return m.resumeLeaving(t)
	case ir.OpRetry:
		t.openBlock(a, genError)
		t.Ambient.InRetry = true
	case ir.OpBudget:
		given := t.take(3)
		limits, err := m.limitsOf(given[0], given[1], given[2])
		if err != nil {
			return err
		}
		m.fuel -= routineFuel
		at, _ := m.here(t)
		t.openBlock(-1, "")
		m.enterScope(t, policy.Scope{Limits: limits, Budget: at})
	case ir.OpLeave:
		m.leaveBlock(t)
	case ir.OpThrow:
		return m.raise(t.pop())
	case ir.OpReply:
		m.reply(t, t.pop())
	case ir.OpHalt:
		m.end(&Outcome{Status: Halted, Text: value.Clip(t.pop().String(), maxMessage), Trace: m.trace(t.sites())})
	case ir.OpEmit:
		m.record(t, effect.Record{Kind: "emit", Text: value.Clip(m.show(t.pop()), maxEmitText)})

	case ir.OpGen:
		return m.startGeneration(t, a)
	case ir.OpDelegate:
		return m.startDelegation(t)
	case ir.OpAsk, ir.OpReceive:
		return m.startWait(t, in)
	case ir.OpSpawn:
		child, err := m.spawnCall(t, t.pop())
		if err != nil {
			return err
		}
		t.push(value.Future(child.ID))
	case ir.OpAwait:
		return m.startAwait(t)
	case ir.OpParallel:
		t.enter(&parallel{Labels: a}, len(p.Lists[a]))
	case ir.OpTool:
		t.enter(&packCall{Name: p.Consts[a].Str()}, 1)
	case ir.OpEnv:
		return m.readEnv(t, p.Consts[a].Str())
	case ir.OpBuiltin:
		return m.builtin(t, ir.Builtin(in.A), slices.Clone(t.take(int(in.B))))

	case ir.OpEqual, ir.OpNotEqual:
		return m.equal(t, in.Op == ir.OpNotEqual)
	case ir.OpIndex, ir.OpField:
		return m.read(t, in)
	default:
		v, err := m.evaluate(t, in)
		if err != nil {
			return err
		}
		t.push(v)
		return v.Check()
	}
	return nil
}

func (t *task) load(v value.Value, in ir.Instr) {
	t.push(v)
	if in.B == 0 {
		v.Share()
	}
}

func (t *task) openBlock(handler int, only string) {
	t.Blocks = append(t.Blocks, block{Frame: len(t.Frames) - 1, Height: len(t.stack), Handler: handler, Only: only, Outer: t.Ambient})
}

func walkable(v value.Value, op ir.Op) (value.Value, error) {
	switch kind := v.Kind(); {
	case op == ir.OpRepeat && kind == value.KindInt:
		return value.Range(0, v.Int()), nil
	case op == ir.OpRepeat:
		return v, value.Errorf("type", "a count must be an int, not %s", v.TypeName())
	case kind == value.KindSecret:
		return v, value.SealedError("walked")
	case kind != value.KindStr && kind != value.KindList && kind != value.KindRange && !v.HasFields():
		return v, value.Errorf("type", "for cannot walk %s", v.TypeName())
	}
	return v, nil
}

func (m *Machine) read(t *task, in ir.Instr) (err error) {
	var found value.Value
	if in.Op == ir.OpField {
		found, err = value.Field(t.pop(), m.program.Consts[in.A].Str())
	} else {
		pair := t.take(2)
		m.chargeSeek(pair[0])
		m.fuel -= int64(pair[1].Size() / bytesPerFuel)
		found, err = value.Index(pair[0], m.keyOf(pair[0], pair[1]))
	}
	t.load(found, in)
	return err
}

func (m *Machine) equal(t *task, negate bool) error {
	pair := t.stack[len(t.stack)-2:]
	m.chargeWalk(pair[0].Kind(), min(pair[0].Size(), pair[1].Size()))
	same, err := value.Equal(pair[0], pair[1])
	if err != nil { // only a worker can tell
		t.enter(&secretUse{Negate: negate}, 2)
		return nil
	}
	t.take(2)
	t.push(value.Bool(same != negate))
	return nil
}

func (m *Machine) update(t *task, place ir.Place) error {
	operands := t.take(place.Keys + 1)
	path, leaf := operands[:place.Keys], operands[place.Keys]
	var variable *value.Value
	switch place.Root {
	case ir.RootSlot:
		variable = &t.locals()[place.Index]
	case ir.RootCell:
		variable = &t.locals()[place.Index].Cell().Value
	default:
		variable, m.Changed[place.Index] = &m.Variables[place.Index], true
	}
	path, leaf = m.reach(*variable, path, leaf, place.Operator != "")
	var err error
	if place.Operator != "" {
		old := *variable
		for _, key := range path {
			if old, err = value.Index(old, key); err != nil {
				return err
			}
		}
		old.Share()
		if leaf, err = m.arith(place.Operator[0], old, leaf); err != nil {
			return err
		}
	}
	g := target{variable, place.Root == ir.RootCell}
	operands[place.Keys] = leaf
	updated, copied, err := value.Update(*variable, path, leaf, m.reuse(g, operands))
	if err != nil {
		return err
	}
	g.store(updated)
	m.charge((copied + len(path)) * value.ItemSize)
	return nil
}

// decimalFuel is the cost of arithmetic on money, which goes through big numbers.
const decimalFuel = 200

func (m *Machine) arith(op byte, a, b value.Value) (value.Value, error) {
	if a.Kind() != b.Kind() && (op == '+' || op == '-') && m.Version.Has(rules.Library) {
		a, b = value.ShareUnit(a, b)
	}
	if value.Scales(op, a, b) {
		if !m.Version.Has(rules.Library) {
			return value.Null, value.Mismatch(op, a, b)
		}
		m.fuel -= decimalFuel
	}
	result, copied, err := value.Arith(op, a, b)
	m.charge(copied)
	if result.Kind() == value.KindMoney {
		m.fuel -= decimalFuel
	}
	return result, err
}

// evaluate runs an instruction that makes one value from its operands.
func (m *Machine) evaluate(t *task, in ir.Instr) (value.Value, error) {
	p, a := m.program, int(in.A)
	switch in.Op {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv, ir.OpMod:
		pair := t.take(2)
		return m.arith("+-*/%"[in.Op-ir.OpAdd], pair[0], pair[1])
	case ir.OpNegate:
		return value.Negate(t.pop())
	case ir.OpNot:
		return value.Bool(!t.pop().Truthy()), nil
	case ir.OpLess, ir.OpLessEqual, ir.OpGreater, ir.OpGreaterEqual:
		pair := t.take(2)
		m.fuel -= int64(min(pair[0].Size(), pair[1].Size()) / value.ItemSize)
		order, err := m.order(pair[0], pair[1])
		var holds value.Value
		smallInts(in.Op, &holds, int64(order), 0)
		return holds, err
	case ir.OpRange:
		pair := t.take(2)
		pair[0], pair[1] = m.asInt(pair[0]), m.asInt(pair[1])
		if pair[0].Kind() != value.KindInt || pair[1].Kind() != value.KindInt {
			return value.Null, value.Errorf("type", "a range needs two ints, not %s and %s", pair[0].TypeName(), pair[1].TypeName())
		}
		end, err := m.arith('+', pair[1], value.Int(int64(a)))
		return value.Range(pair[0].Int(), end.Int()), err
	case ir.OpList:
		m.charge((a + 1) * value.ItemSize)
		return value.List(slices.Clone(t.take(a))), nil
	case ir.OpMap:
		operands, entries := t.take(2*a), make([]value.Entry, a)
		for i := range entries {
			key, err := value.KeyText(operands[2*i])
			if err != nil {
				return value.Null, err
			}
			entries[i] = entry(key, operands[2*i+1])
			m.charge(2*value.ItemSize + len(key))
		}
		return value.Map(entries...), nil
	case ir.OpRecord:
		m.charge(len(p.Lists[a]) * 2 * value.ItemSize)
		return value.Record(p.Types[in.B].Name, entries(p.Lists[a], t.take(len(p.Lists[a])))...), nil
	case ir.OpVariant:
		m.charge((a + 2) * value.ItemSize)
		return value.Variant(p.Consts[in.B].Name(), p.Consts[in.B].Tag(), slices.Clone(t.take(a))), nil
	case ir.OpInterpolate:
		return m.interpolate(t.take(a))
	case ir.OpEscape:
		v, how := t.pop(), value.Escape(a)
		if in.B > 0 {
			start := t.stack[len(t.stack)-int(in.B)]
			m.charge(start.Size())
			how = how.After(start)
		}
		return m.made(value.Escaped(v, how))
	case ir.OpIsVariant:
		v := t.pop()
		if v.Kind() != value.KindVariant {
			return value.Bool(false), nil
		}
		same, err := value.Equal(value.Variant(v.Name(), v.Tag(), nil), p.Consts[a])
		return value.Bool(same), err
	case ir.OpPayload:
		payload := t.pop().Items()
		if a >= len(payload) {
			return value.Null, value.Errorf("match", "the pattern binds more values than the variant's %d", len(payload))
		}
		return payload[a], nil
	case ir.OpNoMatch:
		return value.Null, value.Errorf("match", "no arm matches %s", value.Clip(m.show(t.pop()), 200))
	}
	return value.Null, errors.New("the program's IR has the misplaced instruction " + in.Op.String())
}

// join puts the text of values together. All but strings have to be printed first.
func (m *Machine) join(values []value.Value, separator value.Value) (value.Value, error) {
	joined, err := m.made(value.Join(values, separator))
	printed := joined.Size()
	for _, v := range values {
		if v.IsText() {
			printed -= v.Size()
		}
	}
	m.fuel -= routineFuel + int64(max(printed-len(values)*separator.Size(), 0)*printFuel)
	return joined, err
}

// made charges for a value that has just been built; one that was too large cost the most that any can.
func (m *Machine) made(v value.Value, err error) (value.Value, error) {
	var limit *value.Error
	m.charge(v.Size())
	if errors.As(err, &limit) && limit.Kind == "runtime" {
		m.charge(value.MaxSize)
	}
	return v, err
}

func entries(keys []string, values []value.Value) []value.Entry {
	paired := make([]value.Entry, len(keys))
	for i, key := range keys {
		paired[i] = entry(key, values[i])
	}
	return paired
}
