package ir

import (
	"errors"
	"fmt"
)

const maxSlots = 1 << 20

// Verify checks that what a program refers to exists, so that code outside the
// machine may index it freely. Misuse of the stack is left to the machine,
// which fails the run.
func Verify(p *Program) error {
	if err := verifyAmounts(p); err != nil {
		return err
	}
	v := verifier{Program: p}
	for i := range p.Funcs {
		v.function(&p.Funcs[i])
	}
	for _, def := range p.Types {
		v.fields(def.Fields)
		for _, variant := range def.Variants {
			v.fields(variant.Payload)
		}
	}
	for _, t := range p.GenTypes {
		v.typ(t)
	}
	for _, s := range p.States {
		v.within("agent", s.Agent, len(p.Agents))
		v.typ(s.Type)
	}
	for _, a := range p.Agents {
		for _, f := range a.Tools {
			v.within("function", f, len(p.Funcs))
		}
		for _, b := range a.Borrowed {
			v.within("function", b.Func, len(p.Funcs))
		}
		for _, h := range a.Handlers {
			v.within("function", h.Func, len(p.Funcs))
		}
	}
	v.within("file", 0, len(p.Files))
	return v.err
}

type verifier struct {
	*Program
	err error
}

func (v *verifier) within(what string, index, count int) {
	if v.err == nil && (index < 0 || index >= count) {
		v.err = fmt.Errorf("there is no %s %d", what, index)
	}
}

func (v *verifier) fields(fields []Field) {
	for _, f := range fields {
		v.typ(f.Type)
	}
}

func (v *verifier) typ(t Type) {
	switch t.Kind {
	case TypeRecord, TypeEnum:
		v.within("type", t.Def, len(v.Types))
	case TypeList, TypeMap:
		if t.Elem == nil {
			v.err = errors.New("a collection type has no item type")
			return
		}
		v.typ(*t.Elem)
	}
}

func (v *verifier) function(f *Func) {
	v.within("file", f.File, len(v.Files))
	v.within("agent", f.Agent+1, len(v.Agents)+1)
	v.within("slot count", f.Slots-len(f.Params)-len(f.Captures), maxSlots)
	v.within("instruction", 0, len(f.Code.Instrs))
	v.fields(f.Params)
	v.typ(f.Result)
	for _, in := range f.Code.Instrs {
		a := int(in.A)
		switch in.Op {
		case OpConst, OpField, OpIsVariant, OpTool, OpEnv:
			v.within("constant", a, len(v.Consts))
		case OpLoad, OpStore, OpNewCell, OpLoadCell, OpStoreCell, OpMark, OpUnwind:
			v.within("slot", a, f.Slots)
		case OpPass, OpIterate, OpRepeat:
			v.within("slot", a, f.Slots-1)
		case OpLoadState, OpStoreState:
			v.within("state", a, len(v.States))
		case OpUpdate:
			v.within("place", a, len(v.Places))
		case OpJump, OpJumpIfFalse, OpAnd, OpOr, OpCoalesce, OpJumpIfNull, OpNext, OpTry, OpRetry, OpFinally:
			v.within("instruction", a, len(f.Code.Instrs))
		case OpClosure, OpCall:
			v.within("function", a, len(v.Funcs))
		case OpRecord, OpParallel:
			v.within("list of names", a, len(v.Lists))
		case OpGen, OpAsk:
			v.within("type", a+1, len(v.GenTypes)+1)
		case OpReceive:
			v.within("type", a+1, len(v.GenTypes)+1)
			v.within("constant", int(in.B)+1, len(v.Consts)+1)
		case OpBuiltin:
			v.within("builtin", a, int(builtinCount))
		}
	}
}
