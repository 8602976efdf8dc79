package machine

import (
	"errors"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

var argumentKinds = map[ir.TypeKind]value.Kind{
	ir.TypeBool: value.KindBool, ir.TypeInt: value.KindInt, ir.TypeStr: value.KindStr, ir.TypeList: value.KindList, ir.TypeMap: value.KindMap,
}

// methodKind gives the kind whose methods a value has.
func methodKind(v value.Value) value.Kind {
	switch v.Kind() {
	case value.KindRange:
		return value.KindList
	case value.KindRecord:
		return value.KindMap
	}
	return v.Kind()
}

// fitArguments holds a call to its signature. The first methods check their own, in words that runs have recorded.
func (m *Machine) fitArguments(c methodCall, signature ir.Method) error {
	for i, takes := range signature.Takes {
		kind, typed := argumentKinds[takes]
		if takes == ir.TypeInt {
			c.args[i] = m.asInt(c.args[i])
		}
		omitted := c.args[i].IsNull() && i >= signature.Required
		if typed && !omitted && signature.Rule != rules.Always && methodKind(c.args[i]) != kind {
			return expect(c.name, c.args[i], kind)
		}
	}
	return nil
}

// awaitZone has a method that lacked a zone's rules wait for them. Any other error it gives back.
func (t *task) awaitZone(c methodCall, err error) error {
	lookup, lacksRules := errors.AsType[*zoneLookup](err)
	if !lacksRules {
		return err
	}
	lookup.Method = c.name
	t.push(c.receiver)
	t.push(c.args...)
	t.enter(lookup, 1+len(c.args))
	return nil
}

// pick is the builtin min or max.
func (m *Machine) pick(t *task, which ir.Builtin, args []value.Value) error {
	choose := least
	if which == ir.BuiltinMax {
		choose = greatest
	}
	chosen, err := choose(m, args, args)
	t.push(chosen)
	return err
}

// spend is what the run's finished calls of models have cost.
func (m *Machine) spend(t *task) error {
	spent, err := value.ParseMoney(m.Ledger.Usage.Spend.String())
	m.fuel -= decimalFuel
	t.push(spent)
	return err
}
